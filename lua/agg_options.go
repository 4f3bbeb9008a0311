package lua

import (
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/lua/internal/vm"
)

const (
	defaultMaxKeys = 1 << 16
	maxSteps       = 1000
	// maxBound keeps the ends of linear buckets exact as doubles.
	maxBound = 1 << 53
)

// aggOptions reads the options of an aggregation into d.
func (a args) aggOptions(i int, d *agg.Description) {
	whole := func(key, value lua.LValue, least float64) int64 {
		f, ok := vm.ToFloat(value)
		if !ok || f != math.Trunc(f) || f < least || f > maxBound {
			a.refuse(i, "%s must be a whole number from %.0f to 2^53", key, least)
		}
		return int64(f)
	}
	var linear []string
	for key, value := range vm.Pairs(typed[*lua.LTable](a, i, "table of options")) {
		switch name := key.String(); name {
		case "unit":
			unit, ok := value.(lua.LString)
			d.Unit = string(unit)
			if !ok {
				a.refuse(i, `unit must be a string, such as "ns" or "bytes"`)
			}
		case "keys":
			d.KeyNames = a.keyNames(i, value)
		case "max_keys":
			d.MaxKeys = int(min(whole(key, value, 1), math.MaxInt32))
		case "min":
			d.Linear.Min, linear = whole(key, value, -maxBound), append(linear, name)
		case "max":
			d.Linear.Max, linear = whole(key, value, -maxBound), append(linear, name)
		case "step":
			d.Linear.Step, linear = whole(key, value, 1), append(linear, name)
		default:
			a.refuse(i, "no option %s; there are unit, keys, max_keys, and for agg.hist min, max and step", keyText(a.LState, key))
		}
	}
	switch l := &d.Linear; {
	case linear == nil:
	case d.Kind != plan.AggregateHist:
		a.refuse(i, "only agg.hist takes %s", linear[0])
	case l.Step == 0 || !slices.Contains(linear, "max"):
		a.refuse(i, "equal buckets need both max and step")
	case l.Max <= l.Min:
		a.refuse(i, "max must be greater than min")
	default:
		steps := (l.Max - l.Min + l.Step - 1) / l.Step
		l.Max = l.Min + steps*l.Step
		if steps > maxSteps {
			a.refuse(i, "that is %d buckets, and the limit is %d; take a larger step", steps, maxSteps)
		}
	}
}

// keyNames reads the option keys. Its names must also serve as Prometheus's labels.
func (a args) keyNames(i int, value lua.LValue) (names []string) {
	const want = `keys must be a list of different names, such as {"comm", "fd"}`
	table, ok := value.(*lua.LTable)
	if !ok {
		a.refuse(i, want)
	}
	for key, item := range vm.Pairs(table) {
		text, _ := item.(lua.LString)
		name := string(text)
		if key != lua.LNumber(len(names)+1) || !render.IsName(name) || slices.Contains(names, name) {
			a.refuse(i, want)
		}
		if name == "le" || name == "quantile" || strings.HasPrefix(name, "__") {
			a.refuse(i, "Prometheus reserves the name %s; give that key another", name)
		}
		names = append(names, name)
	}
	return names
}
