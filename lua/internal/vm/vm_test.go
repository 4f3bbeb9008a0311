package vm

import (
	"errors"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

var shields = []string{
	"f()", "pcall(f)", "xpcall(f, print)", "xpcall(error, f)", "coroutine.resume(coroutine.create(f))",
	"pcall(coroutine.wrap(function() pcall(f) end))", "pcall(string.gsub, 'x', 'x', f)",
}

func TestNothingSwallowsExit(t *testing.T) {
	m := newMachine(t)
	for _, shield := range shields {
		got, err := m.run("t.lua", "local function f() print('before'); os.exit(3) end; "+shield+"; print('after')")
		if got != "before\n" || !errors.Is(err, exitStatus(3)) {
			t.Errorf("%s gave %q, %v", shield, got, err)
		}
	}
}

func TestInterrupt(t *testing.T) {
	m, stop := newMachine(t), errors.New("stop")
	m.L.Register("started", func(*lua.LState) int { go m.Interrupt(stop); return 0 })
	for _, spin := range []string{
		"while true do end", "repeat until false", "for _ = 1, math.huge do end", "for _ in os.clock do end",
		"local function g() return g() end g()", "('a'):rep(999):find(('a*'):rep(20) .. 'b')",
	} {
		for _, shield := range shields {
			if _, err := m.run("t.lua", "local function f() started(); "+spin+" end; "+shield); !errors.Is(err, stop) {
				t.Errorf("%s under %s gave %v", spin, shield, err)
			}
			m.expect(t, "print(1)", "1\n")
		}
	}
	m.Interrupt(stop)
	m.Interrupt(nil)
	m.expect(t, "print(1)", "1\n")
}

func TestCallFromBuiltins(t *testing.T) {
	m := newMachine(t)
	m.L.Register("run", func(L *lua.LState) int {
		values, err := m.Call(L.CheckFunction(1), Int(20))
		if err != nil {
			return results(L, lua.LString(err.Error()))
		}
		return results(L, values...)
	})
	for _, shield := range shields {
		got, _ := m.run("t.lua", `local n = 1; local function f()
			print(run(function() error("x") end), run(function(a) n = n + a; return n, 2 end)); os.exit(n) end; `+shield)
		if got != "t.lua:2: x\t21\t2\n" {
			t.Errorf("%s printed %q", shield, got)
		}
	}
}

func TestCallDoesNotAllocate(t *testing.T) {
	m := newMachine(t)
	m.expect(t, "function handler(x) if x > 1 then last = x + 1 end end", "")
	handler, arg := m.L.GetGlobal("handler").(*lua.LFunction), Int(5)
	allocations := testing.AllocsPerRun(100, func() {
		if _, err := m.Call(handler, arg); err != nil {
			t.Fatal(err)
		}
		m.Tidy()
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each call", allocations)
	}
}

func TestUncaughtErrors(t *testing.T) {
	m := newMachine(t)
	m.L.Register("broken", func(*lua.LState) int { panic("oops") })
	for source, want := range map[string]string{
		"return e.size > 1":     "attempt to compare number with nil: field 'size' is nil",
		"e[e.tid] = 1":          "table index is nil: field 'tid' is nil",
		"('%d'):format(e.fd)":   "bad argument #1 to 'format' (number expected, got nil): field 'fd' is nil",
		"for _ in e do end":     "attempt to call a table value: 'for' needs an iterator, such as pairs(t)",
		"for _ = 1, e.n do end": "'for' limit must be a number, not nil",
		"error(e)":              "error object is a table value",
		"broken()":              "internal error: oops",
		"unpack(e, 1, 2^30)":    "stack overflow: more than 16777216 values",
		"handler(e)":            "stack overflow",
	} {
		_, err := m.run("t.lua", "function handler(e)\n"+source+"\nend\nhandler({})")
		var failure *Error
		if !errors.As(err, &failure) || failure.Message != "t.lua:2: "+want {
			t.Errorf("%s gave %v", source, err)
		} else if !strings.HasSuffix(failure.Traceback, "t.lua:2: in function 'handler'\n\tt.lua:4: in main chunk") {
			t.Errorf("%s gave %s", source, failure.Traceback)
		}
	}
}

func TestPairsOnUserData(t *testing.T) {
	newMachine(t).expect(t, `local u = newproxy(true)
		getmetatable(u).__pairs = function() return next, {x = 1} end
		for k, v in pairs(u) do print(k, v) end`, "x\t1\n")
}
