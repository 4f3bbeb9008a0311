package resolver

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"testing"

	"probescript/internal/addr"
	"probescript/test/fixture"
)

func TestEveryFunctionThatLibcExportsIsListedAndResolves(t *testing.T) {
	r := New(Config{})
	list, _, err := r.List(Query{Spec: "libc"})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(list, func(l Listed) bool { return l.Name == "_int_malloc" }) {
		fixture.Lacks(t, "needs libc6-dbg")
	}
	file, err := elf.Open(list[0].Target)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	done := map[string]bool{}
	for _, s := range symbols {
		if kind := elf.ST_TYPE(s.Info); s.Section == elf.SHN_UNDEF || kind != elf.STT_FUNC && kind != elf.STT_GNU_IFUNC || done[s.Name] {
			continue
		}
		done[s.Name] = true
		if !slices.ContainsFunc(list, func(l Listed) bool { return l.Name == s.Name }) {
			t.Errorf("%s is not listed", s.Name)
		}
		if _, err := r.Resolve(Query{Spec: list[0].Target + ":" + s.Name, Exprs: []string{"$vars"}}); err != nil {
			t.Errorf("%s: %v", s.Name, err)
		}
	}
	if len(done) < 1000 {
		t.Errorf("libc exports only %d functions", len(done))
	}
}

func TestEveryNameThatIsListedResolves(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{
		"main.rs": `trait Shape { fn area(&self) -> u32; }
struct Pair<T>(T, T);
impl Shape for Pair<u32> { fn area(&self) -> u32 { self.0 * self.1 } }
impl<T> Drop for Pair<T> { fn drop(&mut self) {} }
async fn fetch(n: u32) -> u32 { let more = |m: u32| m + n; more(1) }
fn main() {
    let mut task = Box::pin(fetch(Pair(2u32, 3).area()));
    let _ = std::future::Future::poll(task.as_mut(), &mut std::task::Context::from_waker(std::task::Waker::noop()));
    let (a, b) = (|| 1, || 2);
    a(); b();
}`,
		"t.cc": `namespace own { namespace { int hidden(int) { return 1; } }
struct S { S() {} ~S() {} int operator()(int n) { return n; } operator int() { return 2; } bool operator<(S) { return true; } };
template <class T> T twice(T x) { auto add = [&](T y) { return x + y; }; return add(x); } }
int main() { own::S s; return own::twice(s(1)) + own::twice(1.5) + own::hidden(s) + (s < s); }`,
	})
	fixture.Sh(t, dir, `rustc --edition 2021 -g -o legacy main.rs; strip -g -o bare legacy
		rustc --edition 2021 -g -C symbol-mangling-version=v0 -o v0 main.rs; g++ -g -o cxx t.cc; g++ -o symbols t.cc`)
	r := New(Config{})
	for program, glob := range map[string]string{"legacy": "main::*", "bare": "main::*", "v0": "main::*", "cxx": "own::*", "symbols": "own::*"} {
		list, _, err := r.List(Query{Spec: dir + "/" + program + ":" + glob})
		if err != nil || len(list) < 5 {
			t.Fatalf("%s: %d functions, %v", program, len(list), err)
		}
		for _, l := range list {
			result, err := r.Resolve(Query{Spec: l.Target + ":" + l.Name, Exprs: []string{}})
			if err != nil || !l.Inlined && !slices.ContainsFunc(result.Sites, func(s Site) bool { return s.Address-addr.Link(s.InSymbol) == l.Address }) {
				t.Errorf("%s: %s at %v gives %d sites, %v", program, l.Name, l.Address, len(result.Sites), err)
			}
		}
	}
}

func TestMessagesDoNotMislead(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{
		"t.cc": "int f(int, int named) { return named; } int main() { return f(1, 0); }", "wrapper": "#!/usr/bin/env bash\n", "tool": "#!/usr/bin/python3\n",
	})
	fixture.Sh(t, dir, "g++ -g -o t t.cc; g++ -o bare t.cc")
	r := New(Config{})
	if result, err := r.Resolve(Query{Spec: dir + "/t:f", Exprs: []string{"arg1"}}); err != nil || result.Sites[0].Vars[0].Type != "int" {
		t.Errorf("a parameter by the name that $params gives it: %v, %v", result.Sites, err)
	}
	for _, exprs := range [][]string{nil, {}} {
		result, err := r.Resolve(Query{Spec: dir + "/bare:f%return", Exprs: exprs})
		if warned := strings.Contains(strings.Join(result.Warnings, ""), "$retval"); err != nil || warned != (exprs == nil) {
			t.Errorf("with the expressions %#v: %q, %v", exprs, result.Warnings, err)
		}
	}
	for script, interpreted := range map[string]bool{"wrapper": false, "tool": true} {
		_, err := r.Resolve(Query{Spec: dir + "/" + script + ":f"})
		if text := fmt.Sprint(err); !strings.Contains(text, "the program that it runs") || strings.Contains(text, "interpreter") != interpreted {
			t.Errorf("%s: %v", script, err)
		}
	}
}
