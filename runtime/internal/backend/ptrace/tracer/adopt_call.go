package tracer

import (
	"fmt"
	"os"
	"strings"
	"time"

	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// Calls that are under way at attach. Such a call has had no syscall-enter-stop, and the attach ends it with no
// syscall-exit-stop. By then the kernel may have overwritten its arguments. So the tracer reads the call from /proc while
// the thread still sleeps, and trusts that only if the thread's count of context switches shows that it has not run since.

// peekCall returns the call in which a thread sleeps, without stopping it (proc_pid_syscall(5)). The call's ABI is not
// known.
func peekCall(tid int) (c call) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", tid))
	a := &c.args
	if _, err := fmt.Sscan(string(text), &c.number, &a[0], &a[1], &a[2], &a[3], &a[4], &a[5], &c.sp, &c.next); err != nil {
		c.next = 0
	}
	for _, set := range host.sets[:2] {
		if c.next != 0 && abis[set].names[c.number].mayHaveTimeout() && c.asleep == (lastRun{}) {
			c.asleep = readLastRun(tid)
		}
	}
	return c
}

// peekAgain repeats peekCall just before a thread is interrupted. If an ignored signal has woken the thread since it
// was seized, the earlier result is the better one and is kept.
func (th *thread) peekAgain() {
	c, same := &th.call, false
	if c.asleep.sleeps != 0 {
		more := readLastRun(th.tid).sleeps - c.asleep.sleeps
		same = more == 0 || more == 1 && strings.HasPrefix(procfs.Status(th.tid, "State"), "t")
	}
	if !same {
		*c = peekCall(th.tid)
	}
	for _, set := range host.sets[:2] {
		if saved := th.saveInput(abis[set].names[c.number], c.args); saved != nil && c.next != 0 && isAsleep(th.tid) {
			c.savedInput = saved
		}
	}
}

// adoptCall records the call that a thread was in when it was seized. That call has ended without a syscall-exit-stop.
func (th *thread) adoptCall(r *step.Regs, number uint64, args [6]uint64, next uint64) {
	peeked := th.call
	th.noteCall(abiOf(r), number, args, next, r.SP())
	th.call.began = time.Now()
	th.call.takePeeked(&peeked, args, func() int { return readLastRun(th.tid).sleeps })
}

// takePeeked copies what peekCall has learned, as far as that is known to be about this call. args are the argument
// registers, and sleeps returns the thread's voluntary context switches now that it has stopped.
func (c *call) takePeeked(peeked *call, args [6]uint64, sleeps func() int) {
	if peeked.next != c.next || peeked.sp != c.sp {
		return
	}
	if peeked.args == args {
		c.savedInput, c.inherited = peeked.savedInput, peeked.inherited
	}
	// A loop makes the same call again, but then the thread has slept more often than just for this stop.
	if peeked.asleep.at != 0 && sleeps() <= peeked.asleep.sleeps+1 {
		c.asleep = peeked.asleep
	}
}
