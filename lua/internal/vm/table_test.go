package vm

import (
	"fmt"
	"runtime"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTablesStaySmall(t *testing.T) {
	for _, source := range []string{
		"t[4000000] = 1; t[60000000] = 2; rawset(t, 5000000, 3); table.insert(t, 6000000, 4)",
		"for i = 1, 200000 do t[2^47 + i * 16] = i; t[2^47 + i * 16] = nil end",
		"for i = 1, 200000 do t['k' .. i] = i; t['k' .. i - 5] = nil end",
		"for i = 1, 200000 do t[i] = i; t[i - 5] = nil end",
		"for i = 1, 100000 do t[-i] = i end; for k in pairs(t) do t[k] = nil end",
	} {
		m := newMachine(t)
		before := liveHeap()
		m.expect(t, "t = {}; "+source, "")
		m.Tidy()
		if grown := liveHeap() - before; grown > 256<<10 {
			t.Errorf("%s keeps %d bytes", source, grown)
		}
	}
}

func TestAKeyThatIsSetAgainComesLast(t *testing.T) {
	m := newMachine(t)
	const fill = "t = {a = 1, b = 2, c = 3}; t.a = nil; t.a = 4; "
	for loop, want := range map[string]string{
		"for k in pairs(t) do print(k) end":                       "b\nc\na\n",
		"for k in next, t do print(k) end":                        "b\nc\na\n",
		"for k in pairs(t) do print(k); t.c = nil; t.c = 1 end":   "b\nc\na\n",
		"for k in next, t do print(k); t[k] = nil; t[k] = 1 end":  "b\nc\na\n",
		"for k in pairs(t) do print(k); t[k] = nil; t[k] = 1 end": "b\nc\na\n",
	} {
		m.expect(t, fill+loop, want)
	}
}

func TestRebuildSparesTraversals(t *testing.T) {
	m := newMachine(t)
	m.L.Register("tidy", func(*lua.LState) int { m.Tidy(); return 0 })
	const fill = "t, n = {}, 0; for i = 1, 1000 do t['k' .. i] = i end; "
	for _, loop := range []string{
		"for k, v in pairs(t) do %s; for i = 1, 99 do t[-v * 99 - i] = 1; t[-v * 99 - i] = nil end end",
		"k, v = next(t); while k do %s; k, v = next(t, k) end",
		"local k, v = next(t); while k do t[k] = nil; next(t); %s; k, v = next(t, k) end",
	} {
		m.expect(t, fill+fmt.Sprintf(loop, "n = n + v; t[k] = nil; tidy()")+"; print(n)", "500500\n")
	}
}

func TestGoSeesFarKeys(t *testing.T) {
	m := newMachine(t)
	m.expect(t, "t = {'a', [4000000] = 'b'}", "")
	list := m.L.GetGlobal("t").(*lua.LTable)
	got := map[lua.LValue]lua.LValue{}
	for key, value := range Pairs(list) {
		got[key] = value
	}
	if far := Int(4000000); len(got) != 2 || got[far] != lua.LString("b") || RawGet(list, far) != got[far] {
		t.Errorf("Pairs gave %v, and RawGet %v", got, RawGet(list, far))
	}
}
