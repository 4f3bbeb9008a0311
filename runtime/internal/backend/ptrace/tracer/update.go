package tracer

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"probescript/internal/addr"
)

// update reads the mappings of a thread, and makes its breakpoints and semaphores those that the points call for.
// It reports false if the thread has gone.
func (t *tracer) update(th *thread) bool { return t.updateAfter(th, span{}) }

// updateAfter is update for when the program may have changed the code in a span.
func (t *tracer) updateAfter(th *thread, changed span) bool {
	s := th.space
	if s.unsafe || s.mem == nil {
		return true
	}
	before, now := s.regions, s.readMaps()
	if now == nil { // The last ones must do, if only to take the breakpoints out.
		if now = before; now == nil || s.hasEnded() {
			return false
		}
	}
	isNew := func(r region) bool {
		old, ok := s.holds(uint64(r.Start), r.File, r.Offset)
		return r.isFile() && r.Executable && (!ok || !old.Executable)
	}
	if slices.ContainsFunc(now, isNew) {
		defer t.announce(th, false)
		if isSealed(th.tid) { // The consumer cannot see what it maps.
			t.missAll("a process that is not dumpable loaded a library, in which a pending probe cannot be placed")
		}
	} else if now.codeSize() < before.codeSize() { // Other code may come there, and must not get the file's names.
		defer t.announce(th, false)
	}
	s.regions, s.stale = now, false
	for at, b := range s.breakpoints {
		if _, ok := s.holds(at, b.file, b.offset); !ok || changed.contains(at) {
			old := before.at(at)
			t.verify(th, at, b, old.Executable && old.Writable || s.users > 1)
		}
	}
	maps.DeleteFunc(s.semaphores, func(at uint64, p *semaphore) bool {
		_, ok := s.holds(at, p.file, p.offset)
		return !ok
	})
	t.enterPoints(th)
	s.findReturned()
	t.findMoved(th)
	s.movedTo = map[addr.Runtime]bool{}
	for at, b := range s.breakpoints {
		r, ok := s.holds(at, b.file, b.offset)
		if !ok {
			s.movedTo[r.Start] = true
		}
		if r.Writable {
			b.volatile, s.rewritable = true, true
		}
	}
	t.settleAll(th)
	return true
}

// verify brings a breakpoint into line with the code, which the program may have changed, moved or unmapped. ran says
// that this code may have run since.
func (t *tracer) verify(th *thread, at uint64, b *breakpoint, ran bool) {
	const replaced = "the program has replaced the code there"
	s := th.space
	r, own := s.holds(at, b.file, b.offset)
	isTrap := s.has(at, b.Set.Trap())
	switch {
	case !own && !r.mayBeCopy() && (!isTrap || !s.isCopy(at, b)):
		s.vacated[at] = breakpoint{patch: patch{file: b.file, offset: b.offset}, Original: b.Original}
		delete(s.breakpoints, at)
	case !own && s.isBlank(at): // The code has yet to be copied back.
	case isTrap && (own && (b.on || b.failed) || !own && s.isCopy(at, b)):
		b.on, b.volatile = true, own
	case s.has(at, b.Code) && (own || s.isCopy(at, b)):
		if b.on && ran {
			t.miss(th, b, replaced)
		}
		b.on, b.volatile = false, own
	default:
		t.miss(th, b, replaced)
		if b.on, b.failed = false, true; !own {
			delete(s.breakpoints, at)
		}
	}
}

// audit verifies the breakpoints that the program could have overwritten with no system call.
func (t *tracer) audit(th *thread) {
	s := th.space
	if !s.rewritable || s.hasEnded() {
		return
	}
	for at, b := range s.breakpoints {
		if b.on && s.regionAt(at).Writable {
			t.verify(th, at, b, true)
			t.settle(th, at, b)
		}
	}
}

func (t *tracer) auditAll() {
	done := map[*space]bool{}
	for _, th := range t.threads {
		if th.space.rewritable && !done[th.space] {
			done[th.space] = true
			t.audit(th)
		}
	}
}

// enterPoints makes sure that each point and hook in a mapping of its file has a breakpoint.
func (t *tracer) enterPoints(th *thread) {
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

// settleAll sets or clears each breakpoint and semaphore of a thread's space.
func (t *tracer) settleAll(th *thread) {
	s, raised := th.space, map[uint64]bool{}
	if s.unsafe || s.users == 0 {
		return
	}
	for at, b := range s.breakpoints {
		t.settle(th, at, b)
		for _, p := range t.points[b.file][b.offset] {
			word := at + uint64(p.Semaphore.Address-p.Address)
			if data, ok := s.holds(word, b.file, p.Semaphore.Offset); ok && p.Semaphore.Address != 0 && data.Writable && s.lifts == 0 {
				raised[word] = true
				s.semaphores[word] = cmp.Or(s.semaphores[word], &semaphore{patch: patch{file: b.file, offset: p.Semaphore.Offset}})
			}
		}
	}
	for at, p := range s.semaphores {
		t.setSemaphore(s, at, p, raised[at])
	}
}

// settle sets a breakpoint if anything needs it and nothing forbids it, and otherwise clears it.
func (t *tracer) settle(th *thread, at uint64, b *breakpoint) {
	s := th.space
	b.awaited = b.awaited && t.atReturn > 0
	on := b.awaited || len(t.points[b.file][b.offset]) > 0 || t.isHook(s, b)
	if why := t.forbids(s, at, b); on && why != "" {
		t.miss(th, b, why)
		on = false
	}
	t.setBreakpoint(th, at, b, on)
}

// forbids returns why a breakpoint must not be set, or "".
func (t *tracer) forbids(s *space, at uint64, b *breakpoint) string {
	switch {
	case s.lifts > 0:
		return s.whyLifted
	case b.failed:
		return "the code there cannot be probed"
	case t.isBeingChecked(s, b):
		return "the probe was lifted while the program checked its own code"
	case !b.on && s.regionAt(at).shared:
		return "the code is in shared memory, where a breakpoint would reach other processes"
	}
	return ""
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
	if s := th.space; s.readMaps().at(at) == s.regionAt(at) && !s.hasEnded() && !s.isBlank(at) {
		t.warn(format, th.pid, b.offset, s.regionAt(at).Name)
		t.miss(th, b, "the code there is not the file's, as under another tracer")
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
