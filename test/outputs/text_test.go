package outputs

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
)

const everyKind = `
local calls = agg.count("calls", {max_keys = 4})
for _ = 1, 10 do calls:add("日本", 1) end
calls:add("</text>&\"\n;\255", nil)
calls:add("", 0xffffffffffffffff)
calls:add("a", -1)
calls:add("one too many")

local total = agg.sum("total")
total:add(0xffffffffffffffff) total:add(0xffffffffffffffff) total:add(nil)

local sizes = agg.stats("sizes", {unit = "bytes", keys = {"file"}})
sizes:add(1024, "big") sizes:add(3 * 1024 * 1024 - 1024, "big") sizes:add(-5, "odd")

local took = agg.hist("took", {unit = "ns"})
for _, n in ipairs({-3, 0, 1500, 1500, 1500, 1500}) do took:add(n, "f") end

local steps = agg.hist("steps", {unit = "us", min = 1000, max = 1003, step = 2})
steps:add(999) steps:add(1003) steps:add(1004)

agg.count("read"):get()`

func TestText(t *testing.T) {
	withScript(t, everyKind).prints("./ps s.lua 2>&1",
		`calls:`,
		`  10  日本                                 1`,
		`   1  ""                18446744073709551615`,
		`   1  </text>&"\n;\xff                   nil`,
		`   1  a                                   -1`,
		`  (left out 1 for keys past max_keys = 4)`,
		``,
		`total: 36893488147419103230`,
		`  (left out 1 whose value was nil, nan or infinite)`,
		``,
		`sizes:`,
		`  count    sum    min      avg    max  file`,
		`      2  3 MiB  1 KiB  1.5 MiB  3 MiB  big`,
		`      1   -5 B   -5 B     -5 B   -5 B  odd`,
		``,
		`took [f]: count 6, sum 6 us, min -3 ns, avg 1 us, max 1.5 us`,
		`  (-4 ns, -2 ns]      1 |##########`,
		`  -1 ns               0 |`,
		`  0 ns                1 |##########`,
		`  [1 ns, 1.02 us)     0 |`,
		`  [1.02 us, 2.05 us)  4 |########################################`,
		`  p50 1.49 us, p90 1.5 us, p99 1.5 us`,
		``,
		`steps: count 3, sum 3.01 ms, min 999 us, avg 1 ms, max 1 ms`,
		`  (..., 1 ms)           1 |########################################`,
		`  [1 ms, 1.002 ms)      0 |`,
		`  [1.002 ms, 1.004 ms)  1 |########################################`,
		`  [1.004 ms, ...)       1 |########################################`,
		`  p50 1 ms, p90 1 ms, p99 1 ms`,
		`s.lua:2: warning: calls left out 1 for keys past max_keys = 4`,
		`s.lua:9: warning: total left out 1 whose value was nil, nan or infinite`,
	)
}

func TestJSON(t *testing.T) {
	f := withScript(t, everyKind)
	f.prints(`./ps --json s.lua >out; jq -c '[.type, .name, .kind, .unit, .dropped, .skipped]' out`,
		`["aggregation","calls","count",null,1,0]`, `["aggregation","total","sum",null,0,1]`,
		`["aggregation","sizes","stats","bytes",0,0]`, `["aggregation","took","hist","ns",0,0]`, `["aggregation","steps","hist","us",0,0]`)
	f.prints(`jq -c 'select(.name == "calls").rows[] | .keys + [.value]' out`,
		`["日本",1,10]`, `["","18446744073709551615",1]`, `[{"base64":"PC90ZXh0PiYiCjv/"},null,1]`, `["a",-1,1]`)
	f.prints(`jq -c 'select(.name == "steps").rows[0] | .value.avg, .p99, (.buckets[] | [.low, .high, .count])' out`,
		`1002`, `1004`, `[null,1000,1]`, `[1002,1004,1]`, `[1004,null,1]`)
	f.prints(`./ps --json -e 'c = agg.count() c:add() print(c)' | jq -c '[.type, .rows]'`, `["aggregation",[{"keys":[],"value":1}]]`)
}

func TestWhatWasNotReadIsPrintedHoweverTheScriptEnds(t *testing.T) {
	f := withScript(t, `calls = agg.count("calls") calls:add()`)
	f.prints(`./ps -e 'dofile("s.lua") error("oops")' 2>&1 || echo $?`, "calls: 1", "-e:1: oops", "1")
	f.prints(`./ps -e 'dofile("s.lua") on_exit(function() calls:add() end) exit(3)' || echo $?`, "calls: 2", "3")
	f.prints(`./ps -e 'dofile("s.lua") print(calls) calls:add()'`, "calls: 1")
	waiting := f.start("./ps", "-e", `dofile("s.lua") every(60, print) print("ready")`)
	waiting.await("ready")
	if got := waiting.end(os.Interrupt); got != "calls: 1\n" {
		t.Errorf("after Ctrl-C: %q", got)
	}
}

func TestColourOnlyOnATerminal(t *testing.T) {
	f := withScript(t, `agg.hist("h"):add(1)`)
	for command, want := range map[string]bool{
		"./ps s.lua": true, "NO_COLOR= ./ps s.lua": true, "NO_COLOR=1 ./ps s.lua": false, "TERM=dumb ./ps s.lua": false,
		"./ps s.lua | cat": false, "./ps -o out s.lua; cat out": false,
	} {
		cmd := exec.Command("sh", "-c", command)
		cmd.Dir, cmd.Env = f.dir, append(os.Environ(), "TERM=xterm", "NO_COLOR=")
		terminal, err := pty.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		out, _ := io.ReadAll(terminal) // it ends with EIO
		terminal.Close()
		if err := cmd.Wait(); err != nil || !strings.Contains(string(out), "###") || strings.Contains(string(out), "\x1b[") != want {
			t.Errorf("%s: %v, %q", command, err, out)
		}
	}
}
