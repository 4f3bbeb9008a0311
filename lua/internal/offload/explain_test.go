package offload_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"probescript/test/fixture"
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
		{"library changed by another name", "probe('t:f', function(e) if bit.band(e.x, 3) == 0 then c:add() end end)\n" +
			"probe('t:g', function() local b = bit; local _ = b.bor; b.band = math.min end)", none + "-e:2: bit.band may change", "13"},
		{"library changed by way of require", "probe('t:f', function(e) if bit.band(e.x, 3) == 0 then c:add() end end)\n" +
			"local b = require('b' .. 'it'); probe('t:g', function() b.band = math.min end)", none + "-e:2: the global bit may change", "13"},
		{"global set by code that a handler loads", "n = 99; probe('t:f', function(e) if e.x >= n then c:add() end end)\n" +
			"probe('t:g', function() loadstring('n = 0')() end)", none + "-e:2: the global n may change", "50"},
		{"upvalue set by way of debug", "local n = 99; local function h(e) if e.x >= n then c:add() end end; probe('t:f', h)\n" +
			"probe('t:g', function() debug['set' .. 'upvalue'](h, 1, 0) end)", none + "-e:2: n may change", "50"},
		{"add replaced by a handler", "probe('t:f', function() c:add() end)\nlocal methods = getmetatable(agg.count()).__index\n" +
			"probe('t:g', function() methods.add = type end)", none + "-e:2: the method add may change", "50\ncount: empty"},
		{"add replaced by later code", "probe('t:f', function() c:add() end); run(); loadstring('getmetatable(...).__index.add = type')(c); run()",
			later + "new code may assign", "100"},
		{"metatable replaced", "probe('t:f', function() c:add() end); run(); local n = c:get()\n" +
			"debug.setmetatable(c, {__index = {add = function() n = n + 2 end, get = function() return n end}}); run()",
			none + "-e:2: the method add may change", "300"},
		{"environment replaced", "n = 90; local function h(e) if e.x >= n then c:add() end end; probe('t:f', h); run(); setfenv(h, {n = 0}); run()",
			none + "-e:2: the global n may change", "110"},
		{"calls that multiply", "local f = function() end; for _ = 1, 7 do local g = f; f = function() " + strings.Repeat("g() ", 30) + "end end\n" +
			"probe('t:f', function(e) if e.x < 0 then f() end end)", "the handler is too long", "0"},
		{"early return", "probe('t:f', function(e)\nif e.x ~= 7 then return end\nprint(e.s) end)", filter + "-e:4: it calls print", "odd\n0"},
		{"float", "probe('t:f', function(e)\nif e.x < 3 and e.ratio then c:add() end end)", filter + "-e:3: e.ratio is a float", "3"},
		{"stack", "probe('t:f', {'x', '$stack'}, function(e)\nif e.x < 3 then c:add(e.stack) end end); on_exit(function() print(c:rows()[1].value) end)",
			all, "0\n3"},
		{"frame of a stack", "probe('t:f', {'x', '$stack'}, function(e)\nif e.x < 3 then c:add(e.stack[2].line) end end); on_exit(function() print(c:rows()[1].value) end)",
			filter + "-e:3: ", "0\n3"},
		{"loop", "probe('t:f', function(e)\nfor _ = 1, 2 do c:add() end end)", none + "-e:3: it has a loop", "200"},
		{"another handler reads", "probe('t:f', function() c:add() end)\nprobe('t:g', function() print(c:get()) end)",
			none + "-e:2: the handler at -e:3 may look at c", "50\n100"},
		{"another handler reads through a table", "local all = {{c}}; probe('t:f', function() c:add() end)\nprobe('t:g', function() all[1][1]:clear() end)",
			none + "-e:2: the handler at -e:3 may look at c", "50"},
		{"another handler reads through a coroutine", "local get = coroutine.wrap(function() return c:get() end); probe('t:f', function() c:add() end)\n" +
			"probe('t:g', function() print(get()) end)", none + "-e:3: this handler may call on_event", "50\n100"},
		{"another handler reads through a string", "function string.get() return c:get() end; probe('t:f', function() c:add() end)\n" +
			"probe('t:g', function(e) print(e.comm:get()) end)", "may look at c", "50\n100"},
		{"another handler reads through a global", "setmetatable(_G, {__index = function() return c:get() end}); probe('t:f', function() c:add() end)\n" +
			"probe('t:g', function() print(count) end)", "may look at c", "50\n100"},
		{"another handler adds", "probe('t:f', function() c:add() end)\nprobe('t:g', function() c:add(); print('g') end)", all, "g\n101"},
		{"a later handler reads", "probe('t:f', function() c:add() end); run()\nprobe('t:g', function() print(c:get()) end); run()",
			later + "the handler at -e:3 may look at c", "150\n200"},
		{"another handler exits", "probe('t:f', function() c:add() end)\nprobe('t:g', function() exit() end)",
			none + "-e:2: the handler at -e:3 may call exit", "50"},
		{"another handler exits by another name", "local t = {quit = exit}; probe('t:f', function() c:add() end)\nprobe('t:g', function() t.quit() end)",
			none + "-e:2: the handler at -e:3 may call exit", "50"},
		{"another handler detaches by a name in a table", "local t, p = {how = 'detach'}, probe('t:f', function() c:add() end)\n" +
			"probe('t:g', function() p[t.how](p) end)", none + "-e:2: the handler at -e:3 may call exit or detach", "50"},
		{"spelled keys", "probe('t:f', function(e) c:add(hex(e.x % 2), texts(e).s) end); run(); print(c:get('0x1', '\"odd\"'))", all, "50\n0"},
		{"spelled value", "probe('t:f', function(e) if hex(e.x) == '0xa' then c:add() end end)", filter + "-e:2: what hex or texts gives", "1"},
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

// A hit that Lua gets and ignores is handled, and one that the kernel drops is filtered.
func TestALongStringLeavesTheHandlerInTheKernel(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g", `#include <string.h>
#include <sys/mman.h>
void f(const char *s, int *p) {}
int main(int argc, char **argv) {
  char *page = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(page + 4096, 4096);
  memset(page, 'z', 4096), page[300] = 0;
  f(argc > 1 ? page + 3800 : page, &argc);
  for (int i = 0; i < 100; i++) f("a", &argc);
}`))
	for _, c := range []struct{ condition, arg, want string }{
		{"e.s and e.n > 5", "", "0\t101"},
		{"e.s > 'm' and e.n > 0", "", "1\t100"},
		{"#e.s > 200", "", "1\t100"},
		{"e.n > 0 and e.s == long", "", "1\t100"},
		{"not e.s", "runs into a hole", "1\t100"},
		{"e.s < 'm'", "runs into a hole", "0\t0"}, // which is an error
	} {
		script := "local c, long = agg.count(), ('z'):rep(300)\n" +
			"local p = probe('t:f', {'s', 'n=*p'}, function(e) if " + c.condition + " then c:add() end end)\n" +
			"on_exit(function() print(c:get(), p:stats().filtered) end)"
		if got, said := trace(t, dir, "", append([]string{"-e", script, "--", "./t"}, strings.Fields(c.arg)...)...); got != c.want+"\n" {
			t.Errorf("%+v: got %q\n%s", c, got, said)
		}
	}
}

// The second hit goes to Lua for a reason that could not make it fail, and then fails for another.
func TestNothingIsCountedPastAnErrorOnALongString(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g", `#include <string.h>
#include <sys/mman.h>
void f(const char *sound, const char *torn, const char *bad, long n) {}
int main(void) {
  char *page = mmap(0, 12288, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(page + 4096, 8192);
  memset(page, 'z', 4096), page[300] = 0;
  f("a", "a", "a", 1);
  f(page, page + 3800, page + 4096, 1L << 62);
  for (int i = 0; i < 100; i++) f("a", "a", "a", 1);
}`))
	one := regexp.MustCompile(`\Ac: (1|>=1\n  \(\d+ events? w\w+ lost\))\n\z`) // as the error leaves hits unhandled or not
	for _, body := range []string{
		"if e.sound == e.torn or not e.torn then local _ = #e.torn end",
		"if e.sound ~= e.torn then local _ = #e.torn end",
		"if e.torn ~= 'b' and e.sound and #e.sound > 0 then local _ = #e.torn end",
		"if e.torn ~= 'b' and e.bad ~= 'b' then local _ = #e.torn end",
		"if e.torn ~= 'b' then local _ = e.n + e.n, #e.torn end",
		"if e.sound ~= longer and e.sound == long then local _ = #e.nothing end",
		"local _ = e.sound < e.torn",
		"local _ = e.sound .. e.torn",
	} {
		script := "local c, long, longer = agg.count('c'), ('z'):rep(300), ('z'):rep(301)\n" +
			"probe('t:f', function(e) " + body + " c:add() end)"
		got, said := trace(t, dir, "", "--explain", "-e", script, "--", "./t")
		if !one.MatchString(got) || !strings.Contains(said, "-e:2: attempt to") || strings.Contains(said, "all of the handler") == strings.Contains(body, "..") {
			t.Errorf("%s: got %q\n%s", body, got, said)
		}
	}
}

func TestALibraryThatComesLaterHeedsALaterHandler(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g", `#include <dlfcn.h>
#include <unistd.h>
void g(void) {}
int main(int argc, char **argv) {
  void (*f)(int) = dlsym(dlopen(argv[1], RTLD_NOW), "f");
  while (access(argv[2], F_OK)) f(0), usleep(1000); // until the script has seen a hit
  f(1), g(), f(1);
}`))
	fixture.Sh(t, dir, `mkdir a b; echo 'void f(int x) {}' >a.c; printf '\nvoid f(int x) {}' >b.c
gcc -g -shared -o a/libplug.so a.c; gcc -g -shared -o b/libplug.so b.c`)
	got, said := trace(t, dir, "", "-e", `local c = agg.count()
local p = probe("libplug.so:f", function(e) if e.line == 2 and e.x == 1 then c:add() end end, {pending = true})
local before, gate = 0, "a/open"
every(0.01, function() if p:stats().hits > before then io.open(gate, "w"):close() end end)
run("./t", "./a/libplug.so", gate)
before, gate = p:stats().hits, "b/open"
probe("./t:g", function() print(c:get()) end)
run("./t", "./b/libplug.so", gate)`)
	if got != "1\n" {
		t.Errorf("got %q\n%s", got, said)
	}
}

func TestALaterStackIsWholeDespiteTheKernelsReturnProbe(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g", "void leaf(void) {} void f(void) { leaf(); } int main(void) { f(); }"))
	const first, second = "probe('t:f%return', {}); ", "probe('t:leaf', {'$stack'}); run()"
	if got, said := trace(t, dir, "", "-e", first+second, "--", "./t"); !strings.Contains(got, "main at") || strings.Contains(said, "warning") {
		t.Errorf("made together, they give\n%s%s", got, said)
	}
	got, said := trace(t, dir, "", "--explain", "-e", first+"run(); "+second, "--", "./t")
	if !strings.Contains(got, "main at") || strings.Count(got, "f%return") != 2 || strings.Count(said, "the kernel's return probe is safe") != 1 {
		t.Errorf("want the whole stack, and a return by each route; got\n%s%s", got, said)
	}
}
