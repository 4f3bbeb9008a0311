package offload_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"probescript/test/fixture"
)

// branching calls f by 64 paths in each of three processes, through a library whose two builds take turns at one address. It
// does so in rounds, each of which makes the same calls, until the file "enough" exists. Then it prints how many there were.
const branching = `#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEPT __attribute__((noipa))
KEPT int g(int x) { return x; }
KEPT int f(int x) { return g(x) + x; }
int a(int x, int depth), b(int x, int depth);
#define CHOOSER(name) KEPT int name(int x, int depth) { return (depth == 0 ? f(x) : (x >> depth & 1 ? a : b)(x, depth - 1)) + x; }
CHOOSER(a) CHOOSER(b)
void calls(void) {
	for (int i = 0; i < 2; i++) {
		void *library = dlopen(i ? "./one.so" : "./two.so", RTLD_NOW);
		for (int x = 0; x < 64; x += 1 + i) ((int (*)(void *, int))dlsym(library, "enter"))(a, x);
		dlclose(library);
	}
}
int main(int argc, char **argv) {
	int rounds = 0;
	for (; argc > 1 ? rounds < 1 : access("enough", F_OK); rounds++) {
		for (int i = 0; i < 2; i++) if (!fork()) calls(), _exit(0);
		calls();
		while (wait(0) > 0) {}
	}
	FILE *out = fopen("rounds", "w");
	return fprintf(out, "%d", rounds) < 0;
}`

func TestAStackIsAKeyInTheKernel(t *testing.T) {
	fixture.NeedRoot(t)
	t.Parallel()
	const plugin = `__attribute__((noipa)) int NAME(int (*a)(int, int), int x) { return a(x, 5) + 1; } int enter(void *a, int x) { return NAME(a, x) + 1; }`
	dir := fixture.Dir(t, map[string]string{"t.c": branching, "plugin.c": plugin})
	fixture.Sh(t, dir, "gcc -g -O2 -o t t.c; for name in one two; do gcc -g -O2 -shared -fPIC -DNAME=$name -o $name.so plugin.c; done")
	// The first hits go to Lua, but the command waits for the tables long before it has made so many.
	const script = `local count, sum = agg.count(), agg.sum()
local p = probe("t:f", {"x", "$stack"}, function(e) count:add(e.stack); sum:add(e.x, e.x % 2, e.stack) end)
every(0.01, function() if p:stats().hits > 20000 then io.open("enough", "w"):close() end end)
on_exit(function()
  local rounds, lines = io.open("rounds"):read("*n"), {}
  for _, row in ipairs(count:rows()) do
    local stack = row.keys[1]
    lines[#lines + 1] = ("%s %s %s\n%s"):format(row.value / rounds, sum:get(0, stack) / rounds, sum:get(1, stack) / rounds, tostring(stack))
  end
  table.sort(lines)
  print(#lines, table.concat(lines, "\n"))
end)`
	got, said := trace(t, dir, "", "--explain", "-e", script, "--", "./t")
	want, _ := trace(t, dir, "", "--no-offload", "-e", script, "--", "./t", "once")
	if got != want || !strings.HasPrefix(got, fmt.Sprint(32*2*2, "\t")) || !strings.Contains(said, "all of the handler runs in the kernel") {
		t.Errorf("got\n%s\nwant\n%s\n%s", got, want, said)
	}
}

// Until the kernel has the tables of its files, a stack is copied. One of an i386 program always is.
func TestAStackIsAnItemInTheKernel(t *testing.T) {
	fixture.NeedRoot(t)
	t.Parallel()
	const source = `#define KEPT __attribute__((noipa))
KEPT int f(int x) { return x; }
KEPT int g(int x) { return x; }
int a(int x, int depth), b(int x, int depth);
#define CHOOSER(name) KEPT int name(int x, int depth) { return (depth == 0 ? f(x) : (x >> depth & 1 ? a : b)(x, depth - 1)) + x; }
CHOOSER(a) CHOOSER(b)
int main(void) { for (int i = 0; i < 512; i++) a(i % 16, 3), g(i % 16); }`
	const script = `local last, sum = {}, agg.sum()
probe("t:f", {"x", "$stack"}, function(e) last[e.x] = e.stack end)
probe("t:g", {"x"}, function(e) sum:add(e.x, last[e.x]); last[-1] = last[e.x] end)
on_exit(function()
  for x = -1, 15 do print(sum:get(last[x]), last[x] == last[x + 1], last[x]) end
end)`
	for _, compiler := range []string{"gcc", "i686-linux-gnu-gcc -static"} {
		dir := filepath.Dir(fixture.C(t, compiler+" -g -O2", source))
		got, said := trace(t, dir, "", "--explain", "-e", script, "--", "./t")
		want, _ := trace(t, dir, "", "--no-offload", "-e", script, "--", "./t")
		if got != want || !strings.HasPrefix(got, fmt.Sprint(32*(14+15), "\tfalse\tf at ")) || strings.Contains(said, "in Lua") {
			t.Errorf("%s: got\n%s\nwant\n%s\n%s", compiler, got, want, said)
		}
	}
}
