package lua

import (
	"testing"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/value"
	"probescript/lua/internal/vm"
)

func TestAggregations(t *testing.T) { passes(t, Config{Script: script(t, "testdata/agg.lua")}, nil) }

func TestAddingToAKnownKeyAllocatesNothing(t *testing.T) {
	const source = `local all = {agg.count(), agg.sum(), agg.stats(), agg.hist(), agg.hist{max = 10, step = 1}}
		for _, a in ipairs(all) do a:get() end
		function add(...) for i = 1, #all do all[i]:add(...) end end
		print("ok")`
	s := passes(t, Config{Script: &Script{Name: "hot", Source: []byte(source)}}, nil)
	add, _ := s.vm.L.GetGlobal("add").(*lua.LFunction)
	stack := s.values.toLua(value.Value{Kind: value.KindList, Stack: &value.StackID{1}})
	args := []lua.LValue{vm.Int(123456), lua.LString("comm"), vm.Uint(1 << 63), lua.LNil, stack}
	allocations := testing.AllocsPerRun(100, func() {
		if _, err := s.vm.Call(add, args...); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
