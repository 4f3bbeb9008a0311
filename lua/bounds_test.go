package lua

import (
	"io"
	"net/http"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/bound"
	"probescript/test/fixture"
)

func TestBounds(t *testing.T) {
	fixture.NeedRoot(t)
	command := []string{fixture.C(t, "gcc -g", `
		void f(int x) {} void g(int x) {} void never(int x) {}
		int main(void) { for (int x = 1; x <= 3; x++) f(x), g(x); }`)}
	for name, inLua := range map[string]bool{"kernel": false, "lua": true} {
		t.Run(name, func(t *testing.T) {
			config := Config{Script: script(t, "testdata/bounds.lua"), Command: command, NoOffload: inLua, Metrics: "0"}
			s := passes(t, config, func(s *session) {
				s.bind.define(s.vm.L.G.Global,
					builtin{"lose", 2, func(a args) int {
						object[*probe](a, 1, "probe").unhandled += uint64(a.number(2, "count"))
						s.bounds.invalidate()
						return 0
					}},
					builtin{"set_bound", 2, func(a args) int {
						site := originOf(a.Get(1)).site
						site.Bound = bound.Bound{Kind: bound.AtLeast, Why: "it is inlined"}
						if a.Get(2) == lua.LString("about") {
							site.Bound = bound.Bound{Kind: bound.About, Why: "it is merged"}
						}
						return 0
					}},
				)
			})
			response, err := http.Get(s.outputs.metrics.URL)
			fixture.Must(t, err)
			defer response.Body.Close()
			page, err := io.ReadAll(response.Body)
			fixture.Must(t, err)
			for _, series := range []string{"lost_total 71", `bound{bound="at_least",metric="probescript_up"} 1`} {
				if !strings.Contains(string(page), "\nprobescript_"+series+"\n") {
					t.Errorf("no %s in\n%s", series, page)
				}
			}
		})
	}
}
