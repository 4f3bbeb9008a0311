package tracer

import (
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// space is an address space, and what the tracer has changed in it.
type space struct {
	// mem can write to code. It is nil if it could not be opened.
	mem, maps *os.File
	// pid is the first process that had it.
	pid int
	// gone says that it could not because the thread had exited, or had called exec and so changed its id.
	gone    bool
	users   int
	regions regions
	// stale says that a file has been mapped since those were read.
	stale bool
	// movedTo are the regions, by their start, that have breakpoints in code which was moved out of its file.
	movedTo map[addr.Runtime]bool
	// protections are the mappings as they are now, or nil.
	protections regions
	// paging is the tracer's.
	paging *bool
	// unsafe says that some of its threads may not be traced yet.
	unsafe bool
	// lifts counts the reasons to keep all its breakpoints out, and whyLifted is the latest.
	lifts     int
	whyLifted string
	// checking are the files that are checking their own code.
	checking map[procfs.FileID]bool
	// rewritable says that the program may have overwritten some breakpoint with no system call.
	rewritable bool
	// halter, if set, is the thread for which the others are being parked. The deferred ones wait for the end of that.
	halter   *thread
	deferred []*thread

	// Both are by address. They stay while their file is mapped: a thread may have hit one just before its removal.
	breakpoints map[uint64]*breakpoint
	semaphores  map[uint64]*semaphore
	areas       []*area
	// vacated are the breakpoints whose code was unmapped, and may come back as a copy.
	vacated map[uint64]breakpoint
	// strays are the copied breakpoints that have been found, by address.
	strays map[uint64]*stray
	// gate is where a system call instruction was last found.
	gate uint64
}

// patch is a change to a mapped file.
type patch struct {
	file   procfs.FileID
	offset addr.Offset
	on     bool
	// changed is the tracer's clock when on last changed.
	changed uint64
}

type semaphore struct {
	patch
	// before is the count that was there.
	before uint16
}

type breakpoint struct {
	patch
	Original
	// inst is decoded at the first hit, when the loader has relocated it.
	inst step.Inst
	// detour is the address of its copy, or 0.
	detour uint64
	// awaited says that a call has been due to return here.
	awaited bool
	// failed says that threads cannot be got past it.
	failed bool
	// inPlace says that its instruction has no detour, and volatile that the program may have changed that instruction.
	inPlace, volatile bool
}

// newSpace opens the address space of a thread of a process.
func (t *tracer) newSpace(pid, tid int) *space {
	s := &space{
		pid: pid, paging: &t.paging, breakpoints: map[uint64]*breakpoint{}, semaphores: map[uint64]*semaphore{},
		checking: map[procfs.FileID]bool{}, vacated: map[uint64]breakpoint{}, strays: map[uint64]*stray{},
	}
	var err error
	if s.mem, err = os.OpenFile(fmt.Sprintf("/proc/%d/mem", tid), os.O_RDWR, 0); err == nil {
		s.maps, _ = os.Open(procfs.Dir(pid) + "/maps")
		return s
	}
	if s.gone = isGone(err) || isDead(tid); !s.gone {
		t.warn("process %d cannot be probed, since it is not dumpable or its program is not readable: %v", pid, err)
		t.missAll("a process that is not dumpable could not be probed")
	}
	return s
}

// forkSpace returns a child's copy of its parent's space. What has changed since the parent last went on may or may
// not be in the copy.
func (t *tracer) forkSpace(parent *thread, child int) *space {
	from, s := parent.space, t.newSpace(child, child)
	if s.mem == nil {
		return s
	}
	s.regions, s.gate, s.rewritable = from.regions, from.gate, from.rewritable
	maps.Copy(s.vacated, from.vacated)
	for at, b := range from.breakpoints {
		copied := &breakpoint{patch: b.patch, Original: b.Original, inst: b.inst, awaited: b.awaited, volatile: b.volatile}
		if b.changed > parent.resumed {
			copied.on = s.has(at, b.Set.Trap())
		}
		s.breakpoints[at] = copied
	}
	for at, p := range from.semaphores {
		copied := *p
		if p.changed > parent.resumed {
			copied.on = s.peek(at, 2) > p.before
		}
		s.semaphores[at] = &copied
	}
	for _, a := range from.areas {
		if a.made <= parent.resumed {
			copied := *a
			copied.detours = slices.Clone(a.detours)
			s.areas = append(s.areas, &copied)
		}
	}
	return s
}

// recognize enters the breakpoints that a space has from an unknown parent.
func (t *tracer) recognize(th *thread) {
	s := th.space
	s.regions = s.readMaps()
	for _, r := range s.regions {
		for offset, original := range t.originals[r.File] {
			if at, ok := codeAt(r, offset); ok && s.has(at, original.Set.Trap()) {
				s.breakpoints[at] = &breakpoint{patch: patch{file: r.File, offset: offset, on: true}, Original: original}
			}
		}
	}
}

// hasEnded reports whether an exec or an exit has left it without a thread. Its memory then reads as empty, with no error.
func (s *space) hasEnded() bool {
	if s.mem == nil {
		return s.gone
	}
	n, err := unix.Pread(int(s.mem.Fd()), make([]byte, 1), 0)
	return n == 0 && err == nil
}

// peek returns one or two bytes, or 0.
func (s *space) peek(at uint64, size int) uint16 {
	var word [2]byte
	_, _ = unix.Pread(int(s.mem.Fd()), word[:size], int64(at))
	return binary.LittleEndian.Uint16(word[:])
}

func (s *space) poke(at uint64, p []byte) bool {
	n, _ := unix.Pwrite(int(s.mem.Fd()), p, int64(at))
	return n == len(p)
}
