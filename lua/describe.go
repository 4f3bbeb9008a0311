package lua

import (
	"math"
	"regexp"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/lua/internal/output/chart"
	"probescript/lua/internal/vm"
)

// The limits of one value that is printed or encoded. Tables that share their parts can be small and yet expand past
// any memory.
const (
	maxNesting = 100
	maxParts   = 1 << 21
	// maxDescribing bounds the values that are printed within one another, by way of __tostring.
	maxDescribing = 100
)

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// describer turns a Lua value back into a plan.Value, which package render spells. What a script has left alone in a
// table keeps the look that it had in the traced program.
type describer struct {
	args
	// json refuses what JSON cannot hold. Text shows a word for it.
	json  bool
	path  []*lua.LTable
	parts int
}

// json(v)
func (s *session) json(a args) int {
	if a.GetTop() == 0 {
		a.expected(1, "value")
	}
	d := describer{args: a, json: true}
	return a.give(lua.LString(render.JSON(nil, d.describe(a.Get(1)))))
}

func (s *session) tracedToString(a args) int {
	if s.describing == maxDescribing {
		a.fail("__tostring functions and tables nest more than %d deep", maxDescribing)
	}
	s.describing++
	defer func() { s.describing-- }()
	d := describer{args: a}
	v := d.describe(a.Get(1))
	if from := originOf(a.Get(1)); from != nil && from.layout != nil {
		return a.give(lua.LString(from.layout(v)))
	}
	return a.give(lua.LString(render.Text(nil, v)))
}

func word(name string) plan.Value { return plan.Value{Kind: plan.KindEnum, Text: name} }

func (d *describer) describe(value lua.LValue) plan.Value {
	if d.parts++; d.parts > maxParts {
		d.fail("the value has more than %d parts", maxParts)
	}
	switch value := value.(type) {
	case *lua.LNilType:
		return plan.Value{}
	case lua.LBool:
		return boolean(bool(value))
	case lua.LString:
		return text(string(value))
	case *lua.LTable:
		if d.json || originOf(value) != nil || d.GetMetaField(value, "__tostring") == lua.LNil {
			return d.table(value)
		}
	}
	if f, ok := vm.ToFloat(value); ok {
		bits, whole := vm.ToBits(value)
		switch {
		case !whole:
			return plan.Value{Kind: plan.KindFloat, Bits: math.Float64bits(f)}
		case f < 0:
			return signed(int64(bits))
		}
		return unsigned(bits)
	}
	if !d.json {
		return word(vm.ToString(d.LState, value))
	}
	if g, ok := held[*aggregation](value); ok {
		return chart.Object(g.read())
	}
	e, ok := held[*event](value)
	if !ok {
		d.refuse(1, "JSON cannot hold a %s", value.Type())
	}
	return eventValue(e.Event)
}

func (d *describer) table(table *lua.LTable) plan.Value {
	if len(d.path) == maxNesting || slices.Contains(d.path, table) {
		if d.json {
			d.refuse(1, "a table holds itself, or tables nest more than %d deep", maxNesting)
		}
		return word("{...}")
	}
	d.path = append(d.path, table)
	defer func() { d.path = d.path[:len(d.path)-1] }()

	was := plan.Value{Kind: plan.KindList}
	if from := originOf(table); from != nil {
		was = from.Value
	}
	v := plan.Value{Kind: was.Kind, Why: was.Why, Stack: was.Stack}
	for i, item := range was.Items {
		v.Items = append(v.Items, d.unchanged(item, vm.RawGet(table, lua.LNumber(i+1))))
	}
	for len(v.Items) > 0 && v.Items[len(v.Items)-1].Kind == plan.KindAbsent && v.Items[len(v.Items)-1].Why.Code == "" {
		v.Items = v.Items[:len(v.Items)-1] // the script has removed it
	}
	for next := lua.LNumber(len(v.Items) + 1); vm.RawGet(table, next) != lua.LNil; next++ {
		v.Items = append(v.Items, d.describe(vm.RawGet(table, next)))
	}
	for _, m := range was.Members {
		v.Members = append(v.Members, member(m.Name, d.unchanged(m.Value, table.RawGetString(m.Name))))
	}
	for key, value := range vm.Pairs(table) {
		if _, shown := part(plan.Value{Items: v.Items, Members: was.Members}, key); !shown {
			v.Members = append(v.Members, member(d.name(key), d.describe(value)))
		}
	}
	if len(v.Members) > 0 {
		v.Kind = plan.KindStruct
	}
	return v
}

// unchanged describes a part of a table as it was captured, unless the script has put something else there.
func (d *describer) unchanged(was plan.Value, now lua.LValue) plan.Value {
	if was.Kind != plan.KindStruct && was.Kind != plan.KindList && scalar(was) == now {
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

// keyText spells a key as a table constructor would.
func keyText(L *lua.LState, key lua.LValue) string {
	name, ok := key.(lua.LString)
	switch {
	case !ok:
		return "[" + vm.ToString(L, key) + "]"
	case identifier.MatchString(string(name)):
		return string(name)
	}
	return "[" + string(render.Text(nil, text(string(name)))) + "]"
}
