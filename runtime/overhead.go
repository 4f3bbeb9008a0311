package runtime

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// limitEvery is judgeEvery for a trace whose overhead is limited.
const limitEvery = 200 * time.Millisecond

// LimitOverhead makes the trace detach its dearest probes whenever its hits cost the traced programs more than a share of one CPU,
// such as 0.05. Config.Warn is told of each, its waiting events can still be taken, and its Bound says that later ones are missing.
// The cost is judged as events are taken, so Ready receives several times a second.
func (t *Trace) LimitOverhead(share float64) {
	t.meter.limit, t.meter.shed = share, t.shed
	if t.meter.alarm == nil {
		t.meter.alarm = time.AfterFunc(limitEvery, t.notes.wake)
	}
}

// shed removes a probe for good, and keeps its events.
func (t *Trace) shed(p *Probe, why string) {
	t.table.applyBounds()
	p.mayMiss("it was detached to limit the overhead")
	t.notes.warn(why)
	if err := cmp.Or(t.placer.remove([]*Probe{p}), p.dropFilter()); err != nil {
		t.notes.warn(err.Error())
	}
	t.table.probes = slices.DeleteFunc(t.table.probes, func(other *Probe) bool { return other == p })
}

// enforce sheds probes until the rest are within the limit, given the share of a CPU that each has just cost. Those that are
// under some calls divide the cost of following them, which ends only with the last.
func (m *meter) enforce(shares map[*Probe]float64) {
	charge := func(p *Probe) float64 {
		share := shares[p]
		if under := p.filter.under; under != nil {
			for _, part := range under.probes {
				share += shares[part] / float64(len(under.users))
			}
		}
		return share
	}
	for {
		own := slices.DeleteFunc(slices.Collect(maps.Keys(shares)), func(p *Probe) bool { return p.kept != nil && p.kept.extents != nil })
		total := 0.0
		for _, p := range own {
			total += charge(p)
		}
		if total <= m.limit {
			return
		}
		dearest := slices.MaxFunc(own, func(a, b *Probe) int { return cmp.Or(cmp.Compare(charge(a), charge(b)), cmp.Compare(a.Name, b.Name)) })
		m.shed(dearest, fmt.Sprintf("the probe on %s is detached: it cost about %.3g%% of a CPU, and the trace %.3g%%, where the limit is %.3g%%",
			dearest.Name, 100*charge(dearest), 100*total, 100*m.limit))
		delete(shares, dearest)
	}
}
