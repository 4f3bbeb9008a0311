package textguard

import (
	"errors"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/bound"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/runtime/internal/procfs"
)

// unseenBounds has the bounds for the acts that harm no one, and after which a point's hits are not its passes.
var unseenBounds = map[compile.Act]bound.Bound{
	compile.Discards:   atLeast("a process has dropped its pages of the code, and the breakpoints with them; --backend ptrace sees the later calls"),
	compile.Unprotects: atLeast("a process has made the code writable, so it may lack the breakpoints; --backend ptrace sees those calls"),
	compile.Enables:    atLeast("a process has made the code executable after it mapped that, so it may lack the breakpoints; --backend ptrace sees those calls"),
	compile.Writes:     atLeast("a process has written over the breakpoints through /proc/PID/mem or ptrace, so later calls may be missing"),
	compile.MayAlter:   atLeast("a process has dropped pages with process_madvise, or written to /proc/PID/mem, and may have removed breakpoints"),
	compile.Overflows:  atLeast("the kernel dropped reports of changes to code, which may have removed breakpoints"),
	compile.Faults: {Kind: bound.About,
		Why: "the probed instruction faulted into a signal's handler, and the kernel counts it again if that returns; --backend ptrace counts it once"},
}

func atLeast(why string) bound.Bound { return bound.Bound{Kind: bound.AtLeast, Why: why} }

// handle takes a record of the watcher.
func (g *Guard) handle(first compile.Remap, more func() []compile.Remap) {
	pid := int(first.PID)
	switch {
	case first.Stops != 0:
		g.whileStopped(pid, func(m memory) error { return g.answerAll(m, append([]compile.Remap{first}, more()...)) })
	case first.Act == compile.Reads:
		_ = g.mend(pid, func(m memory) error { return g.answer(m, first) }) // it may have unmapped the file already
	case first.Act != compile.Replaces: // which is another user's
		g.mu.Lock()
		defer g.mu.Unlock()
		_ = g.answer(memory{pid: pid}, first) // it changes nothing
	}
}

func (g *Guard) answerAll(m memory, all []compile.Remap) (err error) {
	for _, r := range all {
		err = errors.Join(err, g.answer(m, r))
	}
	return err
}

// answer does what an act calls for. The lock is held.
func (g *Guard) answer(m memory, r compile.Remap) (err error) {
	if r.Act == compile.Moves {
		g.config.Moved(m.pid, r.Time)
		return nil
	}
	if r.Act == compile.MayAlter || r.Act == compile.Overflows {
		for _, f := range g.files {
			g.noteUnseen(m.pid, f.breakpoints, r.Act)
		}
		return nil
	}
	for _, f := range g.numbered(r.Inode) {
		switch {
		case r.Act == compile.Reads:
			regions, _ := procfs.Maps(m.pid)
			err = errors.Join(err, m.liftFromData(f, regions))
		case r.Act == compile.Replaces:
			err = errors.Join(err, g.rescueCopy(m, f, r))
		case f.layout.RelocatesText && (r.Act == compile.Unprotects || r.Act == compile.Enables): // that is its loader
		default:
			g.noteUnseen(m.pid, f.between(r.Offset, r.End-r.Start), r.Act)
		}
	}
	return err
}

// noteUnseen gives some breakpoints the bound for an act. It is cheap the second time, since a program may do little else.
func (g *Guard) noteUnseen(pid int, concerned []*breakpoint, act compile.Act) {
	if !slices.ContainsFunc(concerned, func(b *breakpoint) bool { return b.noted&(1<<act) == 0 }) {
		return
	}
	if pid != compile.UnknownProcess && !g.config.IsTraced(pid) {
		return
	}
	for _, b := range concerned {
		b.noted |= 1 << act
	}
	g.giveBound(concerned, unseenBounds[act])
}

// holdsAsData reports whether a region is a mapping of the file that is only for reading, and in which the kernel may have put
// breakpoints.
func (f *file) holdsAsData(r procfs.Region) bool {
	return f.has(r.File.Inode) && !r.Executable && !r.Writable && !r.Shared && len(f.between(r.Offset, r.End-r.Start)) > 0
}

// liftFromData lifts the breakpoints from such mappings.
func (m memory) liftFromData(f *file, regions []procfs.Region) (err error) {
	for _, r := range regions {
		if !f.holdsAsData(r) {
			continue
		}
		for _, b := range f.between(r.Offset, r.End-r.Start) {
			_, failure := m.lift(f, b, r.Start+addr.Runtime(b.Offset-r.Offset))
			err = errors.Join(err, failure)
		}
	}
	return err
}

// Survey answers what the traced processes had done before the points were placed: moved the code, made it writable, or
// mapped its file as data. One that has moved it has the file's data, and not that code.
func (g *Guard) Survey() {
	if len(g.files) == 0 {
		return
	}
	for _, pid := range g.config.Traced() {
		regions, _ := procfs.Maps(pid)
		for _, f := range g.files {
			own := slices.DeleteFunc(slices.Clone(regions), func(r procfs.Region) bool { return !f.has(r.File.Inode) })
			if slices.ContainsFunc(own, f.holdsAsData) {
				_ = g.mend(pid, func(m memory) error { return m.liftFromData(f, own) }) // most are pages that only border on the code
			}
			if slices.ContainsFunc(own, func(r procfs.Region) bool { return r.Writable && !r.Shared && r.Offset > 0 }) {
				g.boundAbsent(pid, f, own)
			}
		}
	}
}

// boundAbsent gives a bound to the points whose code is not among a process's mappings of a file, or is writable there.
func (g *Guard) boundAbsent(pid int, f *file, own []procfs.Region) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var moved, writable []*breakpoint
	for _, b := range f.breakpoints {
		switch i := slices.IndexFunc(own, func(r procfs.Region) bool {
			return r.Executable && r.Contains(r.Start+addr.Runtime(b.Offset-r.Offset))
		}); {
		case i < 0:
			moved = append(moved, b)
		case own[i].Writable:
			writable = append(writable, b)
		}
	}
	g.missMoved(f, moved, pid)
	g.giveBound(writable, unseenBounds[compile.Unprotects])
}
