// Package bpf is the back end that runs plans in the kernel.
//
// Package compile makes the programs. This one finds what the kernel can do (kernel.go), keeps the set of traced
// processes (scope.go), groups points by instruction and instructions by their code (group.go), links the programs to
// uprobes (attach.go, link.go; spare.go for libraries that others use) or to kprobes and tracepoints (inkernel.go,
// syscalls.go), and reads the ring that they write (ring.go). layout.go and skim.go find the offsets in the
// kernel's structs that programs need, tallies.go empties the maps in which handlers count, and sweep.go drops the
// slots of processes that have ended.
//
// Every breakpoint and program is held by a descriptor, so none outlives the process. If that is killed, package janitor
// removes the idle tracefs definitions of spared probes and kprobes.
package bpf

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/bpf/compile"
	"probescript/runtime/internal/janitor"
	"probescript/tracefs"
)

type tracer struct {
	explain func(string)
	refused func(backend.PointID, error)
	kernel  kernel
	ring    *ring
	// scope and sparer are nil when everyone is traced.
	scope  *scope
	sparer *sparer
	hooks  hooks
	// dismiss ends the janitor, and is nil while there is none.
	dismiss func()
	// maps are those that programs have asked for.
	maps map[compile.MapSpec]*ebpf.Map
	// stopSweeping has an entry for each map of slots.
	stopSweeping []func()
	// control is set once a plan has a handler.
	control *shared[compile.Control]
	cells   []cells

	points map[backend.PointID]attached
	// lost has the final counts of the points whose probes are gone.
	lost map[backend.PointID]uint64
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
		explain: config.Explain,
		refused: config.Refused,
		kernel:  k,
		hooks:   hooks{warn: config.Warn},
		maps:    map[compile.MapSpec]*ebpf.Map{},
		points:  map[backend.PointID]attached{},
		lost:    map[backend.PointID]uint64{},
	}
	var err error
	if t.ring, err = newRing(config); err != nil {
		return nil, fmt.Errorf("making the BPF ring buffer: %w", err)
	}
	if !config.Everyone {
		if t.scope, err = newScope(k.tasks); err != nil {
			return nil, errors.Join(fmt.Errorf("watching for new processes: %w", err), t.Close())
		}
		t.sparer = &sparer{scope: t.scope, openGroup: t.openGroup, explain: config.Explain, live: map[*spared]bool{}}
	}
	return t, nil
}

func (t *tracer) Follow(pid int) error {
	if t.scope == nil || pid == os.Getpid() {
		return nil
	}
	// One that is in the scope already has its holds, or has inherited them.
	if added, err := t.scope.add(pid); !added {
		return err
	}
	return t.sparer.follow(pid)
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
		err = errors.Join(err, t.sparer.close(), t.scope.close())
	}
	if t.dismiss != nil {
		t.dismiss()
	}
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
	if err != nil || t.dismiss != nil {
		return group, err
	}
	if t.dismiss, err = janitor.Hire(); err != nil {
		t.explain("a SIGKILL would leave definitions in tracefs until the next trace: " + err.Error())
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
	if t.maps[spec] = m; spec == compile.Slots || spec == compile.KernelSlots {
		t.stopSweeping = append(t.stopSweeping, sweepEvery(sweepInterval, m))
	}
	return m, nil
}
