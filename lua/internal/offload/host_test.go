package offload_test

import (
	"fmt"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/internal/value"
	"probescript/lua/internal/offload"
	"probescript/lua/internal/output/chart"
	"probescript/lua/internal/scalar"
	"probescript/lua/internal/vm"
	"probescript/test/fixture"
)

// host stands in for a session. It has the builtins that the random handlers use, and places no probes.
type host struct {
	*vm.VM
	compiler *offload.Compiler
	handlers []*lua.LFunction // one for each call of probe
	maps     []*agg.Map
	output   strings.Builder
}

// newHost runs a script.
func newHost(t *testing.T, script string) *host {
	t.Helper()
	h := new(host)
	var err error
	h.VM, err = vm.New(vm.Options{Stdout: &h.output})
	fixture.Must(t, err)
	t.Cleanup(h.Close)

	L := h.L
	L.SetFuncs(L.G.Global, map[string]lua.LGFunction{"texts": texts, "probe": func(L *lua.LState) int {
		h.handlers = append(h.handlers, L.CheckFunction(3))
		return 0
	}})
	meta, library := L.NewTable(), L.NewTable()
	meta.RawSetString("__index", L.SetFuncs(L.NewTable(), map[string]lua.LGFunction{"add": add}))
	for kind := plan.AggregateCount; kind <= plan.AggregateHist; kind++ {
		library.RawSetString(kind.String(), L.NewFunction(func(L *lua.LState) int {
			options := L.OptTable(2, L.NewTable())
			option := func(name string) int64 { return int64(lua.LVAsNumber(options.RawGetString(name))) }
			d := plan.Aggregation{Kind: kind, MaxKeys: 1 << 16, Linear: plan.Linear{Min: option("min"), Max: option("max"), Step: option("step")}}
			if most := option("max_keys"); most > 0 {
				d.MaxKeys = int(most)
			}
			m := agg.New(agg.Description{Name: L.CheckString(1), Aggregation: d})
			h.maps = append(h.maps, m)
			L.Push(&lua.LUserData{Value: m, Metatable: meta})
			return 1
		}))
	}
	L.SetGlobal("agg", library)
	builtins := map[lua.LValue]string{L.GetGlobal("hex"): "hex", L.GetGlobal("texts"): "texts"}
	h.compiler = offload.New(L, offload.Host{
		Assignments: h.Assignments, Aggregation: mapOf, Builtin: func(v lua.LValue) string { return builtins[v] },
	})

	chunk, err := h.Load("s.lua", []byte(script))
	fixture.Must(t, err)
	_, err = h.Call(chunk)
	fixture.Must(t, err)
	return h
}

// handle calls a handler with an event, and reports whether it succeeded. An error goes to the output.
func (h *host) handle(handler *lua.LFunction, e *event) bool {
	_, err := h.Call(handler, &lua.LUserData{Value: e, Metatable: lua.LNil})
	if err != nil {
		fmt.Fprintf(&h.output, "at hit %d: %v\n", e.hit.time, err)
	}
	return err == nil
}

// results returns the output, and then a line for each aggregation.
func (h *host) results() string {
	lines := []string{h.output.String()}
	for _, m := range h.maps {
		lines = append(lines, string(render.JSON(nil, chart.Object(m.Snapshot()))))
	}
	return strings.Join(lines, "\n")
}

func mapOf(v lua.LValue) *agg.Map {
	data, _ := v.(*lua.LUserData)
	if data == nil {
		return nil
	}
	m, _ := data.Value.(*agg.Map)
	return m
}

func add(L *lua.LState) int {
	m, amount, firstKey := mapOf(L.Get(1)), agg.Number{}, 2
	if m.Kind != plan.AggregateCount {
		var finite bool
		amount, finite = scalar.Number(L.Get(2))
		if !finite {
			m.Skip(1)
			return 0
		}
		firstKey++
	}
	keys := make([]value.Value, L.GetTop()-firstKey+1)
	for i := range keys {
		keys[i], _ = scalar.Key(L.Get(firstKey + i))
	}
	m.Add(amount, keys)
	return 0
}

func texts(L *lua.LState) int {
	e, table := L.CheckUserData(1).Value.(*event), L.NewTable()
	for _, f := range e.point.Fields {
		table.RawSetString(f.Name, lua.LString(render.Text(nil, f.Shape.Decode(e.record))))
	}
	L.Push(table)
	return 1
}

// event is a hit that was sent to Lua.
type event struct {
	point  *plan.Point
	hit    *hit
	record plan.Record
}

// Field implements vm.Record.
func (e *event) Field(name string) lua.LValue {
	for _, f := range e.point.Fields {
		if f.Name == name {
			return scalar.ToLua(f.Shape.Decode(e.record))
		}
	}
	switch name {
	case "time":
		return vm.Uint(e.hit.time)
	case "pid":
		return vm.Uint(pid)
	case "tid":
		return vm.Uint(e.hit.tid)
	case "comm":
		return lua.LString(e.hit.comm)
	}
	return siteField(name)
}

func siteField(name string) lua.LValue {
	if name == "func" {
		return lua.LString("f")
	}
	return lua.LNil
}
