package lua

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/lua/internal/flow"
	"probescript/resolver"
)

// source is how an aggregation depends on the events of one probe.
type source struct {
	// direct has the keys that a missing event leaves short, and steered those that it can make wrong.
	direct, steered []flow.Key
	// amounts has what the handler may add, as in flow.Update.
	amounts [][2]flow.Term
	// fed says that the probe's handler has added to it in Lua.
	fed bool
	// cleared counts the events that the probe had lost at the last clear. Of them, unsettled may belong after that,
	// since events from before them were still waiting.
	cleared, unsettled uint64
}

func (g *aggregation) source(p *probe) *source {
	from := g.sources[p]
	if from == nil {
		from = new(source)
		g.sources[p] = from
	}
	return from
}

func (from *source) enter(u flow.Update) {
	keys := &from.direct
	if u.Steered {
		keys = &from.steered
	}
	if !slices.Contains(*keys, u.Key) {
		*keys = append(*keys, u.Key)
	}
	if !slices.Contains(from.amounts, u.Amount) {
		from.amounts = append(from.amounts, u.Amount)
	}
}

// mayBeNegative reports whether an amount can be below 0 in some event of a probe.
func mayBeNegative(amount [2]flow.Term, p *probe) bool {
	return amount[0] == flow.Term{} || slices.ContainsFunc(amount[:], func(term flow.Term) bool {
		if term.Constant != nil {
			number, ok := term.Constant.(lua.LNumber)
			return !ok || number < 0
		}
		// A site that is missing may have any type under that name.
		return term.Field != "" && term != flow.Length && (len(p.Sites) == 0 || len(p.Unseen) > 0 ||
			slices.ContainsFunc(p.Sites, func(site resolver.Site) bool { return isSigned(&site, term.Field) }))
	})
}

// isSigned reports whether a field of a site's events is captured, and as anything but an unsigned integer or a call's duration.
func isSigned(site *resolver.Site, name string) bool {
	return (name != "duration" || !site.Timed) && slices.ContainsFunc(private.Of(site).Points, func(pt plan.Point) bool {
		return slices.ContainsFunc(pt.Fields, func(f plan.Field) bool { return f.Name == name && !plan.IsUnsigned(f.Shape) })
	})
}

func (from *source) isLinked() bool {
	return from != nil && (from.fed || len(from.direct)+len(from.steered) > 0)
}

// lost counts the events of the probe that the aggregation lacks. No clear mends what they would have left in Lua.
func (from *source) lost(p *probe) uint64 {
	if len(from.steered) > 0 {
		return p.short.lost
	}
	return p.short.lost - from.cleared
}

// gaps returns what the shortfalls of some probes mean for the aggregation.
func (g *aggregation) gaps(short []*probe) (gaps agg.Gaps) {
	short = slices.DeleteFunc(slices.Clone(short), func(p *probe) bool { return !g.sources[p].isLinked() })
	for _, p := range short {
		gaps.Lost += g.sources[p].lost(p)
	}
	for _, p := range short {
		from := g.sources[p]
		if len(from.direct)+len(from.steered) == 0 { // the handler has since let go of it
			from.enter(flow.Update{Steered: p.stateful})
		}
		gaps.Signed = gaps.Signed || slices.ContainsFunc(from.amounts, func(a [2]flow.Term) bool { return mayBeNegative(a, p) })
		var lost bound.Bound
		if from.lost(p) > 0 {
			lost = bound.Loss(gaps.Lost)
		} else if lost = bound.Loss(from.unsettled); lost.Kind != bound.Exact {
			lost.Why += " about the time that it was cleared"
		}
		for _, key := range from.direct {
			for _, b := range []bound.Bound{lost, p.short.uncounted} {
				for i := 0; i < len(p.Sites) && b.Kind != bound.Exact; i++ {
					addGap(&gaps, key, p, &p.Sites[i], b)
				}
				if len(p.Sites) == 0 {
					gaps.Add(b)
				}
			}
			for _, site := range p.short.bounded {
				addGap(&gaps, key, p, site, site.Bound)
			}
		}
		if len(from.steered) > 0 {
			why := lost.Join(p.short.weakest()).Why + ", and its updates depend on what other events leave behind"
			for _, key := range from.steered {
				addGap(&gaps, key, nil, nil, bound.Bound{Kind: bound.About, Why: why})
			}
		}
	}
	return gaps
}

// addGap enters a bound for the keys that an update can have at a site, or with a nil site at any.
func addGap(gaps *agg.Gaps, key flow.Key, p *probe, site *resolver.Site, b bound.Bound) {
	for i, term := range key.Is {
		value, known := keyOf(term.Constant)
		if term.Field != "" && site != nil {
			captured := slices.ContainsFunc(site.Vars, func(v resolver.Var) bool { return v.Name == term.Field })
			value, known = siteField(p.Probe, site, term.Field), !captured
		}
		if known {
			gaps.AddFor(key.At, value, b)
		} else if i == 0 || term != (flow.Term{}) {
			gaps.Add(b)
		}
	}
}
