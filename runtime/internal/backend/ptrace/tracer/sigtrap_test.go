package tracer

import (
	"testing"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/seccomp"
)

const someHandler = 0x11200

func TestHitResetsHandler(t *testing.T) {
	for _, c := range []struct {
		handler, mask uint64
		want          bool
	}{
		{sigDefault, 0, false},
		{sigDefault, trapBit, false},
		{sigIgnore, 0, true},
		{someHandler, 0, false},
		{someHandler, ^uint64(trapBit), false},
		{someHandler, trapBit, true},
	} {
		th := fakeThread(t)
		other := th.addSibling()
		th.trapHandler, th.mask = c.handler, c.mask
		if resets, seen := th.hitResetsHandler(), th.tracer.mayBeReset(other); resets != c.want || seen != c.want {
			t.Errorf("%+v: a hit resets it: %t, another thread may see that: %t", c, resets, seen)
		}
	}
}

func TestChooseProtection(t *testing.T) {
	type sets = map[string]uint64
	allowAll := []seccomp.Filter{{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}}
	blocked := sets{"SigBlk": trapBit}
	// In each row the program has a handler, blocks SIGTRAP and forbids rt_sigaction, unless the change says otherwise.
	for _, c := range []struct {
		name   string
		change func(*thread)
		signal unix.Signal
		status sets
		want   protection
	}{
		{"about to run code", nil, 0, blocked, byUnblocking},
		{"no filter", func(th *thread) { th.filters = nil }, 0, blocked, noProtection},
		{"rt_sigaction is allowed", func(th *thread) { th.filters = allowAll }, 0, blocked, noProtection},
		{"it is, but the handler is not known", func(th *thread) { th.filters, th.trapHandler = allowAll, unknownHandler }, 0, blocked, byUnblocking},
		{"not blocked", func(th *thread) { th.mask = 0 }, 0, nil, noProtection},
		{"no handler", func(th *thread) { th.trapHandler = sigDefault }, 0, blocked, noProtection},
		{"ignored", func(th *thread) { th.trapHandler, th.mask = sigIgnore, 0 }, 0, nil, bySuspending},
		{"entering a call", func(th *thread) { th.call.active = true }, 0, blocked, noProtection},
		{"entering a call while suspended", func(th *thread) { th.call.active, th.suspendedForTrap = true, true }, 0, blocked, bySuspending},
		{"taking a signal", nil, unix.SIGUSR1, blocked, noProtection},
		{"leaving ppoll", nil, 0, sets{"SigBlk": 0}, bySuspending},
		{"pending for the thread", nil, 0, sets{"SigBlk": trapBit, "SigPnd": trapBit}, bySuspending},
		{"pending for the process", nil, 0, sets{"SigBlk": trapBit, "ShdPnd": trapBit}, bySuspending},
		{"another signal is pending", nil, 0, sets{"SigBlk": trapBit, "ShdPnd": signalBit(unix.SIGUSR1)}, byUnblocking},
	} {
		th := fakeThread(t)
		th.trapHandler, th.mask, th.filters = someHandler, trapBit, forbidAll
		if got := th.change(c.change).chooseProtection(c.signal, func(set string) uint64 { return c.status[set] }); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
