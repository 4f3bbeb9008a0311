package offload_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"probescript/test/fixture"
)

func TestWhichTablesAreKeptInTheKernel(t *testing.T) {
	const (
		// The last call of f before g is f(49).
		before = "local c = agg.sum('c'); on_exit(function() print(c:get()) end)\n"
		pair   = "probe('t:f', function(e) t[e.tid] = e.x end); probe('t:g', function(e) c:add(t[e.tid]); t[e.tid] = nil end)\n"
		stays  = "-e:2: the table t must stay in Lua: "
		later  = "probe t:f: from now on the handler runs in Lua: "
		never  = ""
	)
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g", counting))
	for _, c := range []struct{ name, script, inLua, prints string }{
		{"time", "local t = {}; probe('t:f', function(e) if e.time > (t[1] or 0) and e.time < 60e9 then c:add(1) end t[1] = e.time end)", never, "100"},
		{"time as Lua counts it", "local s = agg.stats(); probe('t:f', function(e) s:add(e.time, e.x < 50) end)\n" +
			"local at; probe('t:g', function(e) at = e.time end); run(); print(s:get(true).max < at, at < s:get(false).min)", "t:g", "true\ttrue\n0"},
		{"global, read at the end", "t = {}; " + pair + "on_exit(function() print(t[0]) end); every(9, function() print(c) end)", never, "49\nnil"},
		{"listed at the end", "local t = {}; probe('t:f', function(e) t[e.s] = e.x; t[-e.x % 2 - 2] = e.x > 98 end)\n" +
			"on_exit(function() for k, v in pairs(t) do print(k, v) end end)", never, "0\neven\t98\n-2\tfalse\nodd\t99\n-1\ttrue"},
		{"listed after a deletion", "local t = {}; " + pair + "on_exit(function() print(next(t) > 0) end)", never, "49\ntrue"},
		{"set again", "local t = {}; probe('t:f', function(e) t[e.x % 7 + 2] = e.x % 3 > 0 and e.x or nil end)\n" +
			"on_exit(function() for k, v in pairs(t) do print(k, v) end end)", never, "0\n6\t95\n2\t98\n5\t94\n8\t97"},
		{"hole in a list", "local t = {}; probe('t:f', function(e) t[e.x + 1] = e.x end); probe('t:g', function() t[2] = nil end)\n" +
			"on_exit(function() print(#t, t[2]) end)", later + "a handler that shares its tables", "0\n100\tnil"},
		{"table in a table", "local t = {}; probe('t:f', function(e) local u = t[e.s] or {}; t[e.s] = u; u[e.x % 4], u.self = e.x, u end)\n" +
			"on_exit(function() print(t.odd[1], t.odd[3], t.even[0], t.even[1], t.odd.self == t.odd) end)", never, "0\n97\t99\t96\tnil\ttrue"},
		{"table made on demand", "local t = {}; probe('t:f', function(e) t[e.x % 2] = t[e.x % 2] or {}; t[e.x % 2][e.x] = true end)\n" +
			"on_exit(function() print(t[1][99], t[1][98]) end)", never, "0\ntrue\tnil"},
		{"moved to the end", "local t = {}; probe('t:f', function(e) t[e.s] = nil; t[e.s] = 1 end); on_exit(function() print(next(t)) end)",
			"every event would move", "0\neven\t1"},
		{"table with fields", "local t = {}; probe('t:f', function(e) t[1] = {x = e.x} end); on_exit(function() print(t[1].x) end)", "it makes a table", "0\n99"},
		{"item as a key", "local t, u = {}, {}; probe('t:f', function(e) t[1] = e.x; u[t[2] or 0] = e.x; t[2] = e.x end); on_exit(function() print(u[98]) end)",
			never, "0\n99"},
		{"loop", "local t = {}; probe('t:f', function(e) t[1] = (t[1] or 0) + 1; for i = 1, 2 do c:add(i) end end)", "it has a loop", "300"},
		{"sweep", "local t = {}; probe('t:f', function(e) t[0] = (t[0] or 0) + 1; if t[0] == 60 then for _, n in pairs(t) do c:add(n) end end end)",
			later + "a handler that shares its tables", "60"},
		{"alias", "local u = {}; local t = u; " + pair, never, "49"},
		{"not empty", "local t = {7}; " + pair, "the table t is not empty", "49"},
		{"metatable", "local t = setmetatable({}, {}); " + pair, "the table t has a metatable", "49"},
		{"string value", "local t = {}; probe('t:f', function(e) t[1] = e.s end); on_exit(function() print(t[1]) end)", "other than an integer", "0\nodd"},
		{"handler in Lua", "local t = {}; " + pair + "probe('t:g', function(e) print(t[e.tid]) end)", stays + "the handler at -e:3", "nil\n49"},
		{"coroutine as a handler", "local t = {}; " + pair + "probe('t:f', coroutine.wrap(function(e) while true do c:add(t[e.tid]); coroutine.yield() end end))",
			stays + "a handler that is not written in Lua", "4999"},
		{"timer", "local t = {}; " + pair + "every(9, function() print(t[1]) end)", stays + "the timer at -e:3", "49"},
		{"handler that exits", "local t = {}; probe('t:f', function(e) t[1] = e.x end)\nprobe('t:g', function() exit() end); on_exit(function() print(t[1]) end)",
			stays + "the handler at -e:3 may call exit", "0\n49"},
		{"body after run", "local t = {}; probe('t:f', function(e) t[1] = (t[1] or 0) + 1 end); run(); print(t[1]); t[1] = 5; run(); print(t[1])",
			later + "run() has returned", "100\n105\n0"},
		{"later probe", "local t = {}; probe('t:g', function() end); run(); probe('t:f', function(e) t[1] = e.x end); print(t[1]); run(); print(t[1])",
			stays + "the trace has already begun", "nil\n99\n0"},
		{"huge number", "local t = {}; probe('t:f', function(e) t[1] = (t[1] or 0) + 2^57 end); probe('t:g', function() c:add(t[1]) end)",
			later + "a handler that shares its tables", fmt.Sprint(50 << 57)},
		{"account", "local t = {}; local p = probe('t:f', function(e) if e.x < 30 then t[1] = 1 end end)\n" +
			"on_exit(function() print(p:stats().handled, p:stats().filtered) end)", never, "0\n30\t70"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			got, said := trace(t, dir, "", "--explain", "-e", before+c.script, "--", "./t")
			if got != c.prints+"\n" || !strings.Contains(said, c.inLua) || c.inLua == never && strings.Contains(said, "in Lua") {
				t.Errorf("got %q, want %q and %q in\n%s", got, c.prints, c.inLua, said)
			}
		})
	}
}

// racing has four threads that each call begin and end 5,000 times. One call of end, halfway, may be given a bad pointer.
const racing = `#include <pthread.h>
int one = 1, spoiled;
__attribute__((noipa)) int g(int x) { return x; }
__attribute__((noipa)) int begin(int i) { return g(i) + i; }
__attribute__((noipa)) int end(int i, int *p) { return g(i) + i; }
void *work(void *first) {
  for (int i = 0; i < 5000; i++) begin(i), end(i, first && spoiled && i == 2500 ? (int *)0x10000 : &one);
  return 0;
}
int main(int argc, char **argv) {
  pthread_t threads[4];
  spoiled = argc > 1;
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, i ? 0 : &one);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
}`

// No update may be lost and no time may run backwards, also while the tables move to Lua under the other threads.
func TestThreadsRaceOnATable(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g -O2 -pthread", racing))
	for _, key := range []string{"1", "e.tid"} {
		script := strings.ReplaceAll(`local last, n, ends, wrong = {}, {}, agg.sum(), agg.count()
probe("t:begin", {}, function(e) last[KEY], n[KEY] = e.time, (n[KEY] or 0) + 1 end)
probe("t:end", {"n=*p"}, function(e)
  if e.time < last[KEY] then wrong:add() end
  n[KEY] = n[KEY] + 1
  ends:add(e.n or 1)
end)
on_exit(function()
  local total = 0
  for _, v in pairs(n) do total = total + v end
  print(total, ends:get(), wrong:get())
end)`, "KEY", key)
		for _, args := range [][]string{{"./t"}, {"./t", "spoiled"}} {
			got, said := trace(t, dir, "", append([]string{"--explain", "-e", script, "--"}, args...)...)
			if got != "40000\t20000\t0\n" || strings.Count(said, "all of the handler") != 2 || len(args) > 1 && !strings.Contains(said, "from now on") {
				t.Errorf("with the key %s, %v gives %q\n%s", key, args, got, said)
			}
		}
	}
}

// The hit that finds no room for its row has already put items in the store, which Lua must not find there.
func TestAHitWithNoRoomChangesNoTable(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g -O2", `#include <signal.h>
#include <unistd.h>
__attribute__((noipa)) int g(int x) { return x; }
__attribute__((noipa)) int f(int x) { return g(x) + x; }
int main(void) {
  kill(getppid(), SIGSTOP); // so that no row is collected
  for (int x = 0; x < 40000; x++) f(x);
  kill(getppid(), SIGCONT);
}`))
	got, said := trace(t, dir, "", "--explain", "-e", `local n, seen, c = {}, {}, agg.count()
probe("t:f", function(e) n[1], seen[e.x] = (n[1] or 0) + 1, (seen[e.x] or 0) + 1; c:add(e.x) end)
on_exit(function()
  local once = 0
  for x = 0, 39999 do once = once + (seen[x] == 1 and 1 or 0) end
  print(n[1], once, c:get(0))
end)`, "--", "./t")
	if !strings.HasPrefix(got, "40000\t40000\t") || !strings.Contains(said, "from now on") {
		t.Errorf("got %q\n%s", got, said)
	}
}

// The library is loaded after the first probe has begun to fill the table.
func TestALaterSiteSharesATableOrRecallsIt(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g", `#include <dlfcn.h>
#include <unistd.h>
void g(int x) {}
int main(int argc, char **argv) {
  g(7);
  void (*f)(int) = dlsym(dlopen("./later/libplug.so", RTLD_NOW), "f");
  while (access(argv[1], F_OK)) f(0), usleep(1000); // until the script has seen a hit
  f(1);
}`))
	fixture.Sh(t, dir, `echo 'void f(int x) {}' >plug.c; mkdir later; gcc -g -shared -o later/libplug.so plug.c`)
	for gate, c := range map[string]struct {
		use      string
		recalled bool
	}{"shares": {"c:add(t[e.tid])", false}, "prints": {"c:add(tonumber(t[e.tid]))", true}, "other-key": {"c:add(t[e.pid])", true}} {
		got, said := trace(t, dir, "", "--explain", "-e", `local t, c = {}, agg.sum()
probe("t:g", function(e) t[e.tid] = e.x end)
local p = probe("libplug.so:f", function(e) if e.x == 1 then `+c.use+` end end, {pending = true})
every(0.01, function() if p:stats().hits > 0 then io.open("`+gate+`", "w"):close() end end)
on_exit(function() print(c:get()) end)`, "--", "./t", gate)
		if got != "7\n" || !strings.Contains(said, "t:g: all of the handler") || strings.Contains(said, "a new site's handler") != c.recalled {
			t.Errorf("%s: got %q\n%s", gate, got, said)
		}
	}
}

// The program goes on calling f after g, whose handler ends the trace.
func TestATableHasNothingFromAfterALaterHandlersExit(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g", `#include <unistd.h>
void f(int x) {}
void g(void) {}
int main(void) {
  while (access("open", F_OK)) f(0), usleep(1000);
  f(1), g(), f(2);
}`))
	got, said := trace(t, dir, "", "--explain", "-e", `local t = {}
probe("t:f", function(e) t[1] = e.x end)
after(0, function() probe("t:g", function() exit() end); io.open("open", "w"):close() end)
on_exit(function() print(t[1]) end)`, "--", "./t")
	if got != "1\n" || !strings.Contains(said, "from now on the handler runs in Lua: the handler at -e:3 may call exit") {
		t.Errorf("got %q\n%s", got, said)
	}
}

// Whenever the script gets to see a table, each hit that has changed it is in the aggregations too.
func TestATableAndAnAggregationAgreeInMidTrace(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g -O2", `__attribute__((noipa)) int g(int x) { return x; }
__attribute__((noipa)) int f(int x) { return g(x) + x; }
int main(void) { for (;;) f(1); }`))
	const script = `local t, c = {}, agg.count()
local p = probe("t:f", {}, function() t[1] = (t[1] or 0) + 1; c:add() end)
on_exit(function() print(t[1] > 0, t[1] == c:get()) end)
every(0.01, function() if c:get() > 0 then END; exit() end end)`
	for _, end := range []string{"p:detach()", "on_event(p, function() end)", "do end"} {
		got, said := trace(t, dir, "", "--explain", "-e", strings.Replace(script, "END", end, 1), "--", "./t")
		if got != "true\ttrue\n" || !strings.Contains(said, "all of the handler") {
			t.Errorf("%s: got %q\n%s", end, got, said)
		}
	}
}

func TestProbesInTheKernelShareATable(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g", `#include <unistd.h>
void f(void) {}
int main(void) { for (int i = 0; i < 100; i++) getppid(), f(); }`))
	got, said := trace(t, dir, "", "--explain", "-e", `local began, took = {}, agg.stats()
probe("tracepoint:syscalls:sys_enter_getppid", {}, function(e) began[e.comm] = e.time end)
probe("t:f", {}, function(e) took:add(e.time - began.t); began.t = nil end)
on_exit(function() print(took:get().count, took:get().min > 0) end)`, "--", "./t")
	if got != "100\ttrue\n" || strings.Contains(said, "in Lua") {
		t.Errorf("got %q\n%s", got, said)
	}
}
