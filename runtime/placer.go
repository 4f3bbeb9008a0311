package runtime

import (
	"errors"
	"fmt"
	"slices"

	"probescript/internal/perf"
	"probescript/runtime/internal/placement"
)

// placer gives the points of probes to the back end, and takes them out again.
type placer struct {
	kernel     placement.Kernel
	notes      *notes
	table      *table
	scope      *scope
	mappings   *mappings
	backend    *lockedBackend
	opener     *opener
	offloader  *offloader
	collector  *collector
	overwrites *overwrites
	// placed is told of each batch of probes, with the time at which they began to be attached.
	placed func(probes []*Probe, began uint64)

	// started says that some probes have been placed.
	started bool
	// following says that the back end confines its probes, and has been given the traced processes.
	following bool
}

func (pl *placer) policy() *placement.Policy {
	return &placement.Policy{
		Driver: pl.backend.driver, Drivers: drivers, Kernel: pl.kernel,
		Scoped: pl.scope.limited, Confines: pl.backend.confines, Traced: pl.scope.pids, RunsOnly: pl.scope.commands.runsOnly,
		Explain: pl.notes.explain, Warn: pl.notes.warn,
	}
}

// place puts probes into the kernel in one batch, all or none.
func (pl *placer) place(probes []*Probe) error {
	if len(probes) == 0 {
		return nil
	}
	defer pl.notes.tell()
	if err := pl.prepare(probes); err != nil {
		return err
	}
	followed := map[int]bool{}
	if pl.following { // the back end has kept up by itself, and would spend descriptors on each again
		for _, pid := range pl.scope.pids() {
			followed[pid] = true
		}
	}
	if err := pl.scope.follow(followed); err != nil {
		return err
	}
	began := perf.Now()
	if !pl.started {
		pl.offloader.began = began
	}
	points, err := pl.attachOrRecall(probes)
	if err != nil {
		return pl.blame(probes, err)
	}
	stale := pl.overwrites.enter(points)
	for _, pt := range points {
		pt.probe.placed = append(pt.probe.placed, pt)
	}
	if err := errors.Join(pl.scope.follow(followed), pl.raiseSemaphores(points)); err != nil {
		return errors.Join(err, pl.remove(probes))
	}
	for _, pt := range points {
		pl.table.points[pt.ID] = pt
	}
	for _, id := range stale {
		pl.table.points[id] = nil
	}
	pl.following = pl.scope.limited && pl.backend.confines()
	if text := pl.backend.text; text != nil {
		text.Survey()
	}
	pl.started = true
	pl.placed(probes, began)
	return nil
}

// prepare refuses the probes, or readies the back end, the tracker and the live probes for them.
func (pl *placer) prepare(probes []*Probe) error {
	if err := pl.opener.ensure(probes); err != nil {
		return err
	}
	if err := pl.checkMovedCode(probes); err != nil {
		return err
	}
	// Pending probes wait for mappings, and stacks and symbols lead through them.
	if slices.ContainsFunc(probes, func(p *Probe) bool { return p.isPending() || p.needsMappings() }) {
		if err := pl.scope.trackAll(); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(probes, (*Probe).needsMappings) {
		pl.backend.watchMoves()
	}
	return pl.giveUpReturnProbes(probes)
}

// giveUpReturnProbes places anew the live probes that took the kernel's return probe, if that is no longer safe. Fresh are the
// probes that are about to be placed.
func (pl *placer) giveUpReturnProbes(fresh []*Probe) error {
	policy, stacks := pl.policy(), slices.ContainsFunc(fresh, (*Probe).copiesStacks)
	for _, p := range pl.table.probes {
		if !slices.ContainsFunc(p.placed, func(pt *point) bool { return policy.MustGiveUp(&pt.Point, pt.site, stacks) }) {
			continue
		}
		if !pl.scope.tracker.Empty() {
			p.mayMiss(p.Name + " had to give up the kernel's return probe, and missed the calls that were then in progress")
		}
		for i := range p.Sites {
			if site := planOf(&p.Sites[i]); site.ReturnProbe != nil && !site.ReturnProbe.Fuller {
				site.ReturnProbe = nil
			}
		}
		if err := errors.Join(pl.remove([]*Probe{p}), pl.place([]*Probe{p})); err != nil {
			return err
		}
	}
	return nil
}

// lateSemaphore is the bound of a marker whose semaphore the tracer raises itself.
var lateSemaphore = atLeast("a process ran before the marker's semaphore was raised in it, which the kernel cannot do in a file that lld laid out")

// raiseSemaphores raises those that the back end leaves alone.
func (pl *placer) raiseSemaphores(points []*point) error {
	for _, pt := range points {
		if code := pt.UserCode(); code == nil || !code.Semaphore.Ambiguous || pl.backend.driver.AllSemaphores {
			continue
		}
		if err := pl.scope.trackAll(); err != nil {
			return err
		}
		lower, err := pl.scope.semaphores.Raise(*pt.planned(), func() { pl.table.reportBound(pt.ID, lateSemaphore) })
		if err != nil {
			return &ProbeError{pt.probe, fmt.Errorf("cannot raise the marker's semaphore: %w", err)}
		}
		pt.lower = lower
	}
	return nil
}

// remove takes probes out of the kernel. Their hits stay in the queue.
func (pl *placer) remove(probes []*Probe) error {
	var points []*point
	for _, p := range probes {
		points = append(points, p.placed...)
	}
	err := pl.unplace(points)
	for _, p := range probes {
		p.placed = nil
	}
	return err
}

// unplace takes points out of the kernel, and closes their account of losses.
func (pl *placer) unplace(points []*point) (err error) {
	if len(points) == 0 {
		return nil
	}
	for _, pt := range points {
		if pt.lower != nil {
			err = errors.Join(err, pt.lower())
		}
	}
	err = errors.Join(err, pl.backend.detach(ids(points)), pl.collector.gather())
	for _, pt := range points {
		pt.probe.lost += pl.collector.lostAt(pt)
		pt.probe.closeCount(pt)
	}
	return err
}

// closeBackend takes all the probes out of the kernel, and keeps what they captured.
func (pl *placer) closeBackend() error {
	if !pl.backend.isOpen() {
		return nil
	}
	err := pl.remove(pl.table.probes)
	pl.offloader.recallStore()
	err = errors.Join(err, pl.backend.close())
	pl.following = false
	pl.mappings.takeChanges()
	return err
}
