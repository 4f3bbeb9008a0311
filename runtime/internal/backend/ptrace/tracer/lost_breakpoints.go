package tracer

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Two calls can remove a breakpoint without changing a mapping or naming its address in a register: a write to
// /proc/self/mem, as hot patchers make, and process_madvise, which takes its ranges from an iovec.
// io_uring and other processes can remove one with no call that the tracer sees, which is found out only at the end.

// handleWrite handles the exit of a write, and verifies every breakpoint if that went to a process's memory.
func (t *tracer) handleWrite(th *thread, value int64) {
	if value <= 0 || len(th.space.breakpoints) == 0 {
		return
	}
	if name, _ := os.Readlink(th.pathOf(th.call.args[0])); strings.HasPrefix(name, "/proc/") && strings.HasSuffix(name, "/mem") {
		t.updateAfter(th, everywhere)
	}
}

// handleProcessMadvise handles the exit of that call as that of one madvise for each range. It may have failed halfway.
func (t *tracer) handleProcessMadvise(th *thread) {
	advice := th.call.args[3]
	if advice != unix.MADV_DONTNEED && advice != unix.MADV_DONTNEED_LOCKED {
		return
	}
	ranges, _ := th.readIovecs(th.call.args[1], th.call.args[2])
	for _, r := range ranges {
		if changed, matters := th.space.noteRemap(&call{name: sysMadvise, args: [6]uint64{r.start, r.size, advice}}, 0); matters {
			t.updateAfter(th, changed)
		}
	}
}

// noteLostBreakpoints marks the breakpoints whose instruction is back, as a process exits or execs. Removing a breakpoint
// makes the same check.
func (t *tracer) noteLostBreakpoints(th *thread) {
	for at, b := range th.space.breakpoints {
		if b.inserted && th.space.has(at, b.Code) {
			t.markMissed(th, b, "its breakpoint was removed, by io_uring or by another process")
		}
	}
}
