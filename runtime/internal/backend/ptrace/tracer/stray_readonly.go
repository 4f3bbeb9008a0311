package tracer

import "golang.org/x/sys/unix"

// Anonymous shared memory has no file that a tracer without privileges can open, so restoreCopy cannot write to it once
// the program has made it read-only. But mremap with an old size of 0 maps the same pages a second time (mremap(2)). The
// program is made to do that, to make the new mapping writable, and to unmap it afterwards. Its own mapping never changes.

// removeReadOnlyStrays takes out the strays that restoreCopy could not. The thread must be stopped as inject needs it.
func (t *tracer) removeReadOnlyStrays(th *thread) {
	s := th.space
	for at, found := range s.strays {
		if !found.readOnly {
			continue
		}
		found.readOnly = false
		trap := found.of.Set.Trap()
		if !s.has(at, trap) { // Another process that shares the memory has come first.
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

// strayCleaners chooses a thread to interrupt in each space that has read-only strays, so that it removes them when it
// pauses. It prefers one whose call would not then need the tracer.
func (t *tracer) strayCleaners() func(*thread) bool {
	chosen := map[*space]*thread{}
	for _, th := range t.threads {
		if th.exiting || th.vforking || th.stuck {
			continue
		}
		for _, found := range th.space.strays {
			if found.readOnly && (chosen[th.space] == nil || !th.inKernel() || th.restartsExactly()) {
				chosen[th.space] = th
			}
		}
	}
	return func(th *thread) bool { return chosen[th.space] == th }
}

// beginMprotect handles the start of that call. A seccomp filter may forbid what removeReadOnlyStrays injects, so under
// one the strays are taken out now, while shared memory that is to become read-only code is still writable.
func (t *tracer) beginMprotect(th *thread) {
	s, args := th.space, th.call.args
	if len(th.filters) == 0 || args[2]&(unix.PROT_EXEC|unix.PROT_WRITE) != unix.PROT_EXEC {
		return
	}
	for at, b := range s.findStrays(pages(args[0], args[1]), func(r region) bool { return r.shared && r.Writable }) {
		if s.restoreCopy(at, b) {
			t.miss(th, b, "the program may run a copy of the code at another address")
		}
	}
}
