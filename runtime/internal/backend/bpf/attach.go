package bpf

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/runtime/internal/cleanup"
)

// batch is what one Attach added.
type batch struct {
	rows *shared[compile.Row]
	// live counts its probes.
	live int
}

// probe is some instructions that are removed together, once all their points are detached.
type probe struct {
	io.Closer
	instructions []*instruction
	batch        *batch
	// live counts its enabled points.
	live int
}

// attached is a point whose probe is in place. It may be disabled.
type attached struct {
	probe *probe
	row   *compile.Row
	role  plan.Role
	// shares says that it updates a slot which other sites read.
	shares bool
}

func isShared(u plan.Update) bool   { return u.Slot.IsShared() }
func setsShared(u plan.Update) bool { return isShared(u) && u.Value != nil }

func (a attached) lost() uint64 {
	failed := atomic.LoadUint64(&a.row.Failed)
	if a.role == plan.Begins {
		return failed
	}
	return failed + atomic.LoadUint64(&a.row.Unsent)
}

func (t *tracer) Attach(points []backend.Point) error {
	if len(points) == 0 {
		return nil
	}
	all, err := byInstruction(points)
	if err != nil {
		return err
	}
	rows, err := newShared[compile.Row]("ps_points", 1<<bits.Len(uint(len(points)-1)))
	if err != nil {
		return fmt.Errorf("making a table of %d points: %w", len(points), err)
	}
	probes, err := t.place(all, rows)
	if err != nil {
		return errors.Join(err, closeAll(probes), rows.close())
	}
	if len(probes) == 0 {
		return rows.close()
	}
	// No plan runs before this, so an Attach that fails makes no record.
	b := &batch{rows: rows, live: len(probes)}
	for _, pr := range probes {
		pr.batch = b
		for _, in := range pr.instructions {
			pr.live += len(in.Points)
			for i, p := range in.Points {
				row := &rows.items[in.row+i]
				row.Point, row.Site, row.Probe = uint32(p.ID), uint32(p.Site), uint32(p.Probe)
				t.points[p.ID] = attached{pr, row, p.Role, slices.ContainsFunc(p.Plan.Updates, isShared)}
			}
		}
	}
	// A shared slot must not be set before the point that is to clear it runs.
	for _, setting := range []bool{false, true} {
		for _, p := range points {
			if placed, ok := t.points[p.ID]; ok && slices.ContainsFunc(p.Plan.Updates, setsShared) == setting {
				atomic.StoreUint32(&placed.row.Enabled, 1)
			}
		}
	}
	return nil
}

// place puts a probe on each instruction. With an error, it returns those that it placed before.
func (t *tracer) place(all []*instruction, rows *shared[compile.Row]) ([]*probe, error) {
	var inKernel, inFiles []*instruction
	for _, in := range all {
		if in.hook() == compile.Uprobe {
			inFiles = append(inFiles, in)
		} else {
			inKernel = append(inKernel, in)
		}
	}
	probes, err := t.placeInFiles(inFiles, rows)
	if err != nil {
		return probes, err
	}
	hooked, err := t.hook(inKernel, rows)
	return append(probes, hooked...), err
}

func (t *tracer) placeInFiles(all []*instruction, rows *shared[compile.Row]) (probes []*probe, err error) {
	for todo := bundles(all); len(todo) > 0; {
		b := todo[0]
		placed, err := t.placeBundle(b, rows, len(all))
		if todo, probes = todo[1:], append(probes, placed...); errors.Is(err, errProgramRefused) && len(b) > 1 {
			todo = append(todo, b[:len(b)/2], b[len(b)/2:])
		} else if err != nil {
			return probes, err
		}
	}
	return probes, nil
}

// placeBundle confines a bundle's uprobes if it can. Total counts the instructions of the whole Attach. With an error, it
// returns the probes that it placed before.
func (t *tracer) placeBundle(b bundle, rows *shared[compile.Row], total int) ([]*probe, error) {
	confiner, cause := t.confine()
	if confiner != nil {
		program, err := t.program(b, rows, sharedEvent)
		if err != nil {
			return nil, err
		}
		defer program.Close()
		var p *confined
		if p, cause = confiner.place(program, b); cause == nil {
			return []*probe{{Closer: p, instructions: b.instructions()}}, nil
		}
	}
	if err := cleanup.AwaitOverwritten(b.first().code().File.Path); err != nil {
		return nil, err
	}
	on := perfEvent
	if t.kernel.multi {
		on = multiLink
	}
	program, err := t.program(b, rows, on)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	if confiner != nil { // one of the instructions may be at fault
		if err := t.try(program, b.instructions()); err != nil {
			return nil, t.blame(program, b.instructions(), err)
		}
	}
	if cause != nil && b.mustBeConfined() {
		return nil, fmt.Errorf("cannot keep the probe at %v out of other processes, which it could harm: %w", b.first(), cause)
	}
	if cause != nil && !t.trapping[b.first().Inode] {
		t.trapping[b.first().Inode] = true
		t.explain(othersTrap(b.first(), cause))
	}
	return t.link(program, b.instructions(), total)
}

func (t *tracer) Detach(ids []backend.PointID) error {
	t.hooks.countSkipped(0)
	var idle []*probe
	for _, sharing := range []bool{false, true} { // a shared slot is kept up for as long as it is read
		for _, id := range ids {
			if p, ok := t.points[id]; ok && p.shares == sharing && atomic.SwapUint32(&p.row.Enabled, 0) == 1 {
				if p.probe.live--; p.probe.live == 0 {
					idle = append(idle, p.probe)
				}
			}
		}
	}
	for _, pr := range idle {
		if c, ok := pr.Closer.(*confined); ok {
			c.lift()
		}
	}
	err := closeAll(idle)
	for _, pr := range idle {
		for _, in := range pr.instructions {
			for _, p := range in.Points {
				if lost := t.points[p.ID].lost(); lost > 0 {
					t.lost[p.ID] = lost
				}
				if counted := t.Counted(p.ID); counted > 0 {
					t.counted[p.ID] = counted
				}
				delete(t.points, p.ID)
			}
		}
		if pr.batch.live--; pr.batch.live == 0 {
			err = errors.Join(err, pr.batch.rows.close())
		}
	}
	return err
}

// closeAll closes many at a time, since each waits for a grace period that they can share.
func closeAll[T io.Closer](all []T) error {
	const threads = 256
	errs := make([]error, len(all))
	var closers sync.WaitGroup
	for first := range min(threads, len(all)) {
		closers.Go(func() {
			for i := first; i < len(all); i += threads {
				errs[i] = all[i].Close()
			}
		})
	}
	closers.Wait()
	return errors.Join(errs...)
}
