// Package bpf is the back end that runs plans in the kernel.
//
// Package compile makes the programs. This one finds what the kernel can do (kernel.go), keeps the set of traced
// processes (scope.go), groups points by instruction and instructions by their code (group.go, bundle.go), loads the
// programs (program.go), links them to uprobes in the traced processes (attach.go, confine.go) or in all (link.go) or to
// kprobes and tracepoints (inkernel.go,
// syscalls.go), and reads the ring that they write (ring.go). layout.go and skim.go find the offsets in the
// kernel's structs that programs need, tallies.go empties the maps in which handlers count, unwind.go gives the kernel its
// unwind tables, and sweep.go drops the slots of processes that have ended.
//
// Every breakpoint and program is held by a descriptor, so none outlives the process by long. Package cleanup takes down
// the tracefs events, also if that is killed.
package bpf

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/runtime/internal/cleanup"
	"probescript/tracefs"
)

type tracer struct {
	explain func(string)
	refused func(backend.PointID, error)
	inexact func(backend.PointID, bound.Bound)
	kernel  kernel
	ring    *ring
	// scope is nil when everyone is traced.
	scope *scope
	// confiner is nil until it is asked for, and where unconfined says why there can be none.
	confiner   *confiner
	unconfined error
	// trapping has the files at whose probes other processes trap.
	trapping map[plan.Inode]bool
	hooks    hooks
	// cleanup is nil until there is a tracefs event.
	cleanup *cleanup.Helper
	// maps are those that programs have asked for.
	maps map[compile.MapSpec]*ebpf.Map
	// stopSweeping has an entry for each map of slots.
	stopSweeping []func()
	// threadWatchers keep the slots of threads, once a plan has one.
	threadWatchers []link.Link
	// control is set once a plan has a handler.
	control *shared[compile.Control]
	cells   []cells
	// likely are the files whose unwind tables are made before any is asked for.
	likely []string

	points map[backend.PointID]attached
	// lost and counted have the final counts of the points whose probes are gone.
	lost, counted map[backend.PointID]uint64
}

// Driver describes the back end.
var Driver = &backend.Driver{
	Name: "bpf", Facility: "bpf", Open: Open, Prepare: func() { _, _ = findKernel() }, // Open reports a failure
	Capabilities: backend.Capabilities{Attaches: attaches, Uprobes: true, Stops: true},
	Costs:        backend.Costs{Hit: time.Microsecond, Needs: "root"},
}

func attaches(source plan.Source) bool {
	_, ok := hookOf(source)
	return ok
}

// Open starts the back end. If this kernel or this user cannot have it, the error wraps backend.ErrUnavailable.
func Open(config backend.Config) (backend.Backend, error) {
	k, err := findKernel()
	if err != nil {
		return nil, fmt.Errorf("the bpf back end is %w: %w", backend.ErrUnavailable, err)
	}
	return open(config, k)
}

func open(config backend.Config, k kernel) (backend.Backend, error) {
	t := &tracer{
		explain:  config.Explain,
		refused:  config.Refused,
		inexact:  config.Inexact,
		kernel:   k,
		hooks:    hooks{warn: config.Warn},
		maps:     map[compile.MapSpec]*ebpf.Map{},
		trapping: map[plan.Inode]bool{},
		points:   map[backend.PointID]attached{},
		lost:     map[backend.PointID]uint64{},
		counted:  map[backend.PointID]uint64{},
	}
	var err error
	if t.ring, err = newRing(config); err != nil {
		return nil, fmt.Errorf("making the BPF ring buffer: %w", err)
	}
	if !config.Everyone {
		if t.scope, err = newScope(k.tasks); err != nil {
			return nil, errors.Join(fmt.Errorf("watching for new processes: %w", err), t.Close())
		}
	}
	return t, nil
}

func (t *tracer) Follow(pid int) error {
	if t.scope == nil || pid == os.Getpid() {
		return nil
	}
	// One that is in the scope already gets new holds, since an exec that raises its privileges takes those away.
	if err := t.scope.add(pid); err != nil || t.confiner == nil {
		return err
	}
	return t.confiner.follow(pid)
}

// Confines implements backend.Confiner.
func (t *tracer) Confines() bool {
	confiner, _ := t.confine()
	return confiner != nil
}

// confine returns the confiner, or why there is none. In a trace of everyone both are nil.
func (t *tracer) confine() (*confiner, error) {
	if t.scope != nil && t.confiner == nil && t.unconfined == nil {
		t.confiner, t.unconfined = t.newConfiner()
	}
	return t.confiner, t.unconfined
}

func (t *tracer) Sync() error {
	t.ring.sync()
	t.hooks.countSkipped(0)
	return nil
}

func (t *tracer) Lost(id backend.PointID) uint64 {
	if p, ok := t.points[id]; ok {
		t.hooks.countSkipped(100 * time.Millisecond)
		return p.lost()
	}
	return t.lost[id]
}

// Counted implements backend.Counter.
func (t *tracer) Counted(id backend.PointID) uint64 {
	if p, ok := t.points[id]; ok {
		return atomic.LoadUint64(&p.row.Counted)
	}
	return t.counted[id]
}

func (t *tracer) Close() error {
	if t.ring == nil {
		return nil
	}
	ids := make([]backend.PointID, 0, len(t.points))
	for id := range t.points {
		ids = append(ids, id)
	}
	err := errors.Join(t.Detach(ids), t.hooks.close(), t.ring.close())
	t.ring = nil
	if t.scope != nil {
		err = errors.Join(err, t.scope.close())
	}
	if t.confiner != nil {
		err = errors.Join(err, t.confiner.group.Close())
	}
	err = errors.Join(err, closeAll(t.threadWatchers), t.cleanup.Close())
	for _, stop := range t.stopSweeping {
		stop()
	}
	if t.control != nil {
		err = errors.Join(err, t.control.close())
	}
	for _, m := range t.maps {
		err = errors.Join(err, m.Close())
	}
	return err
}

// openGroup opens a group of tracefs events that will be removed even if this process is killed.
func (t *tracer) openGroup() (*tracefs.Group, error) {
	group, err := tracefs.Open()
	if err != nil || t.cleanup != nil {
		return group, err
	}
	if t.cleanup, err = cleanup.Start(); err != nil {
		t.explain("a SIGKILL would leave definitions in tracefs until the next trace: " + err.Error())
	} else if t.scope == nil {
		t.cleanup.AwaitIdle()
	}
	return group, nil
}

// maxPreallocated bounds a map that would grow on demand, on a kernel where none may. So many slots take 24 MiB.
const maxPreallocated = 1 << 18

// sharedMap implements compile.Env.Map.
func (t *tracer) sharedMap(spec compile.MapSpec) (*ebpf.Map, error) {
	if m, ok := t.maps[spec]; ok {
		return m, nil
	}
	entries, flags := spec.MaxEntries, spec.Flags
	if flags&unix.BPF_F_NO_PREALLOC != 0 && !t.kernel.allocator {
		entries, flags = min(entries, maxPreallocated), flags&^unix.BPF_F_NO_PREALLOC
	}
	m, err := ebpf.NewMap(&ebpf.MapSpec{
		Name: spec.Name, Type: spec.Type, KeySize: spec.KeySize, ValueSize: spec.ValueSize, MaxEntries: entries, Flags: flags,
	})
	if err != nil {
		return nil, err
	}
	if spec == compile.ThreadSlots {
		if err := t.followThreads(m); err != nil {
			return nil, errors.Join(err, m.Close())
		}
	}
	if t.maps[spec] = m; spec == compile.Slots || spec == compile.KernelSlots {
		t.stopSweeping = append(t.stopSweeping, sweepEvery(sweepInterval, m))
	}
	return m, nil
}
