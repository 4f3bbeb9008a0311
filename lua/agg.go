package lua

import (
	"math"
	"os"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/term"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/lua/internal/chart"
	"probescript/lua/internal/flame"
	"probescript/lua/internal/offload"
	"probescript/lua/internal/vm"
)

// aggregation is an aggregation as a script holds it.
type aggregation struct {
	*agg.Map
	self  lua.LUserData
	place string // the line that made it
	seen  bool   // the script has read, printed or written it
}

// aggregations are those of a session.
type aggregations struct {
	all  []*aggregation // in the order of their making
	meta *lua.LTable
	keys [offload.MaxKeyParts]plan.Value // a call's, kept here so that it allocates nothing
}

// installAggregations adds the global agg.
func (s *session) installAggregations() {
	L := s.vm.L
	library := L.NewTable()
	for kind := plan.AggregateCount; kind <= plan.AggregateHist; kind++ {
		s.define(library, builtin{kind.String(), 2, func(a args) int { return s.newAggregation(a, kind) }})
	}
	L.SetGlobal("agg", library)
	s.aggs.meta = s.define(L.NewTable(), builtin{"__tostring", many, aggToString})
	s.aggs.meta.RawSetString("__index", s.define(L.NewTable(),
		builtin{"add", many, s.aggAdd},
		builtin{"get", many, s.aggGet},
		builtin{"rows", 2, s.aggRows},
		builtin{"delete", many, s.aggDelete},
		builtin{"clear", 1, aggClear},
		builtin{"percentile", many, s.aggPercentile},
		builtin{"write", 2, aggWrite},
	))
}

// agg.count([name] [, options]), and likewise sum, stats and hist
func (s *session) newAggregation(a args, kind plan.AggregationKind) int {
	d := agg.Description{Name: kind.String(), Aggregation: plan.Aggregation{Kind: kind, MaxKeys: defaultMaxKeys}}
	options := 2
	if a.Get(1).Type() == lua.LTTable {
		options = 1
		a.atMost(1)
	} else if a.given(1) {
		d.Name = a.word(1)
	}
	if a.given(options) {
		a.aggOptions(options, &d)
	}
	g := &aggregation{Map: agg.New(d), place: a.place()}
	g.self = lua.LUserData{Value: g, Env: a.Env, Metatable: s.aggs.meta}
	s.aggs.all = append(s.aggs.all, g)
	if s.metrics != nil {
		s.metrics.Add(g.Map)
	}
	return a.give(&g.self)
}

// aggregation returns the receiver of a method.
func (a args) aggregation() *aggregation {
	g, ok := held[*aggregation](a.Get(1))
	if !ok {
		a.fail("%s is a method of an aggregation: call it with a colon, as in calls:%[1]s(...)", a.name)
	}
	return g
}

// aggKeys returns the arguments from the first on as a key. It is valid until the next call.
func (s *session) aggKeys(a args, first int) []plan.Value {
	n := max(0, a.GetTop()-first+1)
	if n > offload.MaxKeyParts {
		a.fail("%s takes at most %d keys, got %d", a.name, offload.MaxKeyParts, n)
	}
	keys := s.aggs.keys[:n]
	for i := range keys {
		var ok bool
		if keys[i], ok = keyOf(a.Get(first + i)); !ok {
			a.fail("key %d of %s is a %s; a key is a string, a number, a boolean, nil or e.stack", i+1, a.name, a.Get(first+i).Type())
		}
	}
	return keys
}

// keyOf returns a value as a part of a key.
func keyOf(value lua.LValue) (plan.Value, bool) {
	switch value := value.(type) {
	case *lua.LNilType:
		return plan.Value{}, true
	case lua.LBool:
		return boolean(bool(value)), true
	case lua.LString:
		return text(string(value)), true
	}
	if number, finite := toNumber(value); finite {
		return number.Value(), true
	}
	if f, ok := vm.ToFloat(value); ok {
		if math.IsNaN(f) {
			f = math.NaN() // all are one key
		}
		return plan.Value{Kind: plan.KindFloat, Bits: math.Float64bits(f)}, true
	}
	if from := originOf(value); from != nil && from.Stack != nil {
		return from.Value, true
	}
	return plan.Value{}, false
}

// toNumber converts a finite number.
func toNumber(value lua.LValue) (agg.Number, bool) {
	f, ok := vm.ToFloat(value)
	if !ok || math.IsNaN(f) || math.IsInf(f, 0) {
		return agg.Number{}, false
	}
	bits, whole := vm.ToBits(value)
	switch {
	case !whole:
		return agg.Real(f), true
	case f < 0:
		return agg.Int(int64(bits)), true
	}
	return agg.Uint(bits), true
}

// calls:add(key...), bytes:add(value, key...)
func (s *session) aggAdd(a args) int {
	g := a.aggregation()
	if g.Kind == plan.AggregateCount {
		g.Add(agg.Number{}, s.aggKeys(a, 2))
		return 0
	}
	value, finite := toNumber(a.Get(2))
	switch kind := a.Get(2).Type(); {
	case finite:
		g.Add(value, s.aggKeys(a, 3))
	case a.GetTop() < 2:
		a.fail("add of an agg.%s needs a number, and then the keys", g.Kind)
	case kind == lua.LTNil || kind == lua.LTNumber:
		g.Skip(1)
	default:
		a.fail("add of an agg.%s takes a number first, and then the keys; got a %s", g.Kind, kind)
	}
	return 0
}

// a:get(key...)
func (s *session) aggGet(a args) int {
	g := a.aggregation()
	cells := g.Get(s.aggKeys(a, 2))
	g.seen = true
	return a.give(s.toLua(chart.Value(&g.Description, &cells)))
}

// a:rows([n])
func (s *session) aggRows(a args) int {
	g, most := a.aggregation(), math.Inf(1)
	if a.given(2) {
		if most = a.number(2, "number of rows"); most < 0 || most != math.Trunc(most) {
			a.fail("rows takes a whole number, 0 or more")
		}
	}
	rows := g.read().Rows
	list := plan.Value{Kind: plan.KindList}
	for i := range int(min(most, float64(len(rows)))) {
		list.Items = append(list.Items, chart.Row(&g.Description, &rows[i]))
	}
	return a.give(s.toLua(list))
}

// a:delete(key...)
func (s *session) aggDelete(a args) int {
	a.aggregation().Delete(s.aggKeys(a, 2))
	return 0
}

// a:clear()
func aggClear(a args) int {
	a.aggregation().Clear()
	return 0
}

// h:percentile(p, key...)
func (s *session) aggPercentile(a args) int {
	g := a.aggregation()
	if g.Kind != plan.AggregateHist {
		a.fail("an agg.%s has no percentiles; use agg.hist", g.Kind)
	}
	p := a.number(2, "percentage")
	if !(0 <= p && p <= 100) {
		a.fail("a percentile is from 0 to 100, got %v", p)
	}
	cells := g.Get(s.aggKeys(a, 3))
	if g.seen = true; cells.Count == 0 {
		return a.give(lua.LNil)
	}
	return a.give(scalar(cells.Percentile(p).Value()))
}

// a:write(file)
func aggWrite(a args) int {
	g, path := a.aggregation(), a.word(2)
	err := flame.Save(path, g.Snapshot())
	if g.seen = err == nil; err != nil { // what could not be saved is printed at the end
		a.fail("cannot write %s: %w", path, err)
	}
	return 0
}

// read returns the contents for the script, which is then in charge of showing them.
func (g *aggregation) read() *agg.Snapshot {
	g.seen = true
	return g.Snapshot()
}

func aggToString(a args) int { return a.give(lua.LString(chart.Text(a.aggregation().read(), false))) }

func (s *session) printAggregation(contents *agg.Snapshot) {
	if s.config.JSON {
		s.out.Line(render.JSON(nil, chart.Object(contents)))
		return
	}
	colour := s.config.Output == nil && term.IsTerminal(int(os.Stdout.Fd())) &&
		os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	s.out.Line([]byte(chart.Text(contents, colour)))
}

// printUnseen prints the aggregations that the script has not looked at, and warns of updates that any has missed.
// Where no trace began, an empty one says nothing.
func (s *session) printUnseen() {
	printed := false
	for _, g := range s.aggs.all {
		if g.seen {
			continue
		}
		if contents := g.Snapshot(); s.announced || len(contents.Rows) > 0 {
			if printed && !s.config.JSON {
				s.out.Line(nil)
			}
			s.printAggregation(contents)
			printed = true
		}
	}
	for _, g := range s.aggs.all {
		for _, note := range chart.Notes(&g.Description, g.EverMissed()) {
			s.out.Say("%s warning: %s %s", g.place, g.Name, note)
		}
	}
}
