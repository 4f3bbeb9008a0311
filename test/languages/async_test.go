package languages

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"probescript/resolver"
	"probescript/test/fixture"
	"probescript/test/toolchain"
)

// asyncScript returns a script that prints what testdata/futures.rs says of itself, apart from the functions left out.
func asyncScript(source string, leftOut ...string) string {
	var script strings.Builder
	for _, name := range strings.Fields("number at_once nothing text ratio generic fails large recursive Store::get nested around") {
		if !slices.Contains(leftOut, name) {
			fmt.Fprintf(&script, `probe("t:futures::%s%%return", {"id", "$polls"}, function(e) print("done", %q, e.id, e.retval, e.polls) end)`+"\n",
				name, strings.TrimPrefix(name, "Store::"))
		}
	}
	for i, line := range strings.Split(source, "\n") {
		if strings.Contains(line, "pass(line!())") {
			fmt.Fprintf(&script, `probe("t:futures.rs:%d", {}, function(e) print("line", e.line) end)`+"\n", i+1)
		}
	}
	return script.String()
}

func TestAsyncRust(t *testing.T) {
	source, err := os.ReadFile("testdata/futures.rs")
	fixture.Must(t, err)
	for _, tc := range toolchain.Of(toolchain.Rust) {
		for _, flags := range []string{"-C opt-level=0", "-C opt-level=3 -C symbol-mangling-version=v0"} {
			t.Run(tc.String()+" "+flags, func(t *testing.T) {
				fixture.NeedRoot(t)
				dir := fixture.Dir(t, map[string]string{"futures.rs": string(source)})
				fixture.Sh(t, dir, tc.Command(t, "rustc --edition 2021 -g -o t futures.rs "+flags))
				for _, backend := range []string{"bpf", "ptrace"} {
					var leftOut []string
					if backend == "bpf" { // it cannot read vector registers
						leftOut = append(leftOut, "ratio")
					}
					if strings.Contains(flags, "opt-level=3") { // it is inlined
						leftOut = append(leftOut, "nested")
					}
					fixture.Must(t, os.WriteFile(dir+"/trace.lua", []byte(asyncScript(string(source), leftOut...)), 0o644))
					want := fixture.Sh(t, dir, fmt.Sprintf("%q --backend %s -o events trace.lua -- ./t 2>log || cat log", fixture.Command(t), backend))
					lines := slices.DeleteFunc(strings.SplitAfter(want, "\n"), func(line string) bool {
						return slices.ContainsFunc(leftOut, func(name string) bool { return strings.HasPrefix(line, "done "+name+" ") })
					})
					if got := fixture.Sh(t, dir, `tr '\t' ' ' <events`); got != strings.Join(lines, "") {
						t.Errorf("%s printed\n%s\nand the program\n%s", backend, got, want)
					}
				}
			})
		}
	}
}

// The time that it takes to build a future must never pass for the call.
func TestAsyncReturnsThatCannotBeFollowed(t *testing.T) {
	const source = `use std::future::Future;
async fn inner(id: u64) -> u64 { std::future::pending::<u64>().await + id }
async fn outer(id: u64) -> u64 { inner(id).await + 1 }
fn main() { std::hint::black_box(Box::new(outer(1)) as Box<dyn Future<Output = u64>>); }`
	for _, tc := range toolchain.Of(toolchain.Rust) {
		dir := fixture.Dir(t, map[string]string{"t.rs": source})
		for flags, want := range map[string]string{
			"-g -O":          "the async fn t::inner is inlined into t::outer",
			"-C debuginfo=1": "no debug information describes the future",
			"-C debuginfo=0": "t::inner only builds a future",
		} {
			fixture.Sh(t, dir, tc.Command(t, "rustc --edition 2021 t.rs "+flags))
			if _, err := resolver.New(resolver.Config{}).Resolve(resolver.Query{Spec: dir + "/t:t::inner%return"}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%v %s: got %v, want %q", tc, flags, err, want)
			}
		}
	}
}
