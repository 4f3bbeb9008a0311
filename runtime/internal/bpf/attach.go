package bpf

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"sync"
	"sync/atomic"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/bpf/compile"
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
}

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
			pr.live += len(in.points)
			for i, p := range in.points {
				row := &rows.items[in.row+i]
				row.Point, row.Site, row.Probe = uint32(p.ID), uint32(p.Site), uint32(p.Probe)
				atomic.StoreUint32(&row.Enabled, 1)
				t.points[p.ID] = attached{pr, row, p.Role}
			}
		}
	}
	return nil
}

// place puts a probe on each instruction. With an error, it returns those that it placed before.
func (t *tracer) place(all []*instruction, rows *shared[compile.Row]) ([]*probe, error) {
	var inKernel, inFiles []*instruction
	for _, in := range all {
		if in.kernel() != nil {
			inKernel = append(inKernel, in)
		} else {
			inFiles = append(inFiles, in)
		}
	}
	probes, err := t.placeInFiles(inFiles, rows.array)
	if err != nil {
		return probes, err
	}
	hooked, err := t.hook(inKernel, rows)
	return append(probes, hooked...), err
}

func (t *tracer) placeInFiles(all []*instruction, rows *ebpf.Map) (probes []*probe, err error) {
	if t.sparer != nil {
		if probes, all, err = t.spare(all, rows); err != nil {
			return probes, err
		}
	}
	for _, group := range byCode(all) {
		program, err := t.program(group, rows, t.kernel.multi)
		if err != nil {
			return probes, err
		}
		linked, err := t.link(program, group, len(all))
		probes = append(probes, linked...)
		if err := errors.Join(err, program.Close()); err != nil {
			return probes, err
		}
	}
	return probes, nil
}

// program loads the code of some instructions, for a uprobe_multi link or else for a perf event.
func (t *tracer) program(group []*instruction, rows *ebpf.Map, multi bool) (*ebpf.Program, error) {
	in := group[0]
	env := compile.Env{
		Hook: in.hook(), Syscalls: in.syscalls, Tasks: t.kernel.tasks, Self: int32(os.Getpid()), MaySleep: t.kernel.sleepable,
		Ring: t.ring.buffer, Asleep: t.ring.asleep.array, Rows: rows, Map: t.sharedMap,
	}
	if t.scope != nil {
		env.Scope = t.scope.bits.array
	}
	if len(group) == 1 {
		env.Alone = &compile.Alone{Row: in.row, Cells: func(nth, tally, size int) (compile.Cells, bool) {
			return t.newCells(in.points[nth].ID, tally, size)
		}}
	}
	var err error
	if env.Control, err = t.controlFor(in.plans()); err != nil {
		return nil, err
	}
	insns, sleeps, err := compile.Program(env, in.cpu(), in.plans())
	if err != nil {
		return nil, fmt.Errorf("cannot probe %v: %w", in, err)
	}
	spec := ebpf.ProgramSpec{Name: "probescript", Type: ebpf.Kprobe, Instructions: insns}
	if env.Hook == compile.Tracepoint {
		spec.Type = ebpf.TracePoint
	}
	if sleeps {
		spec.Flags = unix.BPF_F_SLEEPABLE
	}
	if multi {
		spec.AttachType = ebpf.AttachTraceUprobeMulti
	}
	program, err := load(spec)
	if err != nil && sleeps && tryProgram(spec.Flags) != nil {
		t.kernel.sleepable = false
		t.explain("memory that is not paged in is unreadable: to fault it in needs Linux 6.0")
		return t.program(group, rows, multi)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot probe %v: the kernel refused its program; capture less there, or try another --backend (%w)", in, err)
	}
	return program, nil
}

func (t *tracer) Detach(ids []backend.PointID) error {
	t.hooks.countSkipped(0)
	var idle []*probe
	for _, id := range ids {
		if p, ok := t.points[id]; ok && atomic.SwapUint32(&p.row.Enabled, 0) == 1 {
			if p.probe.live--; p.probe.live == 0 {
				idle = append(idle, p.probe)
			}
		}
	}
	err := closeAll(idle)
	for _, pr := range idle {
		for _, in := range pr.instructions {
			for _, p := range in.points {
				if lost := t.points[p.ID].lost(); lost > 0 {
					t.lost[p.ID] = lost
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
