package agg

import (
	"fmt"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/value"
)

// Gaps is how the updates that an aggregation got may differ from those that it should have got. AtLeast says that some
// may be missing, and About that some may be wrong too. The zero value says that they do not differ.
type Gaps struct {
	// Lost counts the events that were lost, of the probes on which the aggregation depends.
	Lost uint64
	// Causes are all the bounds that were entered, each once.
	Causes []bound.Bound
	// Signed says that the value of a missing update may be negative.
	Signed bool

	known  map[bound.Bound]bool
	all    bound.Bound
	byPart map[part]bound.Bound
}

// part is one value, as plan.AppendKey spells it, at one place in a key.
type part struct {
	at    int
	value string
}

func partOf(at int, value *value.Value) part { return part{at, string(plan.AppendKey(nil, value))} }

// Add enters a bound that holds for every key.
func (g *Gaps) Add(b bound.Bound) {
	g.note(b)
	g.all = g.all.Join(b)
}

// AddFor enters a bound that holds for the keys that have this value at this place.
func (g *Gaps) AddFor(at int, value value.Value, b bound.Bound) {
	if g.note(b); g.byPart == nil {
		g.byPart = map[part]bound.Bound{}
	}
	p := partOf(at, &value)
	g.byPart[p] = g.byPart[p].Join(b)
}

func (g *Gaps) note(b bound.Bound) {
	if g.known == nil {
		g.known = map[bound.Bound]bool{}
	}
	if b.Kind != bound.Exact && !g.known[b] {
		g.known[b], g.Causes = true, append(g.Causes, b)
	}
}

// Any returns the weakest of the bounds.
func (g *Gaps) Any() (weakest bound.Bound) {
	for _, b := range g.Causes {
		weakest = weakest.Join(b)
	}
	return weakest
}

func (g *Gaps) of(keys []value.Value) bound.Bound {
	b := g.all
	for at := 0; at < len(keys) && g.byPart != nil; at++ {
		b = b.Join(g.byPart[partOf(at, &keys[at])])
	}
	return b
}

// SetGaps replaces the Gaps. They must not be changed afterwards.
func (m *Map) SetGaps(g Gaps) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gaps = g
}

// Bounds say how each kind of figure may be off.
type Bounds struct {
	// Count holds for a count, a histogram's buckets and the greatest value, which further updates can only raise.
	Count bound.Kind
	// Sum is Count, unless values can be negative.
	Sum bound.Kind
	// Rest holds for the least value, the average and the percentiles.
	Rest bound.Kind
}

// boundsFor returns the Bounds of figures whose updates have this bound.
func (m *Map) boundsFor(updates bound.Kind) Bounds {
	switch {
	case updates == bound.Exact:
		return Bounds{}
	case m.negative || m.gaps.Signed:
		return Bounds{updates, bound.About, bound.About}
	}
	return Bounds{updates, updates, bound.About}
}

// WeightBound returns the bound of a Weight.
func (d *Description) WeightBound(b Bounds) bound.Kind {
	if d.Kind == plan.AggregateCount {
		return b.Count
	}
	return b.Sum
}

// RowBound returns the one bound that holds for all the figures of a row.
func (d *Description) RowBound(b Bounds) bound.Kind {
	if d.Kind >= plan.AggregateStats {
		return b.Rest
	}
	return d.WeightBound(b)
}

// Why returns the bound of a key's figures, whether or not it has a row. Without a key it is that of the whole.
func (m *Map) Why(keys []value.Value) bound.Bound {
	m.mu.Lock()
	defer m.mu.Unlock()
	b, missing := m.gaps.of(keys), uint64(0)
	switch e := m.find(keys); {
	case len(keys) == 0:
		b, missing = m.gaps.Any(), m.dropped()
	case e != nil:
		missing = e.earlier.count
	default:
		missing = m.evictions.of(m.key).count
	}
	if missing > 0 {
		why := fmt.Sprintf("up to %d of its updates were left out, for keys past max_keys = %d", missing, m.MaxKeys)
		if b.Kind != bound.Exact {
			why = b.Why + "; " + why
		}
		b = bound.Bound{Kind: max(b.Kind, bound.AtLeast), Why: why}
	}
	b.Kind = m.RowBound(m.boundsFor(b.Kind))
	return b
}

// bounds returns those of an entry's figures.
func (m *Map) bounds(e *entry) Bounds {
	updates := m.gaps.of(e.Keys).Kind
	if e.earlier.count > 0 {
		updates = max(updates, bound.AtLeast)
	}
	return m.boundsFor(updates)
}
