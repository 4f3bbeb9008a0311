package tracer

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Without CAP_SYS_PTRACE, the memory of a process that is not dumpable can be reached only through a /proc/PID/mem
// that was opened before. A child that it forks has the breakpoints, and no such file. So the child is made to discard
// its copies of those pages, and gets the file's again (MADV_DONTNEED in madvise(2)).

// sealedSpace returns the space of such a child.
func sealedSpace(parent *thread, s *space) *space {
	from := parent.space
	for at, b := range from.breakpoints {
		// The mappings may be out of date, and nothing but a page with a breakpoint may be discarded.
		if b.on && from.has(at, b.Set.Trap()) || !b.on && b.changed > parent.resumed {
			s.inherited = append(s.inherited, at&^uint64(os.Getpagesize()-1))
		}
	}
	if s.inherited != nil {
		slices.Sort(s.inherited)
		s.inherited, s.gate = slices.Compact(s.inherited), parent.findGate()
	}
	return s
}

// shed takes the inherited breakpoints out of a child that has yet to run.
func (t *tracer) shed(th *thread) {
	for _, page := range th.space.inherited {
		_, err := t.inject(th, func(c *abi) uint64 { return c.madvise }, page, uint64(os.Getpagesize()), unix.MADV_DONTNEED)
		if err != nil && !isGone(err) {
			t.warn("process %d keeps a breakpoint of its parent, and dies if it reaches that: %v", th.pid, err)
		}
	}
	th.space.inherited = nil
}
