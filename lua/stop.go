package lua

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"probescript/internal/panics"
	"probescript/lua/internal/vm"
)

const (
	// scriptGrace and promptGrace are how long one call of Lua may go on after a request to stop.
	scriptGrace = time.Second
	promptGrace = 200 * time.Millisecond
	// maxGracePeriods is how many grace periods the call gets on a machine so busy that it hardly runs.
	maxGracePeriods = 30
	// duplicateSignalWindow is the time within which signals count as one. timeout(1), for one, sends its signal twice.
	duplicateSignalWindow = 200 * time.Millisecond
)

// stopper receives the requests to stop, on a goroutine of its own: signals, the end of -d, a failed output, and a
// panic on another goroutine.
//
// The session polls requested, and then shuts down by itself. Lua code that keeps it from doing so is interrupted: after
// a grace period if it is watched, and at a second signal in any case. Outside the REPL a third signal has its default
// action, which is the way out of a blocked system call. The probes and the commands are ended before that can happen.
type stopper struct {
	// wake receives when requested or forced may have changed.
	wake chan struct{}

	vm          *vm.VM
	halt        func() // removes the probes, and terminates the commands
	interactive bool
	signals     chan os.Signal
	pipe        chan os.Signal // never read: being notified turns SIGPIPE into EPIPE, and children do not inherit that
	ended, done chan struct{}
	deadline    *time.Timer

	interrupted atomic.Bool // by Ctrl-C in the REPL, which ends only the current line
	signalled   atomic.Bool // a signal has come, which the commands may have had too
	ending      atomic.Bool // the whole session is to end
	forced      atomic.Bool // a second signal has come, so the waiting events are not handled
	crash       atomic.Pointer[error]
	watched     atomic.Uint64 // the serial number of the watched call that is running, or 0
	calls       uint64        // the last serial number
}

func newStopper(machine *vm.VM, halt func(), interactive bool) *stopper {
	s := &stopper{
		wake: make(chan struct{}, 1), vm: machine, halt: halt, interactive: interactive,
		signals: make(chan os.Signal, 4), pipe: make(chan os.Signal, 1),
		ended: make(chan struct{}, 1), done: make(chan struct{}),
	}
	signal.Notify(s.pipe, syscall.SIGPIPE)
	signal.Notify(s.signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(s.signals, syscall.SIGHUP)
	}
	go func() {
		if crash := panics.Call(s.listen); crash != nil {
			signal.Stop(s.signals) // nothing would receive them
			s.fail(crash)
		}
	}()
	return s
}

func (s *stopper) close() {
	signal.Stop(s.signals)
	signal.Stop(s.pipe)
	if s.deadline != nil {
		s.deadline.Stop()
	}
	close(s.done)
}

// requested reports that the session, or in the REPL at least its current line, should end.
func (s *stopper) requested() bool { return s.ending.Load() || s.interrupted.Load() }

// resume forgets a Ctrl-C in the REPL.
func (s *stopper) resume() {
	s.interrupted.Store(false)
	s.signalled.Store(false)
	s.forced.Store(false)
	s.vm.Interrupt(nil)
}

// end asks for the end of the session. Any goroutine may call it.
func (s *stopper) end() {
	s.ending.Store(true)
	trySend(s.ended)
}

// fail is end for a goroutine that has panicked. The first such error is what failure returns.
func (s *stopper) fail(crash error) {
	s.crash.CompareAndSwap(nil, new(fmt.Errorf("probescript: %w", crash)))
	s.end()
	trySend(s.wake) // in case that goroutine was the listener
}

func (s *stopper) failure() error {
	if crash := s.crash.Load(); crash != nil {
		return *crash
	}
	return nil
}

func (s *stopper) endAfter(d time.Duration) { s.deadline = time.AfterFunc(d, s.end) }

// watch and unwatch enclose a call of Lua that gets only the grace period after a request to stop.
func (s *stopper) watch() {
	s.calls++
	s.watched.Store(s.calls)
}

func (s *stopper) unwatch() (was bool) { return s.watched.Swap(0) != 0 }

// listen is the goroutine of the stopper.
func (s *stopper) listen() {
	grace := scriptGrace
	if s.interactive {
		grace = promptGrace
	}
	var (
		check   <-chan time.Time
		suspect uint64         // the watched call that was running at the last check
		since   runDelaySample // when suspect was first seen
		last    time.Time      // of the first signal
	)
	halt := sync.OnceFunc(func() {
		go func() { // it can take seconds, in which further signals must be received
			if crash := panics.Call(s.halt); crash != nil {
				s.fail(crash)
			}
		}()
	})
	for {
		select {
		case <-s.done:
			return
		case <-s.ended:
		case sig := <-s.signals:
			s.signalled.Store(true)
			if !s.requested() || last.IsZero() { // a first signal, though something else may have asked for the end
				last = time.Now()
			} else if time.Since(last) > duplicateSignalWindow {
				s.force()
			}
			if s.interactive && (sig == syscall.SIGINT || sig == syscall.SIGQUIT) {
				s.interrupted.Store(true)
			} else {
				s.ending.Store(true)
			}
		case <-check:
			check = nil
			if s.requested() && suspect != 0 && suspect == s.watched.Load() {
				if time.Since(since.at) > maxGracePeriods*grace || since.elapsedWithoutDelay(sampleRunDelay()) > grace/2 {
					s.vm.Interrupt(errStuck)
				}
			}
			if s.ending.Load() {
				halt()
			}
		}
		if s.ending.Load() && s.forced.Load() { // the next signal may leave no time for it
			halt()
		}
		if check == nil && s.requested() {
			if running := s.watched.Load(); running != suspect {
				suspect, since = running, sampleRunDelay()
			}
			check = time.After(grace)
		}
		trySend(s.wake)
	}
}

// force handles a second signal.
func (s *stopper) force() {
	s.forced.Store(true)
	s.vm.Interrupt(errStuck)
	if !s.interactive {
		signal.Stop(s.signals)
	}
}

// trySend signals on a buffered channel, unless a signal is waiting there already.
func trySend(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
