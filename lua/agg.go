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
	"probescript/lua/internal/scalar"
)

// aggregation is an aggregation as a script holds it.
type aggregation struct {
	*agg.Map
	self    lua.LUserData
	place   string // the script's line that made it
	wasRead bool   // the script has read, printed or written it, so it is not printed at the end

	bounds        *boundsTracker
	boundsVersion uint64 // the tracker's version when it last gave the bounds
	dependencies  map[*probe]*dependency
	lastAdder     *probe // the last probe whose handler added to it
	addedByBody   bool   // the script's body has added to it since the trace began
}

// aggregations is the library agg, with the aggregations that the script has made.
type aggregations struct {
	phase     *phase
	values    *converter
	outputs   *outputs
	callbacks *callbacks
	bounds    *boundsTracker

	all  []*aggregation // oldest first
	meta *lua.LTable
	keys [offload.MaxKeyParts]value.Value // the current call's key, kept here so that add allocates nothing
}

// install adds the global agg.
func (as *aggregations) install(bind binder) {
	library := bind.L.NewTable()
	for kind := plan.AggregateCount; kind <= plan.AggregateHist; kind++ {
		bind.define(library, builtin{kind.String(), 2, func(a args) int { return as.create(a, kind) }})
	}
	bind.L.SetGlobal("agg", library)
	as.meta = bind.class(as.toString,
		builtin{"add", many, as.add},
		builtin{"include", many, as.include},
		builtin{"get", many, as.get},
		builtin{"rows", 2, as.rows},
		builtin{"delete", many, as.delete},
		builtin{"clear", 1, as.clear},
		builtin{"percentile", many, as.percentile},
		builtin{"write", 2, as.write},
	)
}

// agg.count([name] [, options]), and likewise sum, stats and hist
func (as *aggregations) create(a args, kind plan.AggregationKind) int {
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
	g := &aggregation{Map: agg.New(d), place: a.place(), bounds: as.bounds, dependencies: map[*probe]*dependency{}}
	g.self = lua.LUserData{Value: g, Env: a.Env, Metatable: as.meta}
	as.all = append(as.all, g)
	as.bounds.track(g, *as.phase != phaseSetup)
	if metrics := as.outputs.metrics; metrics != nil {
		metrics.Add(g.Map)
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
func (as *aggregations) add(a args) int {
	g := a.aggregation()
	switch p := as.bounds.handling; {
	case p == nil:
		g.addedByBody = g.addedByBody || *as.phase != phaseSetup && !as.callbacks.running
	case p != g.lastAdder:
		if d := g.dependencyOn(p); !d.added {
			d.added, g.boundsVersion = true, 0
		}
		g.lastAdder = p
	}
	if g.Kind == plan.AggregateCount {
		g.Add(agg.Number{}, as.keysOf(a, 2))
		return 0
	}
	value, finite := scalar.Number(a.Get(2))
	switch kind := a.Get(2).Type(); {
	case finite:
		g.Add(value, as.keysOf(a, 3))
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
func (as *aggregations) include(a args) int {
	g := a.aggregation()
	if g.Kind >= plan.AggregateStats {
		a.fail("an agg.%s has no row without a value; include is for agg.count and agg.sum", g.Kind)
	}
	g.Include(as.keysOf(a, 2))
	return 0
}

// a:get(key...)
func (as *aggregations) get(a args) int {
	g := a.aggregation()
	cells := g.Get(as.keysOf(a, 2))
	g.wasRead = true
	return a.give(as.values.toLua(chart.Value(&g.Description, &cells)))
}

// a:rows([n])
func (as *aggregations) rows(a args) int {
	g, most := a.aggregation(), math.Inf(1)
	if a.given(2) {
		most = a.number(2, "number of rows")
		if most < 0 || most != math.Trunc(most) {
			a.fail("rows takes a whole number, 0 or more")
		}
	}
	rows := g.read().Rows
	list := value.Value{Kind: value.KindList}
	for i := range int(min(most, float64(len(rows)))) {
		list.Items = append(list.Items, chart.Row(&g.Description, &rows[i]))
	}
	return a.give(as.values.toLua(list))
}

// a:delete(key...)
func (as *aggregations) delete(a args) int {
	a.aggregation().Delete(as.keysOf(a, 2))
	return 0
}

// a:clear()
func (as *aggregations) clear(a args) int {
	g := a.aggregation()
	g.Clear()
	as.bounds.restart(g)
	return 0
}

// h:percentile(p, key...)
func (as *aggregations) percentile(a args) int {
	g := a.aggregation()
	if g.Kind != plan.AggregateHist {
		a.fail("an agg.%s has no percentiles; use agg.hist", g.Kind)
	}
	p := a.number(2, "percentage")
	if !(0 <= p && p <= 100) {
		a.fail("a percentile is from 0 to 100, got %v", p)
	}
	cells := g.Get(as.keysOf(a, 3))
	g.wasRead = true
	if cells.Count == 0 {
		return a.give(lua.LNil)
	}
	return a.give(scalar.ToLua(cells.Percentile(p).Value()))
}

// a:write(file)
func (*aggregations) write(a args) int {
	g, path := a.aggregation(), a.word(2)
	err := flame.Save(path, g.contents())
	g.wasRead = err == nil // what could not be saved is printed at the end
	if err != nil {
		a.fail("cannot write %s: %w", path, err)
	}
	return 0
}

// read returns the contents for the script, which is then in charge of showing them.
func (g *aggregation) read() *agg.Snapshot {
	g.wasRead = true
	return g.contents()
}

// contents returns a snapshot whose bounds are up to date.
func (g *aggregation) contents() *agg.Snapshot {
	g.bounds.update(g)
	return g.Snapshot()
}
