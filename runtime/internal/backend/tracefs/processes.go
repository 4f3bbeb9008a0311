package tracefs

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

// maxSlots bounds the slots of all processes. Past it they are all forgotten: calls that were unwound leave theirs set.
const maxSlots = 1 << 18

// processes is who is traced, and their slots, as of the record that is being handled.
type processes struct {
	everyone bool
	self     int32
	byPID    map[int32]*process
	// unsampled has those without samplers: they are new to Follow, an exec took theirs, or one of these forked them.
	// Each has the time at which it, or that ancestor, was found so.
	unsampled map[int32]uint64
	slots     int // how many are set
	sweepAt   uint64
}

type process struct {
	sites map[backend.PointID]plan.Slots
	// inKernel has the sites whose slots outlast an exec, as the kernel's calls do.
	inKernel map[backend.PointID]bool
	// forgotten counts, by site, the slots that were dropped while the process might still ask for them.
	forgotten map[backend.PointID]int
	shared    sharedSlots
	// goneAt is a time at which it was no more, or 0.
	goneAt uint64
	// alone says that it has started no task since its exec.
	alone bool
}

// traced returns the process of a hit, or nil if it is not traced. One outside the tracer's PID namespace never is.
func (ps *processes) traced(pid int32) *process {
	if pid == ps.self || pid == 0 {
		return nil
	}
	if ps.everyone {
		ps.follow(pid)
	}
	return ps.byPID[pid]
}

// heir returns the process of a sample from an inherited sampler, which is traced whether or not its fork was heard.
func (ps *processes) heir(pid int32, at uint64) *process {
	if p := ps.byPID[pid]; p != nil && p.goneAt != 0 && p.goneAt < at {
		ps.remove(pid)
	}
	ps.follow(pid)
	return ps.traced(pid)
}

// follow reports whether the process is new.
func (ps *processes) follow(pid int32) bool {
	if ps.byPID[pid] != nil {
		return false
	}
	ps.byPID[pid] = &process{
		sites: map[backend.PointID]plan.Slots{}, inKernel: map[backend.PointID]bool{}, forgotten: map[backend.PointID]int{},
	}
	return true
}

func (p *process) slotsOf(site backend.PointID, inKernel bool) plan.Slots {
	if p.sites[site] == nil {
		p.sites[site], p.inKernel[site] = plan.Slots{}, inKernel
	}
	return p.sites[site]
}

// forget drops the slots of a process, which may be nil. An exec spares those of the kernel's sites.
func (ps *processes) forget(p *process, exec bool) {
	if p == nil {
		return
	}
	for site, slots := range p.sites {
		if !exec || !p.inKernel[site] {
			ps.slots -= len(slots)
			delete(p.sites, site)
		}
	}
}

func (ps *processes) forgetAll() {
	if ps.slots == 0 {
		return
	}
	for _, p := range ps.byPID {
		for site, slots := range p.sites {
			p.forgotten[site] += len(slots)
		}
		ps.forget(p, false)
	}
}

// missed reports whether a hit that gave no event may have lacked a forgotten slot. Each slot answers for one hit.
func (p *process) missed(site backend.PointID) bool {
	if p.forgotten[site] == 0 {
		return false
	}
	p.forgotten[site]--
	return true
}

func (ps *processes) remove(pid int32) {
	ps.forget(ps.byPID[pid], false)
	delete(ps.byPID, pid)
	delete(ps.unsampled, pid)
}

// note takes in what a task did.
func (ps *processes) note(r *perf.Record) {
	switch p := ps.byPID[r.PID]; {
	case r.Kind == perf.Fork:
		ps.forked(r.PID, r.Parent)
	case r.Kind == perf.Exec && p != nil:
		ps.forget(p, true)
		p.alone = true
	case r.Kind == perf.Exit && p != nil && p.alone && !ps.everyone:
		ps.unsampled[r.PID] = perf.Now() // if it runs on, this came within the exec
	case r.Kind == perf.Lost:
		ps.dropReused(r.Time)
		ps.adoptChildren()
	}
	if r.Time >= ps.sweepAt {
		ps.sweep(r.Time)
		ps.sweepAt = r.Time + uint64(time.Second)
	}
}

// forked takes a new task, which is a thread if its process is the parent.
func (ps *processes) forked(pid, parent int32) {
	from := ps.byPID[parent]
	if from != nil {
		from.alone = false
	}
	if pid == parent {
		return
	}
	ps.remove(pid) // an earlier process with that number
	if !ps.everyone && from != nil && pid != 0 {
		if ps.follow(pid); ps.unsampled[parent] != 0 {
			ps.unsampled[pid] = ps.unsampled[parent]
		}
	}
}

// sweep drops the processes that were gone before the time of a record, and notes those that are gone now. An Exit
// record cannot tell that: it is about one thread, and the main thread need not be the last.
func (ps *processes) sweep(reached uint64) {
	for pid, p := range ps.byPID {
		if p.goneAt != 0 && p.goneAt < reached {
			ps.remove(pid)
		} else if p.goneAt == 0 && pid != 0 && errors.Is(unix.Kill(int(pid), 0), unix.ESRCH) {
			p.goneAt = perf.Now()
		}
	}
}

// dropReused forgets the processes whose pids have had new bearers since a time.
func (ps *processes) dropReused(since uint64) {
	for pid := range ps.byPID {
		if procfs.IsYounger(int(pid), time.Duration(perf.Now()-since)) {
			ps.remove(pid)
		}
	}
}

// adoptChildren follows the live descendants of traced processes, after Fork records were lost.
func (ps *processes) adoptChildren() {
	children := map[int][]int{}
	for child, parent := range procfs.Parents() {
		children[parent] = append(children[parent], child)
	}
	for todo := ps.pids(); len(todo) > 0; todo = todo[1:] {
		for _, child := range children[todo[0]] {
			if ps.follow(int32(child)) {
				todo = append(todo, child)
			}
		}
	}
}

func (ps *processes) pids() []int { return asInts(ps.byPID) }

func asInts[V any](byPID map[int32]V) []int {
	pids := make([]int, 0, len(byPID))
	for pid := range byPID {
		pids = append(pids, int(pid))
	}
	return pids
}
