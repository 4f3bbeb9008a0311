package offload_test

import (
	"path/filepath"
	"strings"
	"testing"

	"probescript/internal/fixture"
)

// counting calls f(x) for x from 0 to 99, and g() after f(49).
const counting = `
void f(int x, double ratio, const char *s) {}
void g(void) {}
int main(void) {
  for (int x = 0; x < 100; x++) {
    f(x, 0.5, x % 2 ? "odd" : "even");
    if (x == 49) g();
  }
}`

func TestWhatRunsInTheKernel(t *testing.T) {
	const (
		all    = "probe t:f: all of the handler runs in the kernel"
		filter = "probe t:f: the kernel drops the hits for which the handler does nothing, and the rest runs in Lua: "
		none   = "probe t:f: the handler runs in Lua: "
		later  = "probe t:f: from now on the handler runs in Lua: "
		// c is printed at the end.
		before = "local c = agg.count('c'); on_exit(function() print(c:get()) end)\n"
	)
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g", counting))
	for _, c := range []struct{ name, script, said, prints string }{
		{"upvalue", "local n = 90; probe('t:f', function(e) if e.x >= n then c:add() end end)", all, "10"},
		{"upvalue that the finished body set", "local n = 0; probe('t:f', function(e) if e.x >= n then c:add() end end); n = 95", all, "5"},
		{"upvalue that the body may yet set", "local n = 0; probe('t:f', function(e) if e.x >= n then c:add() end end)\nrun(); n = 95; run()",
			none + "-e:2: n may change", "105"},
		{"upvalue that a handler sets", "local on = false\nprobe('t:f', function() if on then c:add() end end)\nprobe('t:g', function() on = true end)",
			none + "-e:3: on may change", "50"},
		{"global", "n = 90; probe('t:f', function(e) if e.x >= n then c:add() end end)", all, "10"},
		{"global set twice", "n = 90; probe('t:f', function(e) if e.x >= n then c:add() end end); run(); n = 0; run()",
			none + "-e:2: the global n may change", "110"},
		{"global set through _G", "n = 0; probe('t:f', function(e) if e.x >= n then c:add() end end); probe('t:g', function() _G.n = 99 end)",
			none + "-e:2: the global n may change", "51"},
		{"global set by later code", "n = 90; probe('t:f', function(e) if e.x >= n then c:add() end end); run(); loadstring('n = 0')(); run()",
			later + "new code may assign", "110"},
		{"function", "local function odd(e) return e.s == 'odd' end; probe('t:f', function(e) if odd(e) then c:add() end end)", all, "50"},
		{"library", "probe('t:f', function(e) if bit.band(e.x, 3) == 0 then c:add() end end)", all, "25"},
		{"changed library", "probe('t:f', function(e) if bit.band(e.x, 3) == 0 then c:add() end end)\nprobe('t:g', function() bit.band = math.min end)",
			none + "-e:2: bit.band may change", "13"},
		{"early return", "probe('t:f', function(e)\nif e.x ~= 7 then return end\nprint(e.s) end)", filter + "-e:4: it calls print", "odd\n0"},
		{"float", "probe('t:f', function(e)\nif e.x < 3 and e.ratio then c:add() end end)", filter + "-e:3: e.ratio is a float", "3"},
		{"stack", "probe('t:f', {'x', '$stack'}, function(e)\nif e.x < 3 then c:add(e.stack) end end); on_exit(function() print(c:rows()[1].value) end)",
			filter + "-e:3: e.stack is neither an integer nor a string", "0\n3"},
		{"loop", "probe('t:f', function(e)\nfor _ = 1, 2 do c:add() end end)", none + "-e:3: it has a loop", "200"},
		{"another handler reads", "probe('t:f', function() c:add() end)\nprobe('t:g', function() print(c:get()) end)",
			none + "-e:2: the handler at -e:3 may look at c", "50\n100"},
		{"another handler reads through a table", "local all = {{c}}; probe('t:f', function() c:add() end)\nprobe('t:g', function() all[1][1]:clear() end)",
			none + "-e:2: the handler at -e:3 may look at c", "50"},
		{"another handler adds", "probe('t:f', function() c:add() end)\nprobe('t:g', function() c:add(); print('g') end)", all, "g\n101"},
		{"a later handler reads", "probe('t:f', function() c:add() end); run()\nprobe('t:g', function() print(c:get()) end); run()",
			later + "the handler at -e:3 may look at c", "150\n200"},
		{"another handler exits", "probe('t:f', function() c:add() end)\nprobe('t:g', function() exit() end)",
			none + "-e:2: the handler at -e:3 may call exit", "50"},
		{"another handler replaces", "local p = probe('t:f', function() end)\nprobe('t:g', function() on_event(p, function() c:add() end) end)",
			none + "-e:3: this handler may call on_event", "50"},
		{"replaced", "local p = probe('t:f', function() c:add() end); run(); on_event(p, function() end); run()", later + "on_event", "100"},
		{"cleared between runs", "probe('t:f', function() c:add() end); run(); print(c:get()); c:clear(); run()", all, "100\n100"},
		{"return of a call with a string", "probe('t:f%return', function(e) if e.duration > 0 then c:add() end end)",
			"probe t:f%return: all of", "100"},
		{"value from such a call's entry", "probe('t:f%return', function(e) if e.x > 89 then c:add() end end)",
			"runs in Lua: -e:2: e.x comes with more than a few numbers", "10"},
		{"events that are kept", "local all = {}; probe('t:f', function(e) all[#all + 1] = e end); run(); print(all[1].x, all[2].s)",
			none + "-e:2: it computes with a table", "0\todd\n0"},
		{"account", "local p = probe('t:f', function(e) if e.x < 30 then c:add() end end); run()\nlocal s = p:stats(); print(s.hits, s.handled, s.filtered, s.lost)",
			all, "100\t30\t70\t0\n30"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			got, said := trace(t, dir, "", "--explain", "-e", before+c.script, "--", "./t")
			if got != c.prints+"\n" || !strings.Contains(said, c.said) {
				t.Errorf("got %q, want %q and %q in\n%s", got, c.prints, c.said, said)
			}
		})
	}
}
