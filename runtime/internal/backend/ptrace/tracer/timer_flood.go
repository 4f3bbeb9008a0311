package tracer

import (
	"time"

	"golang.org/x/sys/unix"
)

// Fast timers. A signal costs a traced thread several stops. If a periodic timer expires again meanwhile, the thread runs
// nothing but its handler, for ever. So when a timer's signal finds a thread where the previous one did, the thread
// afterwards gets a short respite with that signal blocked. The respite ends at its next stop, so the program never sees
// that mask. The timer merges the expirations, as it does on a busy machine.
//
// A fork, and a write to a terminal, are restarted if a signal is pending when they begin. So they get a respite too.

// respiteLength is how long a signal is delayed, unless the tracer itself is late.
const respiteLength = 500 * time.Microsecond

// timerState is what the tracer knows of the timers that signal a thread.
type timerState struct {
	lastExpiry map[unix.Signal]expiry
	// fastTimers are the signals that a respite blocks. starving are those whose last two expiries were alike, and
	// respiteDue are those for which one begins as soon as the program does not block them.
	fastTimers, starving, respiteDue uint64
	// starvedCall is the last call that a fast timer has interrupted.
	starvedCall frameLocation
	// respiteAlarm is set during a respite, which ends at respiteEnd.
	respiteAlarm *time.Timer
	respiteEnd   time.Time
}

// expiry is a timer, and the instruction at which its signal has found a thread.
type expiry struct {
	timer uint32
	pc    uint64
}

// noteTimer is called before a signal is delivered.
func (th *thread) noteTimer(info *siginfo, pc uint64) {
	const byTimer, byKernel = -2, 0x80 // SI_TIMER and SI_KERNEL
	signal := unix.Signal(info.signal)
	isItimer := info.code == byKernel && (signal == unix.SIGALRM || signal == unix.SIGVTALRM || signal == unix.SIGPROF)
	if !isItimer && info.code != byTimer || signalBit(signal)&faultSignals != 0 {
		return
	}
	now := expiry{uint32(info.address), pc} // si_timerid lies where si_addr does.
	th.starving &^= signalBit(signal)
	if th.lastExpiry[signal] == now {
		th.starving |= signalBit(signal)
		th.fastTimers |= signalBit(signal)
		th.respiteDue |= signalBit(signal)
	}
	if c := &th.call; c.restarting && th.fastTimers&signalBit(signal) != 0 {
		th.starvedCall = frameLocation{c.next, c.sp}
	}
	if th.lastExpiry == nil {
		th.lastExpiry = map[unix.Signal]expiry{}
	}
	th.lastExpiry[signal] = now
}

// afterHandler is called when a signal handler has returned. With SA_NODEFER, that handler has used up the respite.
func (s *timerState) afterHandler() { s.respiteDue |= s.starving }

// beginRespite is called before a thread is resumed with a signal, or with 0. It returns the signals to block until the
// thread's next stop.
func (t *tracer) beginRespite(th *thread, signal unix.Signal) uint64 {
	c, handled := &th.call, th.respiteDue&^th.mask // A signal is blocked while its handler runs.
	switch {
	case signal != 0 || th.detaching:
		return 0
	case c.active && th.starvedCall == frameLocation{c.next, c.sp} && (c.name.clones() || c.name.sends()):
		th.starvedCall, c.inRespite = frameLocation{}, true
		if c.name.clones() { // The alarm would only restart it again.
			return th.fastTimers
		}
	case handled == 0 || c.active:
		return 0
	}
	th.respiteDue &^= handled
	th.respiteEnd, th.respiteAlarm = time.Now().Add(respiteLength), time.AfterFunc(respiteLength, t.wakeUp)
	return th.fastTimers
}

func (s *timerState) endRespite() {
	if s.respiteAlarm != nil {
		s.respiteAlarm.Stop()
		s.respiteAlarm = nil
	}
}

func (s *timerState) respiteIsOver() bool {
	return s.respiteAlarm != nil && !time.Now().Before(s.respiteEnd)
}
