package languages

import (
	"cmp"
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
					if strings.Contains(flags, "opt-level=3") { // it is inlined, and so has no retval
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

func TestInlinedAsyncRust(t *testing.T) {
	const script = `for name in ("first branches innermost middle shared get opaque"):gmatch("%S+") do
  probe("t:" .. name .. "@t.rs%return", {"id", "again=$exit(id)", "$polls", "$stack"}, function(e)
    assert(e.again == e.id and e.stack[1].func == e.func and tostring(e.stack):find("t::finish"), tostring(e))
    printf("done %s %d %d\n", name, e.id, e.polls)
  end)
end
pcall(probe, "t:t::forever%return", {}) -- it may be refused, and must give no event
probe("t:t::unseen%return", {"id"}, function(e) assert(e.id == 2) end) -- it may give no event
probe("t:t::step", {"n"}, function(e) printf("step %d\n", e.n) end)`
	source, err := os.ReadFile("testdata/inlined_futures.rs")
	fixture.Must(t, err)
	for _, tc := range toolchain.Of(toolchain.Rust) {
		for _, flags := range []string{"-C opt-level=0", "-C opt-level=3"} {
			t.Run(tc.String()+" "+flags, func(t *testing.T) {
				fixture.NeedRoot(t)
				dir := fixture.Dir(t, map[string]string{"t.rs": string(source), "trace.lua": script})
				fixture.Sh(t, dir, tc.Command(t, "rustc --edition 2021 -g t.rs "+flags))
				for _, backend := range []string{"bpf", "ptrace"} {
					want := fixture.Sh(t, dir, fmt.Sprintf("%q --backend %s -o events trace.lua -- ./t 2>log || cat log", fixture.Command(t), backend))
					if got := fixture.Sh(t, dir, "cat events"); got != want {
						t.Errorf("%s printed\n%s\nand the program\n%s", backend, got, want)
					}
				}
			})
		}
	}
}

func TestTracefsLeavesAnAsyncFnOutOfAGlob(t *testing.T) {
	fixture.NeedRoot(t)
	dir := fixture.Dir(t, map[string]string{"t.rs": `use std::{future::Future, hint::black_box, pin::Pin};
async fn get_later(id: u64) -> u64 { std::future::pending::<u64>().await + id }
fn get_now(id: u64) -> u64 { id + 1 }
fn main() { drop(black_box(Box::pin(get_later(get_now(4))) as Pin<Box<dyn Future<Output = u64>>>)); }`})
	fixture.Sh(t, dir, "rustc --edition 2021 -g t.rs")
	for name, wanted := range map[string][]string{
		"get_*":     {"t::get_now\t5\tat_least", "leaves out t::get_later"},
		"get_later": {"use --backend bpf", "refused"},
	} {
		script := `probe("t:t::` + name + `%return", {}, function(e) print(e.func, e.retval, why(e)) end)`
		got := fixture.Sh(t, dir, fmt.Sprintf("%q --backend tracefs -e '%s' -- ./t 2>&1 || echo refused", fixture.Command(t), script))
		if slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(got, want) }) {
			t.Errorf("%s gave\n%s\nwant %q", name, got, wanted)
		}
	}
}

// The time that it takes to build a future must never pass for the call. The probe is refused, or its sites say so.
func TestAsyncReturnsThatCannotBeFollowed(t *testing.T) {
	const source = `use std::{future::Future, hint::black_box, pin::Pin, task::Context};
type Task = Pin<Box<dyn Future<Output = u64>>>;
#[inline(never)] async fn inner(id: u64) -> u64 { std::future::pending::<u64>().await + id }
async fn outer(id: u64) -> u64 { inner(id).await + 1 }
async fn local(id: u64) -> u64 { println!("{id}"); id }
#[inline(never)] fn describes<F>(_: impl Fn(u64) -> F) -> usize { black_box(std::mem::size_of::<F>()) }
#[inline(never)] fn polls(cx: &mut Context) -> bool { std::pin::pin!(local(black_box(1))).poll(cx).is_ready() }
#[inline(never)] fn passes_on(id: u64) -> Task { Box::pin(outer(id)) }
#[inline(never)] fn boxes(id: u64) -> Task { Box::pin(async move { println!("{id}"); id }) }
#[inline(never)] fn either(id: u64) -> Task { if id > 3 { passes_on(id) } else { Box::pin(async move { id + 1 }) } }
#[inline(never)] fn named(id: u64) -> impl Future<Output = u64> { std::future::ready(black_box(id)) }
#[inline(never)] fn spawns(id: u64) -> u64 { drop(black_box(Box::pin(async move { id + 2 }) as Task)); black_box(id) }
fn main() { drop(black_box((describes(local), Box::pin(named(black_box(5))) as Task, polls as fn(&mut Context) -> bool, passes_on(black_box(1)), black_box(boxes as fn(u64) -> Task)(2), either(black_box(3)), spawns(black_box(4))))); }`
	for _, tc := range toolchain.Of(toolchain.Rust) {
		dir := fixture.Dir(t, map[string]string{"t.rs": source})
		for flags, functions := range map[string]map[string]string{
			"-g -O": {
				"local": "the async fn t::local is inlined into t::polls", "passes_on": "timed only until it has built it",
				"either": "may also return other futures", "boxes": "exact: the completions", "spawns": "exact: the returns",
				"named": "timed only until it has built it",
			},
			"-C debuginfo=1":    {"inner": "no debug information describes the future", "boxes": "timed only until it has built it"},
			"-C debuginfo=0":    {"inner": "t::inner only builds a future", "boxes": "timed only until it has built it"},
			"-C debuginfo=0 -O": {"inner": "timed only until it has built it", "boxes": "timed only until it has built it"},
		} {
			fixture.Sh(t, dir, tc.Command(t, "rustc --edition 2021 t.rs "+flags))
			r := resolver.New(resolver.Config{})
			if _, err := r.Resolve(resolver.Query{Spec: dir + "/t:t::local"}); flags == "-g -O" && !strings.Contains(fmt.Sprint(err), "add %return") {
				t.Errorf("%v: an entry without code gave %v", tc, err)
			}
			if list, _, err := r.List(resolver.Query{Spec: dir + "/t:t::local%return"}); flags == "-g -O" && len(list) != 1 {
				t.Errorf("%v: an async fn without code of its own is listed as %v, %v", tc, list, err)
			}
			for name, want := range functions {
				result, err := r.Resolve(resolver.Query{Spec: dir + "/t:t::" + name + "%return"})
				got := fmt.Sprint(err)
				if err == nil {
					got = cmp.Or(result.Sites[0].Bound.Why, "exact") + ": " + result.Sites[0].Why
				}
				if !strings.Contains(got, want) {
					t.Errorf("%v %s: %s: got %q, want %q", tc, flags, name, got, want)
				}
			}
		}
	}
}
