package lua

import (
	"errors"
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
	// scriptGrace and promptGrace are how long one piece of Lua may go on once a stop was asked for.
	scriptGrace = time.Second
	promptGrace = 200 * time.Millisecond
	// maxStarved is how many of those it gets if a busy machine hardly lets it run.
	maxStarved = 30
	// echo is the time within which signals count as one. timeout(1), for one, sends its signal twice.
	echo = 200 * time.Millisecond
)

// errStuck unwinds Lua that kept running after a stop was asked for.
var errStuck = errors.New("was still running, and has been stopped")

// stopper hears the requests to stop, on a goroutine of its own: signals, the end of -d, a failed output, and a
// panic on another goroutine.
//
// The session polls asked, and so winds down by itself. Lua that keeps it from doing so is interrupted: after a grace
// period if it is watched, and at a further signal in any case. Outside the REPL, the signal after that has its
// default action, which is the way out of a blocked system call. The probes and the commands do not wait for that.
type stopper struct {
	// wake receives when asked or insisted may have changed.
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
	over        atomic.Bool
	insisted    atomic.Bool
	crash       atomic.Pointer[error]
	watched     atomic.Uint64 // the number of the piece of Lua that is running, or 0
	pieces      uint64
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
			signal.Stop(s.signals) // nothing would hear them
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

// asked reports that the session, or in the REPL at least its current line, should wind down.
func (s *stopper) asked() bool { return s.over.Load() || s.interrupted.Load() }

// resume forgets a Ctrl-C in the REPL.
func (s *stopper) resume() {
	s.interrupted.Store(false)
	s.signalled.Store(false)
	s.insisted.Store(false)
	s.vm.Interrupt(nil)
}

// end asks for the end of the session. Any goroutine may call it.
func (s *stopper) end() {
	s.over.Store(true)
	nudge(s.ended)
}

// fail is end for a goroutine that has panicked. The first such error is what failure returns.
func (s *stopper) fail(crash error) {
	s.crash.CompareAndSwap(nil, new(fmt.Errorf("probescript: %w", crash)))
	s.end()
	nudge(s.wake) // in case that goroutine was the listener
}

func (s *stopper) failure() error {
	if crash := s.crash.Load(); crash != nil {
		return *crash
	}
	return nil
}

func (s *stopper) endAfter(d time.Duration) { s.deadline = time.AfterFunc(d, s.end) }

// watch and unwatch enclose a piece of Lua that has only the grace period once a stop is asked for.
func (s *stopper) watch() {
	s.pieces++
	s.watched.Store(s.pieces)
}

func (s *stopper) unwatch() (was bool) { return s.watched.Swap(0) != 0 }

func (s *stopper) listen() {
	grace := scriptGrace
	if s.interactive {
		grace = promptGrace
	}
	var (
		check   <-chan time.Time
		suspect uint64
		since   moment // when it was first suspected
		last    time.Time
	)
	halt := sync.OnceFunc(func() {
		go func() { // it can take seconds, in which further signals must be heard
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
			if !s.asked() || last.IsZero() { // a first signal, though something else may have asked for the end
				last = time.Now()
			} else if time.Since(last) > echo {
				s.insist()
			}
			if s.interactive && (sig == syscall.SIGINT || sig == syscall.SIGQUIT) {
				s.interrupted.Store(true)
			} else {
				s.over.Store(true)
			}
		case <-check:
			if check = nil; s.asked() && suspect != 0 && suspect == s.watched.Load() {
				if time.Since(since.at) > maxStarved*grace || since.unhinderedUntil(thisMoment()) > grace/2 {
					s.vm.Interrupt(errStuck)
				}
			}
			if s.over.Load() {
				halt()
			}
		}
		if s.over.Load() && s.insisted.Load() { // the next signal may leave no time for it
			halt()
		}
		if check == nil && s.asked() {
			if running := s.watched.Load(); running != suspect {
				suspect, since = running, thisMoment()
			}
			check = time.After(grace)
		}
		nudge(s.wake)
	}
}

func (s *stopper) insist() {
	s.insisted.Store(true)
	s.vm.Interrupt(errStuck)
	if !s.interactive {
		signal.Stop(s.signals)
	}
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
