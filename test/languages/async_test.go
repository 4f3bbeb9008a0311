package languages

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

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
