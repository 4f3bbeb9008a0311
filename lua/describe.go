package lua

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
	"probescript/internal/value"
	"probescript/lua/internal/output/chart"
	"probescript/lua/internal/scalar"
	"probescript/lua/internal/vm"
)

// The limits of one value that is printed or encoded. Tables that share their parts can be small and yet expand past
// any memory.
const (
	maxNesting = 100
	maxParts   = 1 << 21
	// maxDescribing limits the values that are printed within one another, by way of __tostring.
	maxDescribing = 100
)

// describer turns a Lua value back into a value.Value, for package render to format. The parts of a table that the script
// has not changed keep their original kind, so that a pointer still prints in hexadecimal.
type describer struct {
	args
	// json refuses what JSON cannot hold. Without it, such a value becomes its tostring.
	json  bool
	path  []*lua.LTable
	parts int
}

// json(v)
func toJSON(a args) int {
	if a.GetTop() == 0 {
		a.expected(1, "value")
	}
	d := describer{args: a, json: true}
	return a.give(lua.LString(render.JSON(nil, d.describe(a.Get(1)))))
}

// tableToString is tostring for a table that the converter made.
func (c *converter) tableToString(a args) int {
	if c.printing == maxDescribing {
		a.fail("__tostring functions and tables nest more than %d deep", maxDescribing)
	}
	c.printing++
	defer func() { c.printing-- }()
	d := describer{args: a}
	v := d.describe(a.Get(1))
	if from := originOf(a.Get(1)); from != nil && from.layout != nil {
		return a.give(lua.LString(from.layout(v)))
	}
	return a.give(lua.LString(render.Text(nil, v)))
}

func word(name string) value.Value { return value.Value{Kind: value.KindEnum, Text: name} }

func (d *describer) describe(lv lua.LValue) value.Value {
	d.parts++
	if d.parts > maxParts {
		d.fail("the value has more than %d parts", maxParts)
	}
	switch lv := lv.(type) {
	case *lua.LNilType:
		return value.Value{}
	case lua.LBool:
		return boolean(bool(lv))
	case lua.LString:
		return text(string(lv))
	case *lua.LTable:
		if d.json || originOf(lv) != nil || d.GetMetaField(lv, "__tostring") == lua.LNil {
			return d.table(lv)
		}
	}
	if f, ok := vm.ToFloat(lv); ok {
		bits, whole := vm.ToBits(lv)
		switch {
		case !whole:
			return value.Value{Kind: value.KindFloat, Bits: math.Float64bits(f)}
		case f < 0:
			return signed(int64(bits))
		}
		return unsigned(bits)
	}
	if !d.json {
		return word(vm.ToString(d.LState, lv))
	}
	if g, ok := held[*aggregation](lv); ok {
		return chart.Object(g.read())
	}
	e, ok := held[*event](lv)
	if !ok {
		d.refuse(1, "JSON cannot hold a %s", lv.Type())
	}
	return eventValue(e.Event)
}

func (d *describer) table(table *lua.LTable) value.Value {
	if len(d.path) == maxNesting || slices.Contains(d.path, table) {
		if d.json {
			d.refuse(1, "a table holds itself, or tables nest more than %d deep", maxNesting)
		}
		return word("{...}")
	}
	d.path = append(d.path, table)
	defer func() { d.path = d.path[:len(d.path)-1] }()

	was := value.Value{Kind: value.KindList}
	if from := originOf(table); from != nil {
		was = from.Expanded()
	}
	if was.Kind == value.KindMap {
		return d.entries(table, was)
	}
	v := value.Value{Kind: was.Kind, Why: was.Why, Stack: was.Stack}
	for i, item := range was.Items {
		v.Items = append(v.Items, d.unchanged(item, vm.RawGet(table, lua.LNumber(i+1))))
	}
	for len(v.Items) > 0 && v.Items[len(v.Items)-1].Kind == value.KindAbsent && v.Items[len(v.Items)-1].Why.Code == "" {
		v.Items = v.Items[:len(v.Items)-1] // the script has removed it
	}
	for next := lua.LNumber(len(v.Items) + 1); vm.RawGet(table, next) != lua.LNil; next++ {
		v.Items = append(v.Items, d.describe(vm.RawGet(table, next)))
	}
	for _, m := range was.Members {
		v.Members = append(v.Members, member(m.Name, d.unchanged(m.Value, table.RawGetString(m.Name))))
	}
	for key, lv := range vm.Pairs(table) {
		if _, shown := part(value.Value{Items: v.Items, Members: was.Members}, key); !shown {
			v.Members = append(v.Members, member(d.name(key), d.describe(lv)))
		}
	}
	if len(v.Members) > 0 {
		v.Kind = value.KindStruct
	}
	return v
}

// entries describes a table that was made of a map.
func (d *describer) entries(table *lua.LTable, was value.Value) value.Value {
	v, shown := value.Value{Kind: value.KindMap, Why: was.Why}, map[lua.LValue]bool{}
	for key, item := range was.Entries() {
		own := scalar.ToLua(key)
		shown[own] = true
		if now := d.unchanged(item, vm.RawGet(table, own)); now.Kind != value.KindAbsent || now.Why.Code != "" { // unless the script has removed it
			v.Items = append(v.Items, key, now)
		}
	}
	for key, lv := range vm.Pairs(table) {
		if shown[key] {
			continue
		}
		added, isScalar := scalar.Key(key)
		if !isScalar {
			added = word(d.name(key))
		}
		v.Items = append(v.Items, added, d.describe(lv))
	}
	return v
}

// unchanged describes a part of a table as it was captured, unless the script has put something else there.
func (d *describer) unchanged(was value.Value, now lua.LValue) value.Value {
	if !was.HasParts() && scalar.ToLua(was) == now {
		return was
	}
	return d.describe(now)
}

func (d *describer) name(key lua.LValue) string {
	if !d.json {
		return keyText(d.LState, key)
	}
	if kind := key.Type(); kind != lua.LTString && kind != lua.LTNumber && kind != lua.LTBool {
		d.refuse(1, "JSON cannot hold a %s as a key", kind)
	}
	return vm.ToString(d.LState, key)
}

// keyText formats a key as a table constructor would.
func keyText(L *lua.LState, key lua.LValue) string {
	if name, ok := key.(lua.LString); ok {
		return string(render.Key(nil, text(string(name))))
	}
	return "[" + vm.ToString(L, key) + "]"
}
