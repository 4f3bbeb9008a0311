package runtime

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
)

// Probe is a set of sites whose events belong together.
type Probe struct {
	Name  string
	Sites []resolver.Site
	// Unseen is as in [resolver.Result]. The caller may add those of the first sites.
	Unseen []resolver.Site
	// Borrows may be set by a caller that keeps none of the probe's events. Each is then valid only until the next
	// event is taken, and needs no memory of its own.
	Borrows bool

	trace  *Trace
	placed []*point // none while it waits, and after it was removed
	// origins has one for each of Sites.
	origins []*origin
	spare   *entry     // one that was lent, and whose memory can serve again
	kept    *keptQuery // nil if its sites are frozen
	// lost is of the points that were removed, and unjoined counts the returns whose entries were lost.
	taken, filtered, lost, unjoined, faults uint64
	bound                                   resolver.Bound
	// losses is the count of lost records when it was last read, and a time after which it has not grown.
	losses struct{ count, read, grown uint64 }
	// events is the part of taken that was not handled in the kernel.
	events uint64
	// metered is its usage when its cost was last judged, and costly says that it has had its warning.
	metered usage
	costly  bool

	filter filtering

	// owner is set for the further sites of a probe, while they are being placed.
	owner *Probe
	// id is the backend.Point.Probe of its points, once it has had any.
	id       *backend.PointID
	recalled bool
	// hasStore says that its handler has shared the trace's plan.Store.
	hasStore bool
}

// ProbeError says which probe could not be placed.
type ProbeError struct {
	Probe *Probe
	Err   error
}

func (e *ProbeError) Error() string {
	return "cannot attach " + e.Probe.Name + ": " + e.Err.Error()
}

func (e *ProbeError) Unwrap() error { return e.Err }

func (p *Probe) check() error {
	if len(p.Sites) == 0 && !p.isPending() {
		return errors.New("it has no sites")
	}
	for _, site := range p.Sites {
		if len(planOf(&site).Points) == 0 {
			return errors.New("one of its sites did not come from a resolver")
		}
		for _, pt := range planOf(&site).Points {
			if err := pt.Plan.Check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// planOf returns the points behind a site.
func planOf(site *resolver.Site) *plan.Site { return private.Of(site) }

// sitesOf yields the sites of some probes.
func sitesOf(probes []*Probe) iter.Seq[*resolver.Site] {
	return func(yield func(*resolver.Site) bool) {
		for _, p := range probes {
			for i := range p.Sites {
				if !yield(&p.Sites[i]) {
					return
				}
			}
		}
	}
}

// firstPoints yields the point of each site that makes its events. The probe has passed check.
func (p *Probe) firstPoints() iter.Seq[*plan.Point] {
	return func(yield func(*plan.Point) bool) {
		for i := range p.Sites {
			if !yield(&planOf(&p.Sites[i]).Points[0]) {
				return
			}
		}
	}
}

// whole returns the probe, or the one that it is a part of.
func (p *Probe) whole() *Probe { return cmp.Or(p.owner, p) }

// isPending reports whether the probe may wait for its file.
func (p *Probe) isPending() bool { return p.kept != nil && p.kept.pending }

func (p *Probe) inKernel() bool {
	for pt := range p.firstPoints() {
		if pt.Source.InKernel() {
			return true
		}
	}
	return false
}

func (p *Probe) copiesStacks() bool {
	if p.kept != nil && slices.Contains(p.kept.query.Exprs, "$stack") {
		return true
	}
	for _, site := range p.Sites {
		for _, pt := range planOf(&site).Points {
			if pt.Plan.CopiesStack() {
				return true
			}
		}
	}
	return false
}

// needsMappings reports whether the probe has a stack or a symbol, which are decoded with the mappings of their process.
func (p *Probe) needsMappings() bool {
	if p.copiesStacks() || p.kept != nil && slices.ContainsFunc(p.kept.query.Exprs, func(e string) bool { return strings.HasSuffix(e, ":sym") }) {
		return true
	}
	return slices.ContainsFunc(p.Sites, func(site resolver.Site) bool {
		return slices.ContainsFunc(planOf(&site).Points, func(pt plan.Point) bool { return pt.Plan.NeedsMappings() })
	})
}

// Detach removes the probe, and drops its events that have not been taken. To detach twice does no harm.
func (p *Probe) Detach() error {
	defer p.trace.table.forget(p)
	if p.hasStore { // the hits that have changed it cannot be dropped
		p.trace.offloader.settleStore()
	}
	return errors.Join(p.trace.placer.remove([]*Probe{p}), p.dropFilter())
}

// Bound says how the number of the probe's events may be off for a cause that nothing could count, such as a library
// that ran before it was probed. It leaves out Stats.Lost, and the Bound of each site. It never gets tighter.
func (p *Probe) Bound() resolver.Bound {
	p.trace.table.applyBounds()
	p.trace.overwrites.voidOrigins()
	p.judgeFilter()
	return p.bound
}

// mayMiss notes that the probe, or the one that it is a part of, may lack events.
func (p *Probe) mayMiss(why string) { p.whole().bound = p.whole().bound.Join(atLeast(why)) }

// Stats is a probe's account. Hits is always the events taken, or handled in the kernel, plus Filtered and Lost.
type Stats struct {
	Hits, Lost uint64
	// Faults counts the reads of memory that failed, in the events taken.
	Faults uint64
	// Filtered counts the hits that its Filter left out, and those that the kernel dropped, since the handler would have done nothing.
	Filtered uint64
}

// Stats returns the account so far.
func (p *Probe) Stats() Stats {
	lost := p.lost + p.unjoined + p.lostInPlace()
	filtered := p.filtered + p.filteredAtHit()
	return Stats{Hits: p.taken + filtered + lost, Filtered: filtered, Lost: lost, Faults: p.faults}
}

// mayHaveLost reports whether a record may have been lost between two hits, given by their times.
func (p *Probe) mayHaveLost(from, to uint64) bool {
	if l := &p.losses; to >= l.read {
		l.read = perf.Now()
		if count := p.lost + p.lostInPlace(); count != l.count {
			l.count, l.grown = count, perf.Now()
		}
	}
	return p.losses.grown > from
}

// lostInPlace counts what the points that are placed have lost, in the kernel and in the queue.
func (p *Probe) lostInPlace() (lost uint64) {
	for _, pt := range p.placed {
		lost += p.trace.collector.lostAt(pt)
	}
	return lost
}
