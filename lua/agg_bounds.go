package lua

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/lua/internal/flow"
	"probescript/lua/internal/scalar"
	"probescript/resolver"
)

// dependency is how an aggregation depends on the events of one probe.
type dependency struct {
	// direct has the keys whose values a missing event leaves too low. tainted has those that it can make wrong in either
	// direction, because their updates depend on state that the event would have changed.
	direct, tainted []flow.Key
	// amounts has what the handler may add, as in flow.Update.
	amounts [][2]flow.Term
	// added says that the probe's handler has added to the aggregation in Lua.
	added bool
	// lostAtClear counts the events that the probe had lost at the last clear. unsettled counts those of them that may
	// belong after the clear, since older events were still waiting.
	lostAtClear, unsettled uint64
}

// dependencyOn returns the aggregation's dependency on a probe, which is empty at first.
func (g *aggregation) dependencyOn(p *probe) *dependency {
	d := g.dependencies[p]
	if d == nil {
		d = new(dependency)
		g.dependencies[p] = d
	}
	return d
}

func (d *dependency) add(u flow.Update) {
	keys := &d.direct
	if u.Tainted {
		keys = &d.tainted
	}
	if !slices.Contains(*keys, u.Key) {
		*keys = append(*keys, u.Key)
	}
	if !slices.Contains(d.amounts, u.Amount) {
		d.amounts = append(d.amounts, u.Amount)
	}
}

// mayBeNegative reports whether an amount can be below 0 in some event of a probe.
func mayBeNegative(amount [2]flow.Term, p *probe) bool {
	return amount[0] == flow.Term{} || slices.ContainsFunc(amount[:], func(term flow.Term) bool {
		if term.Constant != nil {
			number, ok := term.Constant.(lua.LNumber)
			return !ok || number < 0
		}
		// At a site that is not known yet, the field may have any type.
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

func (d *dependency) exists() bool {
	return d != nil && (d.added || len(d.direct)+len(d.tainted) > 0)
}

// lost counts the events of the probe that the aggregation lacks. A clear does not repair tainted state, so then
// the earlier losses count too.
func (d *dependency) lost(p *probe) uint64 {
	if len(d.tainted) > 0 {
		return p.accuracy.lost
	}
	return p.accuracy.lost - d.lostAtClear
}

// gaps returns the bounds that the inexact probes put on the aggregation.
func (g *aggregation) gaps(inexact []*probe) (gaps agg.Gaps) {
	inexact = slices.DeleteFunc(slices.Clone(inexact), func(p *probe) bool { return !g.dependencies[p].exists() })
	for _, p := range inexact {
		gaps.Lost += g.dependencies[p].lost(p)
	}
	for _, p := range inexact {
		d := g.dependencies[p]
		if len(d.direct)+len(d.tainted) == 0 { // the handler added to it once, and can no longer reach it
			d.add(flow.Update{Tainted: p.stateful})
		}
		gaps.Signed = gaps.Signed || slices.ContainsFunc(d.amounts, func(a [2]flow.Term) bool { return mayBeNegative(a, p) })
		var lost bound.Bound
		if d.lost(p) > 0 {
			lost = bound.Loss(gaps.Lost)
		} else if d.unsettled > 0 {
			lost = bound.Loss(d.unsettled)
			lost.Why += " about the time that it was cleared"
		}
		for _, key := range d.direct {
			for _, b := range []bound.Bound{lost, p.accuracy.uncounted} {
				for i := 0; i < len(p.Sites) && b.Kind != bound.Exact; i++ {
					addGap(&gaps, key, p, &p.Sites[i], b)
				}
				if len(p.Sites) == 0 {
					gaps.Add(b)
				}
			}
			for _, site := range p.accuracy.inexactSites {
				addGap(&gaps, key, p, site, site.Bound)
			}
		}
		if len(d.tainted) > 0 {
			why := lost.Join(p.accuracy.ofEvents()).Why + ", and its updates depend on what other events leave behind"
			for _, key := range d.tainted {
				addGap(&gaps, key, nil, nil, bound.Bound{Kind: bound.About, Why: why})
			}
		}
	}
	return gaps
}

// addGap enters a bound for the keys that an update can have at a site, or with a nil site at any.
func addGap(gaps *agg.Gaps, key flow.Key, p *probe, site *resolver.Site, b bound.Bound) {
	for i, term := range key.Is {
		value, known := scalar.Key(term.Constant)
		if !known {
			value, known = stackKey(term.Constant)
		}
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
