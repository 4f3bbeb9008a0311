package lua

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/lua/internal/offload"
	"probescript/lua/internal/output/chart"
	"probescript/lua/internal/output/flame"
)

// aggregation is an aggregation as a script holds it.
type aggregation struct {
	*agg.Map
	self  lua.LUserData
	place string // the line that made it
	seen  bool   // the script has read, printed or written it

	audit   *audit
	version uint64 // the audit's, when it last gave the bounds
	sources map[*probe]*source
	feeder  *probe // the last whose handler added to it
	byBody  bool   // the script's body has added to it, since the trace began
}

// aggregations are those of a session.
type aggregations struct {
	all  []*aggregation // in the order of their making
	meta *lua.LTable
	keys [offload.MaxKeyParts]value.Value // a call's, kept here so that it allocates nothing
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
		builtin{"include", many, s.aggInclude},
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
	g := &aggregation{Map: agg.New(d), place: a.place(), audit: s.audit, sources: map[*probe]*source{}}
	g.self = lua.LUserData{Value: g, Env: a.Env, Metatable: s.aggs.meta}
	s.aggs.all = append(s.aggs.all, g)
	if s.audit.linked = false; s.begun && s.handling == nil { // a lost event could have made it in a handler
		s.audit.restart(g)
	}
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

// calls:add(key...), bytes:add(value, key...)
func (s *session) aggAdd(a args) int {
	g := a.aggregation()
	switch p := s.handling; {
	case p == nil:
		g.byBody = g.byBody || s.begun && !s.busy
	case p != g.feeder:
		if from := g.source(p); !from.fed {
			from.fed, g.version = true, 0
		}
		g.feeder = p
	}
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

// a:include(key...)
func (s *session) aggInclude(a args) int {
	g := a.aggregation()
	if g.Kind >= plan.AggregateStats {
		a.fail("an agg.%s has no row without a value; include is for agg.count and agg.sum", g.Kind)
	}
	g.Include(s.aggKeys(a, 2))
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
	list := value.Value{Kind: value.KindList}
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
	g := a.aggregation()
	g.Clear()
	g.audit.restart(g)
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
	err := flame.Save(path, g.contents())
	if g.seen = err == nil; err != nil { // what could not be saved is printed at the end
		a.fail("cannot write %s: %w", path, err)
	}
	return 0
}

// read returns the contents for the script, which is then in charge of showing them.
func (g *aggregation) read() *agg.Snapshot {
	g.seen = true
	return g.contents()
}

// contents returns a snapshot whose bounds are up to date.
func (g *aggregation) contents() *agg.Snapshot {
	g.audit.bound(g)
	return g.Snapshot()
}
