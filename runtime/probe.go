package runtime

import (
	"errors"
	"slices"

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
	spare   *entry // one that was lent, and whose memory can serve again
	later   *later // nil if its sites are frozen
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

	// owner is set for the further sites of a probe, while they are being placed.
	owner *Probe
	// id is the backend.Point.Probe of its points, once it has had any.
	id       *backend.PointID
	recalled bool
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

// Attach makes a probe of the sites. Until the trace is live it only waits; afterwards it is placed at once.
func (t *Trace) Attach(name string, sites []resolver.Site) (*Probe, error) {
	return t.add(&Probe{Name: name, Sites: slices.Clone(sites), trace: t})
}

func (t *Trace) add(p *Probe) (*Probe, error) {
	if t.stopped {
		return nil, errStopped
	}
	if err := p.check(); err != nil {
		return nil, &ProbeError{p, err}
	}
	if p.inKernel() {
		p.later = nil // no file that a process maps is the kernel
	}
	var query *resolver.Query
	if p.later != nil {
		query = &p.later.query
	}
	t.syncOverwrites()
	p.origins = t.watch(p.Sites, query)
	if t.live {
		if err := t.place([]*Probe{p}); err != nil {
			return nil, err
		}
	}
	t.probes = append(t.probes, p)
	return p, nil
}

func (p *Probe) check() error {
	if len(p.Sites) == 0 && (p.later == nil || !p.later.pending) {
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

func (p *Probe) inKernel() bool {
	return slices.ContainsFunc(p.Sites, func(s resolver.Site) bool {
		return len(planOf(&s).Points) > 0 && planOf(&s).Points[0].Source.InKernel()
	})
}

func (p *Probe) copiesStacks() bool {
	if p.later != nil && slices.Contains(p.later.query.Exprs, "$stack") {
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

// Live places the waiting probes, all or none. It does nothing to a live trace. If a probe is the cause of the
// error, that is a [*ProbeError], the probe is detached, and the others wait on.
// Do not call it before Start: until there is a command, it traces every process. Use Config.OnLive.
func (t *Trace) Live() error {
	if t.stopped {
		return nil
	}
	t.syncOverwrites()
	t.renewOverwritten()
	waiting := slices.DeleteFunc(slices.Clone(t.probes), func(p *Probe) bool { return p.placed != nil })
	err := t.place(waiting)
	if failed, ok := errors.AsType[*ProbeError](err); ok {
		t.forget(failed.Probe)
	}
	if t.live = t.live || err == nil; t.live && t.scoped && t.backend == nil {
		t.tracker.RunUnfollowed()
	}
	t.boundUnrenewed()
	return err
}

// Detach removes the probe, and drops its events that have not been taken. To detach twice does no harm.
func (p *Probe) Detach() error {
	defer p.trace.forget(p)
	return p.trace.remove([]*Probe{p})
}

// forget drops a probe that is not in the kernel, and its hits.
func (t *Trace) forget(p *Probe) {
	t.applyDoubts()
	t.probes = slices.DeleteFunc(t.probes, func(other *Probe) bool { return other == p })
	for id, pt := range t.points {
		if pt != nil && pt.probe == p {
			t.points[id] = nil
		}
	}
}

// Stats is a probe's account. Hits is always the events taken, or handled in the kernel, plus Filtered and Lost.
type Stats struct {
	Hits, Lost uint64
	// Faults counts the reads of memory that failed, in the events taken.
	Faults uint64
	// Filtered counts the hits that the kernel dropped, since the handler would have done nothing.
	Filtered uint64
}

// Stats returns the account so far.
func (p *Probe) Stats() Stats {
	lost := p.lost + p.unjoined + p.lostInPlace()
	return Stats{Hits: p.taken + p.filtered + lost, Filtered: p.filtered, Lost: lost, Faults: p.faults}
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
		lost += p.trace.lostAt(pt)
	}
	return lost
}

func (t *Trace) lostAt(pt *point) uint64 {
	if pt.Role == plan.Begins { // what the queue loses is counted when its return comes
		return t.backend.Lost(pt.ID)
	}
	return t.backend.Lost(pt.ID) + t.queue.Lost(pt.ID)
}

// planOf returns the points behind a site.
func planOf(site *resolver.Site) *plan.Site { return private.Of(site) }
