package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
)

// point is a point that was given to the back end, with what its events need.
type point struct {
	backend.Point
	probe *Probe
	site  *resolver.Site
	names []string
	// origin is nil in the kernel.
	origin *origin
	// lower, if it is set, lowers the semaphore that the trace has raised for it.
	lower func() error
	// own is its Address before it was moved.
	own addr.Link
	// tallies are those of its plan's handler.
	tallies []*plan.Tally
}

// place puts probes into the kernel in one batch, all or none.
func (t *Trace) place(probes []*Probe) error {
	if len(probes) == 0 {
		return nil
	}
	defer t.tell()
	if err := t.checkCPUs(probes); err != nil {
		return err
	}
	if err := t.checkPtrace(probes); err != nil {
		return err
	}
	if err := t.openBackend(probes); err != nil {
		return err
	}
	if err := t.checkMovedCode(probes); err != nil {
		return err
	}
	if err := t.awaitFiles(probes); err != nil {
		return err
	}
	if err := t.leaveTrampolines(probes); err != nil {
		return err
	}
	followed := map[int]bool{}
	if t.following { // the back end has kept up by itself, and would spend descriptors on each again
		for _, pid := range t.tracedPIDs() {
			followed[pid] = true
		}
	}
	if err := t.follow(followed); err != nil {
		return err
	}
	began := perf.Now()
	points, err := t.attachOrRecall(probes)
	if err != nil {
		return t.blame(probes, err)
	}
	stale := t.overwrites.enter(points)
	t.takeOut(slices.Clone(stale))
	for _, pt := range points {
		pt.probe.placed = append(pt.probe.placed, pt)
	}
	if err := errors.Join(t.follow(followed), t.raise(points)); err != nil {
		return errors.Join(err, t.remove(probes))
	}
	for _, pt := range points {
		t.points[pt.ID] = pt
	}
	for _, id := range stale {
		t.points[id] = nil
	}
	t.stacks.wanted = t.stacks.wanted || slices.ContainsFunc(probes, (*Probe).copiesStacks)
	t.following = t.scoped && t.confines()
	if text := t.lock.text; text != nil {
		text.Survey()
	}
	if t.began == 0 {
		t.began, t.latest = began, began
		if t.tell(); t.config.OnLive != nil {
			t.config.OnLive()
		}
	}
	return nil
}

// attach numbers the points of the probes, and gives them to the back end. Until they are entered in t.points,
// their hits are dropped.
func (t *Trace) attach(probes []*Probe) ([]*point, error) {
	var points []*point
	next := backend.PointID(len(t.points))
	pointsOf := t.routes(probes)
	for _, p := range probes {
		owner := cmp.Or(p.owner, p)
		if owner.id == nil && len(p.Sites) > 0 {
			owner.id = new(next)
		}
		for i := range p.Sites {
			if p.origins[i].isVoid() {
				continue
			}
			site, first := &p.Sites[i], next
			for _, planned := range pointsOf(p, site) {
				pt := &point{Point: backend.Point{Point: planned, ID: next, Site: first, Probe: *owner.id}, probe: p, site: site, origin: p.origins[i], own: planned.Address}
				for _, field := range planned.Fields {
					pt.names = append(pt.names, field.Name)
				}
				if err := t.confineReturn(pt); err != nil {
					return nil, err
				}
				points, next = append(points, pt), next+1
			}
		}
	}
	if next > backend.MaxPoints {
		return nil, fmt.Errorf("one trace can place %d points in all, and this makes %d; probe fewer sites", backend.MaxPoints, next)
	}
	t.economize(points)
	if err := t.checkRivals(points); err != nil {
		return nil, err
	}
	t.points = append(t.points, make([]*point, len(points))...)
	batch := make([]backend.Point, len(points))
	for i, pt := range points {
		t.offload(pt)
		batch[i] = pt.Point
	}
	slices.SortStableFunc(batch, func(a, b backend.Point) int { return cmp.Compare(turn(a), turn(b)) })
	t.refused = nil
	batch = t.spareShadowStacks(t.spareRedZones(batch))
	if err := t.backend.Attach(batch); err != nil || t.refused == nil {
		return points, err
	}
	return t.dropRefused(probes, points, t.refused)
}

// turn puts the return probes of kernel functions first. Later kprobes fire first, so a probe at the same entry then
// sees the return address before it is replaced.
func turn(p backend.Point) int {
	if p.Source.InKernel() && p.AtReturn {
		return 0
	}
	return 1
}

// blame finds the probe that made a batch fail with err, by attaching them one after another for a moment.
func (t *Trace) blame(probes []*Probe, err error) error {
	if _, known := errors.AsType[*ProbeError](err); known {
		return err
	}
	if len(probes) == 1 {
		return &ProbeError{probes[0], err}
	}
	var tried []*point
	for _, p := range probes {
		points, failure := t.attach([]*Probe{p})
		if failure != nil {
			err = t.blame([]*Probe{p}, failure)
			break
		}
		tried = append(tried, points...)
	}
	if len(tried) == 0 {
		return err
	}
	return errors.Join(err, t.backend.Detach(ids(tried)))
}

// raise raises the semaphores that the back end leaves alone.
func (t *Trace) raise(points []*point) error {
	for _, pt := range points {
		if code := pt.UserCode(); code == nil || !code.Semaphore.Ambiguous || t.backendName == byPtrace {
			continue
		}
		if err := t.track(); err != nil {
			return err
		}
		if !t.scoped {
			t.tracker.FollowEveryone()
		}
		lower, err := t.semaphores.Raise(pt.Point.Point, func() { t.doubt(pt.ID, lateSemaphore) })
		if err != nil {
			return &ProbeError{pt.probe, fmt.Errorf("cannot raise the marker's semaphore: %w", err)}
		}
		pt.lower = lower
	}
	return nil
}

// remove takes probes out of the kernel. Their hits stay in the queue.
func (t *Trace) remove(probes []*Probe) error {
	var points []*point
	for _, p := range probes {
		points = append(points, p.placed...)
	}
	err := t.unplace(points)
	for _, p := range probes {
		p.placed = nil
	}
	return err
}

// unplace takes points out of the kernel, and closes their account of losses.
func (t *Trace) unplace(points []*point) (err error) {
	if len(points) == 0 {
		return nil
	}
	for _, pt := range points {
		if pt.lower != nil {
			err = errors.Join(err, pt.lower())
		}
	}
	err = errors.Join(err, t.backend.Detach(ids(points)), t.gather())
	for _, pt := range points {
		pt.probe.lost += t.lostAt(pt)
	}
	return err
}

func ids(points []*point) []backend.PointID {
	ids := make([]backend.PointID, len(points))
	for i, pt := range points {
		ids[i] = pt.ID
	}
	return ids
}
