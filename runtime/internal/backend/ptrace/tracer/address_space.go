package tracer

import (
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// addressSpace is the memory of one or more processes, and what the tracer has changed in it.
type addressSpace struct {
	// mem is /proc/PID/mem, which can write to code. It is nil if it could not be opened.
	mem, maps *os.File
	// pid is the first process that had this address space.
	pid int
	// gone is set if mem could not be opened because the thread had exited, or had changed its id in an exec.
	gone bool
	// users counts the threads that run in it.
	users   int
	regions regions
	// shared holds those of the regions that may be a copy in shared memory.
	shared regions
	// stale is set if a file has been mapped since regions was read.
	stale bool
	// movedTo holds the start of each region that has breakpoints in moved code.
	movedTo map[addr.Runtime]bool
	// protections caches the current mappings for accessible. Each call that changes them resets it to nil.
	protections regions
	// usesUserfaultfd points to the tracer's field of that name.
	usesUserfaultfd *bool
	// attaching is set while some of its threads may not be traced yet. They would die of a breakpoint.
	attaching bool
	// suspensions counts the reasons to keep all its breakpoints out, and whySuspended is the latest.
	suspensions  int
	whySuspended string
	// checking holds the files that are hashing their own code now.
	checking map[procfs.FileID]bool
	// rewritable is set if the program may overwrite some breakpoint without a system call.
	rewritable bool
	// allStopFor, if set, is the thread for which all the others are being stopped.
	allStopFor *thread
	// deferredTraps are the threads whose SIGTRAP is handled when the all-stop is over.
	deferredTraps []*thread

	// breakpoints and semaphores are by address. An entry stays while its file is mapped, because a thread may have hit
	// a breakpoint just before its removal.
	breakpoints map[uint64]*breakpoint
	semaphores  map[uint64]*semaphore
	scratchPads []*scratchPad
	// unmapped holds the breakpoints whose code was unmapped, and may come back as a copy.
	unmapped map[uint64]breakpoint
	// copies holds the copied breakpoints that have been found, by address.
	copies map[uint64]*copiedBreakpoint
	// syscallInsn is the address at which a system call instruction was last found.
	syscallInsn uint64
}

// patch is a change that the tracer makes to the private copy of a mapped file.
type patch struct {
	file     procfs.FileID
	offset   addr.Offset
	inserted bool
	// changedAt is the tracer's generation when inserted last changed.
	changedAt uint64
}

// semaphore is the counter with which a USDT probe is enabled.
type semaphore struct {
	patch
	// before is its value before the tracer raised it.
	before uint16
}

// breakpoint is an instruction that is replaced by a trap while anything needs it.
type breakpoint struct {
	patch
	Original
	// inst is decoded at the first hit, by which time the loader has applied any relocation to it.
	inst step.Inst
	// displaced is the address of the instruction's copy in a scratch pad, or 0.
	displaced uint64
	// isReturnAddress is set once a call with an AtReturn point has been due to return here.
	isReturnAddress bool
	// failed is set if threads cannot be stepped past it.
	failed bool
	// inPlace is set if the instruction cannot be displaced. volatile is set if the program may have changed the
	// instruction.
	inPlace, volatile bool
}

// newSpace opens the address space of a thread of a process. One that cannot have any breakpoints yet is left closed if
// descriptors are short.
func (t *tracer) newSpace(pid, tid int, mayHaveBreakpoints bool) *addressSpace {
	s := &addressSpace{
		pid: pid, usesUserfaultfd: &t.usesUserfaultfd, breakpoints: map[uint64]*breakpoint{}, semaphores: map[uint64]*semaphore{},
		checking: map[procfs.FileID]bool{}, unmapped: map[uint64]breakpoint{}, copies: map[uint64]*copiedBreakpoint{},
	}
	if !mayHaveBreakpoints && lacksDescriptors() {
		t.warn("some processes are not probed: %s", whyNoDescriptors)
		t.markAllMissed(whyNoDescriptors)
		return s
	}
	var err error
	s.mem, err = os.OpenFile(fmt.Sprintf("/proc/%d/mem", tid), os.O_RDWR, 0)
	if err == nil {
		s.maps, _ = os.Open(procfs.Dir(pid) + "/maps")
		return s
	}
	s.gone = isGone(err) || isDead(tid)
	if !s.gone {
		t.warn("process %d cannot be probed, since it is not dumpable or its program is not readable: %v", pid, err)
		t.markAllMissed("a process that is not dumpable could not be probed")
	}
	return s
}

// addressSpaces yields each address space once.
func (t *tracer) addressSpaces() iter.Seq[*addressSpace] {
	all := map[*addressSpace]bool{}
	for _, th := range t.threads {
		all[th.space] = true
	}
	return maps.Keys(all)
}

// forkSpace returns a child's copy of its parent's address space. A change made since the parent was last resumed may
// or may not have been copied, so the child's memory is read for those.
func (t *tracer) forkSpace(parent *thread, child int) *addressSpace {
	from, s := parent.space, t.newSpace(child, child, parent.space.mem != nil && !parent.call.suspendsBreakpoints)
	if s.mem == nil {
		return s
	}
	s.regions, s.syscallInsn, s.rewritable = from.regions, from.syscallInsn, from.rewritable
	maps.Copy(s.unmapped, from.unmapped)
	for at, b := range from.breakpoints {
		copied := &breakpoint{patch: b.patch, Original: b.Original, inst: b.inst, isReturnAddress: b.isReturnAddress, volatile: b.volatile}
		if b.changedAt > parent.resumedAt {
			copied.inserted = s.has(at, b.Set.Trap())
		}
		s.breakpoints[at] = copied
	}
	for at, p := range from.semaphores {
		copied := *p
		if p.changedAt > parent.resumedAt {
			copied.inserted = s.peek(at, 2) > p.before
		}
		s.semaphores[at] = &copied
	}
	for _, a := range from.scratchPads {
		if a.madeAt <= parent.resumedAt {
			copied := *a
			copied.copies = slices.Clone(a.copies)
			s.scratchPads = append(s.scratchPads, &copied)
		}
	}
	return s
}

// findInheritedBreakpoints records the breakpoints that an address space has inherited from an unknown parent.
func (t *tracer) findInheritedBreakpoints(th *thread) {
	s := th.space
	s.regions = s.readMaps()
	for _, r := range s.regions {
		for offset, original := range t.originals[r.File] {
			if at, ok := codeAt(r, offset); ok && s.has(at, original.Set.Trap()) {
				s.breakpoints[at] = &breakpoint{patch: patch{file: r.File, offset: offset, inserted: true}, Original: original}
			}
		}
	}
}

// hasEnded reports whether an exec or an exit has left the address space without threads. /proc/PID/mem then reads as
// empty, with no error.
func (s *addressSpace) hasEnded() bool {
	if s.mem == nil {
		return s.gone
	}
	n, err := unix.Pread(int(s.mem.Fd()), make([]byte, 1), 0)
	return n == 0 && err == nil
}

// peek returns an integer of one or two bytes, or 0 if it cannot be read.
func (s *addressSpace) peek(at uint64, size int) uint16 {
	var word [2]byte
	_, _ = unix.Pread(int(s.mem.Fd()), word[:size], int64(at))
	return binary.LittleEndian.Uint16(word[:])
}

func (s *addressSpace) poke(at uint64, p []byte) bool {
	n, _ := unix.Pwrite(int(s.mem.Fd()), p, int64(at))
	return n == len(p)
}
