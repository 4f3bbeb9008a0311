package runtime

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"probescript/internal/arch"
	"probescript/internal/bound"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/hitcost"
	"probescript/runtime/internal/queue"
)

const (
	// judgeEvery is the least time over which a probe's cost is judged.
	judgeEvery = time.Second
	// tolerated is the part of a CPU that a probe may cost the program without a warning.
	tolerated = 0.1
	// harmlessRate is the passes a second that are tolerated on any machine, so that no cost need be measured.
	harmlessRate = 500
)

// meter judges what the probes cost.
type meter struct {
	notes   *notes
	table   *table
	queue   *queue.Queue
	scope   *scope
	backend *lockedBackend

	// at is when it last did so, or when the first probe was placed.
	at uint64
	// measure finds the costs on this machine. It is called on the measurer when they first matter, and is nil after that.
	measure  func(*backend.Driver) (hitcost.Costs, error)
	measurer sync.WaitGroup
	costs    atomic.Pointer[hitcost.Costs]

	// limit is the share of a CPU past which shed is called, or 0. alarm then has the costs judged though no event comes.
	limit float64
	shed  func(p *Probe, why string)
	alarm *time.Timer
}

// usage is a probe's hits, and the passes of each kind that they took.
type usage struct {
	hits   float64
	passes [hitcost.Kinds]float64
}

func (u *usage) add(other usage, times float64) {
	u.hits += times * other.hits
	for kind, passes := range other.passes {
		u.passes[kind] += times * passes
	}
}

func (u usage) cost(costs *hitcost.Costs) (nanoseconds float64) {
	for kind, passes := range u.passes {
		nanoseconds += passes * costs[kind]
	}
	return nanoseconds
}

// judge warns of the probes that have cost too much since it last did so, if that is long enough ago, or enforces the limit.
func (m *meter) judge() {
	now, costs := perf.Now(), m.costs.Load()
	span := time.Duration(now - m.at)
	least := judgeEvery
	if m.limit > 0 {
		least = limitEvery
		m.alarm.Reset(limitEvery)
	}
	if !m.backend.isOpen() || m.notes.onWarn == nil && m.limit == 0 || span < least || costs == nil && m.measure == nil {
		return
	}
	shares := map[*Probe]float64{}
	for _, p := range m.table.probes {
		if p.costly {
			continue
		}
		total := m.usageOf(p)
		fresh := total
		fresh.add(p.metered, -1)
		if costs == nil && (fresh.hits > harmlessRate*span.Seconds() || m.limit > 0 && fresh.hits > 0) {
			m.startMeasuring() // and the same span is judged then
			return
		}
		if p.metered = total; costs == nil {
			continue
		}
		cost := fresh.cost(costs)
		if m.limit > 0 {
			shares[p] = cost / float64(span)
		} else if cost > tolerated*float64(span) {
			p.costly = true
			m.notes.warn(fmt.Sprintf("the probe on %s costs the program about %.0f%% of a CPU, at %.0f hits a second of about %.3g µs each; %s",
				p.Name, 100*cost/float64(span), fresh.hits/span.Seconds(), cost/fresh.hits/1000, m.remedy(p)))
		}
	}
	m.at = now
	m.enforce(shares)
}

func (m *meter) startMeasuring() {
	measure, driver, limited := m.measure, m.backend.driver, m.limit > 0
	m.measure = nil
	m.measurer.Go(func() {
		costs, err := measure(driver)
		if err != nil && limited {
			m.notes.warn("the cost of a hit cannot be measured, so the overhead is judged by a rough figure: " + err.Error())
			costs = hitcost.Costs{}
			for kind := range hitcost.Byte {
				costs[kind] = float64(driver.Hit)
			}
		} else if err != nil {
			m.notes.explain("the cost of a hit is not known, so there will be no warning of a costly probe: " + err.Error())
			return
		}
		m.costs.Store(&costs)
		m.notes.wake()
	})
}

// usageOf returns all of a probe's so far. Its hits are counted as they arrive, since a slow handler takes them much later.
func (m *meter) usageOf(p *Probe) (total usage) {
	// Tallies are not kept by point, so they count at the mean of the first few.
	const sample = 16
	var tallied usage
	for _, pt := range p.placed {
		if pt.tallies != nil && tallied.hits < sample {
			tallied.add(m.usageAt(pt), 1)
		}
		if pt.Doubt.Kind == bound.Exact && slices.ContainsFunc(pt.Plan.Updates, func(u plan.Update) bool { return u.Slot == plan.SlotCounter }) {
			total.add(m.usageAt(pt), float64(m.backend.counted(pt.ID)))
		}
		offered, bytes := m.queue.Offered(pt.ID)
		if total.passes[hitcost.Byte] += float64(bytes); pt.Role != plan.Begins && offered > 0 {
			total.add(m.usageAt(pt), float64(offered+m.backend.lost(pt.ID)))
		}
	}
	total.add(tallied, float64(p.taken-p.events+p.filtered)/max(tallied.hits, 1))
	return total
}

// usageAt is that of one event at a point, which for a return includes its entry.
func (m *meter) usageAt(pt *point) usage {
	u := usage{hits: 1}
	u.passes[passAt(pt)]++
	if entry := m.entryOf(pt); entry != nil {
		u.passes[passAt(entry)]++
	}
	return u
}

// entryOf returns the point that saves the time of the calls which a point sees return, or nil.
func (m *meter) entryOf(exit *point) *point {
	if !exit.site.Returns {
		return nil
	}
	for _, pt := range m.table.points[exit.Site:] {
		if pt == nil || pt.Site != exit.Site {
			break
		}
		if slices.ContainsFunc(pt.Plan.Updates, func(u plan.Update) bool { return u.Value == plan.Expr(plan.Now{}) }) {
			return pt
		}
	}
	return nil
}

func passAt(pt *point) hitcost.Kind {
	switch {
	case pt.Source.InKernel():
		return hitcost.InKernel
	case pt.AtReturn:
		return hitcost.Return
	case pt.Address != pt.Own || pt.UserCode() != nil && pt.UserCode().Emulated:
		return hitcost.Emulated
	}
	return hitcost.Stepped
}

// remedy says what would make a probe cheaper. A test in the handler would not: the trap is what costs.
func (m *meter) remedy(p *Probe) string {
	const rarer = "probe a place that is reached less often, or trace for a short time with -d"
	cheaper := drivers.Where(func(d *backend.Driver) bool {
		return 10*d.Hit <= m.backend.driver.Hit && (d.Misses(arch.ARM) == "" || !p.inARM(m.scope.programs))
	})
	switch {
	case len(cheaper) > 0:
		return fmt.Sprintf("the %s back end, which needs %s, costs a tenth of that or less; or %s", cheaper[0].Name, cheaper[0].Needs, rarer)
	case p.copiesStacks():
		return "leave out $stack, " + rarer
	case len(p.Sites) > 1:
		return "name fewer sites, " + rarer
	case len(p.Sites) == 1 && p.Sites[0].Returns:
		return "the entry alone costs less than a return; or " + rarer
	}
	return rarer
}
