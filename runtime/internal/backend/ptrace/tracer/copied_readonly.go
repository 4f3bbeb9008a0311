package tracer

import "golang.org/x/sys/unix"

// Anonymous shared memory has no file that a tracer without privileges can open, so restoreCopy cannot write to it once
// the program has made it read-only. But mremap with an old size of 0 maps the same pages a second time (mremap(2)).
// The tracer injects that call, makes the new mapping writable, writes, and unmaps it. The program's own mapping never
// changes.

// removeReadOnlyCopies removes the copied breakpoints that restoreCopy could not. The thread must be stopped as inject
// requires.
func (t *tracer) removeReadOnlyCopies(th *thread) {
	s := th.space
	for at, found := range s.copies {
		if !found.readOnly {
			continue
		}
		found.readOnly = false
		trap := found.of.Set.Trap()
		if !s.has(at, trap) { // It has been restored through another process that shares the memory.
			continue
		}
		size := uint64(unix.Getpagesize())
		if alias, err := t.inject(th, sysMremap, at&^(size-1), 0, size, unix.MREMAP_MAYMOVE); err == nil {
			if _, err := t.inject(th, sysMprotect, alias, size, unix.PROT_READ|unix.PROT_WRITE); err == nil {
				s.replace(alias+at%size, trap, found.of.Code)
			}
			_, _ = t.inject(th, sysMunmap, alias, size) // If it fails, a page stays mapped that nothing uses.
		}
		if s.has(at, trap) {
			t.warn("process %d has copied a breakpoint to %#x, in shared memory that cannot be written; it gets SIGTRAP if it runs that copy", th.pid, at)
		}
	}
}

// chooseCopyRemovers chooses a thread to interrupt in each address space that has read-only copies, which it removes
// when it stops. It prefers a thread whose call would not then need the tracer.
func (t *tracer) chooseCopyRemovers() func(*thread) bool {
	chosen := map[*addressSpace]*thread{}
	for _, th := range t.threads {
		if th.exiting || th.vforking || th.uninterruptible {
			continue
		}
		for _, found := range th.space.copies {
			if found.readOnly && (chosen[th.space] == nil || !th.inKernel() || th.restartsExactly()) {
				chosen[th.space] = th
			}
		}
	}
	return func(th *thread) bool { return chosen[th.space] == th }
}
