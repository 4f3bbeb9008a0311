package tracer

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
	"probescript/runtime/internal/ptrace/step"
)

// space is an address space, and what the tracer has changed in it.
type space struct {
	// mem can write to code. It is nil if it could not be opened.
	mem *os.File
	// gone says that it could not because the thread had exited, or had called exec and so changed its id.
	gone    bool
	users   int
	regions []procfs.Region
	// unsafe says that some of its threads may not be traced yet.
	unsafe bool
	// blind says that the loader cannot be watched, so that every system call must be.
	blind  bool
	loader procfs.FileID

	// Both are by address. They stay while their file is mapped: a thread may have hit one just before its removal.
	breakpoints map[uint64]*breakpoint
	semaphores  map[uint64]*semaphore
	areas       []*area
	// gate is where a system call instruction was last found.
	gate uint64
	// inherited are the pages with breakpoints that must be shed.
	inherited []uint64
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
}

func (t *tracer) openSpace(tid int) *space {
	mem, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", tid), os.O_RDWR, 0)
	gone := err != nil && (isGone(err) || isDead(tid))
	if err != nil && !gone {
		t.warn("process %d cannot be probed, since it is not dumpable or its program is not readable: %v", tid, err)
	}
	return &space{mem: mem, gone: gone, breakpoints: map[uint64]*breakpoint{}, semaphores: map[uint64]*semaphore{}}
}

func (t *tracer) newSpace(tid int) *space {
	s := t.openSpace(tid)
	s.regions, _ = procfs.Maps(tid)
	t.findLoader(s, tid)
	s.regions = nil // so that the first update reports them
	return s
}

// forkSpace returns a child's copy of its parent's space. What has changed since the parent last went on may or may
// not be in the copy.
func (t *tracer) forkSpace(parent *thread, child int) *space {
	from, s := parent.space, t.openSpace(child)
	if s.mem == nil {
		return sealedSpace(parent, s)
	}
	s.regions, s.blind, s.loader, s.gate = from.regions, from.blind, from.loader, from.gate
	for at, b := range from.breakpoints {
		copied := &breakpoint{patch: b.patch, Original: b.Original, inst: b.inst, awaited: b.awaited}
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
	s.regions, _ = procfs.Maps(th.tid)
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

// codeAt returns the address of an offset in a region of code. A writable one may be shared with the file.
func codeAt(r procfs.Region, offset addr.Offset) (uint64, bool) {
	at := r.Start + addr.Runtime(offset-r.Offset)
	return uint64(at), r.Executable && !r.Writable && offset >= r.Offset && r.Contains(at)
}

// regionAt returns the region at an address, or an empty one.
func (s *space) regionAt(at uint64) procfs.Region {
	a := addr.Runtime(at)
	i, _ := slices.BinarySearchFunc(s.regions, a, func(r procfs.Region, a addr.Runtime) int { return cmp.Compare(r.End-1, a) })
	if i == len(s.regions) || !s.regions[i].Contains(a) {
		return procfs.Region{}
	}
	return s.regions[i]
}

// holds returns the region at an address, and whether that has this offset of this file there.
func (s *space) holds(at uint64, file procfs.FileID, offset addr.Offset) (procfs.Region, bool) {
	r := s.regionAt(at)
	return r, r.File == file && r.OffsetOf(addr.Runtime(at)) == offset
}

// update reads the mappings of a thread, and makes its breakpoints and semaphores those that the points call for.
// It reports false if the thread has gone.
func (t *tracer) update(th *thread) bool {
	s := th.space
	regions, err := procfs.Maps(th.tid)
	switch {
	case isGone(err), err == nil && len(regions) == 0:
		return false
	case s.unsafe || s.mem == nil:
		return true
	case err == nil: // Otherwise it has ceased to be dumpable, and the last mappings must do.
		isNew := func(r procfs.Region) bool {
			old, ok := s.holds(uint64(r.Start), r.File, r.Offset)
			return r.Executable && (!ok || !old.Executable)
		}
		if slices.ContainsFunc(regions, isNew) {
			defer t.announce(th, false)
		}
		s.regions = regions
	}
	unmapped := func(at uint64, p *patch) bool {
		_, ok := s.holds(at, p.file, p.offset)
		return !ok
	}
	maps.DeleteFunc(s.breakpoints, func(at uint64, b *breakpoint) bool { return unmapped(at, &b.patch) })
	maps.DeleteFunc(s.semaphores, func(at uint64, p *semaphore) bool { return unmapped(at, &p.patch) })
	raised := t.enterPoints(s)
	for at, b := range s.breakpoints {
		b.awaited = b.awaited && t.atReturn > 0
		t.setBreakpoint(th, at, b, !b.failed && (b.awaited || len(t.points[b.file][b.offset]) > 0 || t.isHook(s, b)))
	}
	for at, p := range s.semaphores {
		t.setSemaphore(s, at, p, raised[at])
	}
	return true
}

// enterPoints makes sure that each mapped point has a breakpoint, and returns the semaphores that they need.
func (t *tracer) enterPoints(s *space) (raised map[uint64]bool) {
	raised = map[uint64]bool{}
	enter := func(r procfs.Region, offset addr.Offset) (uint64, bool) {
		at, ok := codeAt(r, offset)
		if ok && s.breakpoints[at] == nil {
			s.breakpoints[at] = &breakpoint{patch: patch{file: r.File, offset: offset}, Original: t.originals[r.File][offset]}
		}
		return at, ok
	}
	for _, r := range s.regions {
		if !r.Executable {
			continue
		}
		if hook := t.loaders[r.File].hook; r.File == s.loader && hook != 0 {
			enter(r, hook)
		}
		for offset, points := range t.points[r.File] {
			at, ok := enter(r, offset)
			for _, p := range points {
				if !ok || p.Semaphore.Address == 0 {
					continue
				}
				word := at + uint64(p.Semaphore.Address-p.Address)
				if data, ok := s.holds(word, r.File, p.Semaphore.Offset); ok && data.Writable {
					raised[word] = true
					s.semaphores[word] = cmp.Or(s.semaphores[word], &semaphore{patch: patch{file: r.File, offset: p.Semaphore.Offset}})
				}
			}
		}
	}
	return raised
}

func (t *tracer) setBreakpoint(th *thread, at uint64, b *breakpoint, on bool) {
	if b.on == on {
		return
	}
	s, from, to := th.space, b.Code, b.Set.Trap()
	if !on {
		from, to = to, from
	}
	replaced := s.replace(at, from, to)
	if !replaced && on {
		t.warnOfCode(th, "process %d is not probed at offset %v of %q: its code there is not the file's, as under another tracer, or cannot be written", at, b)
		delete(s.breakpoints, at)
		return
	}
	if !replaced && s.has(at, b.Code) {
		t.warnOfCode(th, "process %d lost its breakpoint at offset %v of %q, as happens under another tracer's uprobe, so hits may be missing", at, b)
	}
	t.clock++
	b.on, b.changed = on, t.clock
}

// warnOfCode warns of a breakpoint, unless the mappings have changed since they were read.
func (t *tracer) warnOfCode(th *thread, format string, at uint64, b *breakpoint) {
	if regions, _ := procfs.Maps(th.tid); slices.Equal(regions, th.space.regions) && !th.space.hasEnded() {
		t.warn(format, th.pid, b.offset, th.space.regionAt(at).Name)
	}
}

// setSemaphore raises or lowers a counter by one. That is not atomic, but the program only reads it.
func (t *tracer) setSemaphore(s *space, at uint64, p *semaphore, on bool) {
	if p.on == on {
		return
	}
	word := s.peek(at, 2)
	if on {
		p.before, word = word, word+1
	} else if word > 0 {
		word--
	}
	s.poke(at, binary.LittleEndian.AppendUint16(nil, word))
	t.clock++
	p.on, p.changed = on, t.clock
}
