package tracer

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"probescript/internal/addr"
)

// update reads the mappings of a thread's address space, and brings its breakpoints and semaphores into line with the
// points. It reports false if the thread has gone.
func (t *tracer) update(th *thread) bool { return t.updateAfter(th, span{}) }

// updateAfter is update for when the program may also have changed the code in a span.
func (t *tracer) updateAfter(th *thread, changed span) bool {
	s := th.space
	if s.attaching || s.mem == nil {
		return true
	}
	before, now := s.regions, s.readMaps()
	if now == nil { // The previous mappings are still enough to remove the breakpoints.
		now = before
		if now == nil || s.hasEnded() {
			return false
		}
	}
	isNew := func(r region) bool {
		old, ok := s.mapsFileAt(uint64(r.Start), r.File, r.Offset)
		return r.isFile() && r.Executable && (!ok || !old.Executable)
	}
	if slices.ContainsFunc(now, isNew) {
		defer t.reportChange(th, false)
		if isMemoryDenied(th.tid) { // The consumer cannot read this process's mappings.
			t.markAllMissed("a process that is not dumpable loaded a library, in which a pending probe cannot be placed")
		}
	} else if now.codeSize() < before.codeSize() { // Code that is mapped there later must not get this file's symbols.
		defer t.reportChange(th, false)
	}
	s.regions, s.stale = now, false
	s.shared = nil
	for _, r := range now {
		if r.isSharedCopy() {
			s.shared = append(s.shared, r)
		}
	}
	for at, b := range s.breakpoints {
		if _, ok := s.mapsFileAt(at, b.file, b.offset); !ok || changed.contains(at) {
			old := before.at(at)
			t.verify(th, at, b, old.Executable && old.Writable || s.users > 1)
		}
	}
	maps.DeleteFunc(s.semaphores, func(at uint64, p *semaphore) bool {
		_, ok := s.mapsFileAt(at, p.file, p.offset)
		return !ok
	})
	t.createBreakpoints(th)
	s.findRemapped()
	t.findMoved(th)
	s.movedTo = map[addr.Runtime]bool{}
	for at, b := range s.breakpoints {
		r, ok := s.mapsFileAt(at, b.file, b.offset)
		if !ok {
			s.movedTo[r.Start] = true
		}
		if r.Writable {
			b.volatile, s.rewritable = true, true
		}
	}
	t.syncBreakpoints(th)
	return true
}

// verify compares a breakpoint with the code at its address, which the program may have changed, moved or unmapped. ran
// says that this code may have run since the change.
func (t *tracer) verify(th *thread, at uint64, b *breakpoint, ran bool) {
	const replaced = "the program has replaced the code there"
	s := th.space
	r, own := s.mapsFileAt(at, b.file, b.offset)
	isTrap := s.has(at, b.Set.Trap())
	switch {
	case !own && !r.mayBeCopy() && (!isTrap || !s.hasCodeOf(at, b)):
		s.unmapped[at] = breakpoint{patch: patch{file: b.file, offset: b.offset}, Original: b.Original}
		delete(s.breakpoints, at)
	case !own && s.isBlank(at): // The code has yet to be copied back.
	case isTrap && (own && (b.inserted || b.failed) || !own && s.hasCodeOf(at, b)):
		b.inserted, b.volatile = true, own
	case s.has(at, b.Code) && (own || s.hasCodeOf(at, b)):
		if b.inserted && ran {
			t.markMissed(th, b, replaced)
		}
		b.inserted, b.volatile = false, own
	default:
		t.markMissed(th, b, replaced)
		b.inserted, b.failed = false, true
		if !own {
			delete(s.breakpoints, at)
		}
	}
}

// verifyWritable verifies the breakpoints in writable memory, which the program can overwrite without a system call.
func (t *tracer) verifyWritable(th *thread) {
	s := th.space
	if !s.rewritable || s.hasEnded() {
		return
	}
	for at, b := range s.breakpoints {
		if b.inserted && s.regionAt(at).Writable {
			t.verify(th, at, b, true)
			t.syncBreakpoint(th, at, b)
		}
	}
}

func (t *tracer) verifyAllWritable() {
	done := map[*addressSpace]bool{}
	for _, th := range t.threads {
		if th.space.rewritable && !done[th.space] {
			done[th.space] = true
			t.verifyWritable(th)
		}
	}
}

// createBreakpoints creates a breakpoint, not yet inserted, for each point and hook whose code is mapped.
func (t *tracer) createBreakpoints(th *thread) {
	s := th.space
	enter := func(r region, offset addr.Offset) {
		if at, ok := codeAt(r, offset); ok && s.breakpoints[at] == nil {
			s.breakpoints[at] = &breakpoint{patch: patch{file: r.File, offset: offset}, Original: t.originals[r.File][offset]}
		}
	}
	for _, r := range s.regions {
		if !r.Executable {
			continue
		}
		if c := t.selfChecks[r.File]; c != nil {
			enter(r, c.Begin.Offset)
			enter(r, c.End.Offset)
		}
		for offset := range t.points[r.File] {
			enter(r, offset)
		}
	}
}

// syncBreakpoints inserts or removes each breakpoint of a thread's address space, and raises or lowers each semaphore.
func (t *tracer) syncBreakpoints(th *thread) {
	s, raised := th.space, map[uint64]bool{}
	if s.attaching || s.users == 0 {
		return
	}
	for at, b := range s.breakpoints {
		t.syncBreakpoint(th, at, b)
		for _, p := range t.points[b.file][b.offset] {
			word := at + uint64(p.Semaphore.Address-p.Address)
			if data, ok := s.mapsFileAt(word, b.file, p.Semaphore.Offset); ok && p.Semaphore.Address != 0 && data.Writable && s.suspensions == 0 {
				raised[word] = true
				s.semaphores[word] = cmp.Or(s.semaphores[word], &semaphore{patch: patch{file: b.file, offset: p.Semaphore.Offset}})
			}
		}
	}
	for at, p := range s.semaphores {
		t.setSemaphore(s, at, p, raised[at])
	}
}

// syncBreakpoint inserts a breakpoint if something needs it and nothing forbids it, and otherwise removes it.
func (t *tracer) syncBreakpoint(th *thread, at uint64, b *breakpoint) {
	s := th.space
	b.isReturnAddress = b.isReturnAddress && t.returnPoints > 0
	on := b.isReturnAddress || len(t.points[b.file][b.offset]) > 0 || t.isHook(s, b)
	if why := t.whyForbidden(s, at, b); on && why != "" {
		t.markMissed(th, b, why)
		on = false
	}
	t.setBreakpoint(th, at, b, on)
}

// whyForbidden returns the reason why a breakpoint must not be inserted, or "".
func (t *tracer) whyForbidden(s *addressSpace, at uint64, b *breakpoint) string {
	switch {
	case s.suspensions > 0:
		return s.whySuspended
	case b.failed:
		return "the code there cannot be probed"
	case t.isBeingChecked(s, b):
		return "the probe was removed while the program checked its own code"
	case !b.inserted && s.regionAt(at).Shared:
		return "the code is in shared memory, where a breakpoint would reach other processes"
	}
	return ""
}

func (t *tracer) setBreakpoint(th *thread, at uint64, b *breakpoint, on bool) {
	if b.inserted == on {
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
	t.generation++
	b.inserted, b.changedAt = on, t.generation
}

// warnOfCode warns that the code at a breakpoint is not as expected. It stays silent if the mappings have changed since
// they were read.
func (t *tracer) warnOfCode(th *thread, format string, at uint64, b *breakpoint) {
	if s := th.space; s.readMaps().at(at) == s.regionAt(at) && !s.hasEnded() && !s.isBlank(at) {
		t.warn(format, th.pid, b.offset, s.regionAt(at).Name)
		t.markMissed(th, b, "the code there is not the file's, as under another tracer")
	}
}

// setSemaphore raises or lowers a counter by one. That is not atomic, but the program only reads it.
func (t *tracer) setSemaphore(s *addressSpace, at uint64, p *semaphore, on bool) {
	if p.inserted == on {
		return
	}
	word := s.peek(at, 2)
	if on {
		p.before, word = word, word+1
	} else if word > 0 {
		word--
	}
	s.poke(at, binary.LittleEndian.AppendUint16(nil, word))
	t.generation++
	p.inserted, p.changedAt = on, t.generation
}
