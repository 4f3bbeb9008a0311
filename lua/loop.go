package lua

import (
	"errors"
	"fmt"
	"time"

	lua "github.com/yuin/gopher-lua"

	"probescript/runtime"
)

// maxStale bounds how long output stays in its buffer while events never pause.
const maxStale = 100 * time.Millisecond

// never is the deadline of a pump that has none.
var never time.Time

// pump handles events and runs timers until the deadline, or until done holds. Its error ends the script.
func (s *session) pump(deadline time.Time, done func() bool) error {
	if s.stop.unwatch() {
		// A script that has been told of a stop may take its time to sum up.
		defer func() {
			if !s.stop.asked() {
				s.stop.watch()
			}
		}()
	}
	s.review()
	s.audit.round()
	defer func() {
		s.offloader.Collect()
		s.audit.expire()
		s.audit.round()
	}()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	flushed := time.Now()
	for !done() {
		now := time.Now()
		if len(s.trace.Ready()) == 0 || now.Sub(flushed) > maxStale {
			s.out.Flush()
			if s.timeline != nil {
				s.timeline.Flush()
			}
			flushed = now
		}
		due, next := deadline, s.nextTimer()
		if next != nil && (deadline.IsZero() || !next.due.After(deadline)) {
			due = next.due
		} else {
			next = nil
		}
		if alarm.Stop(); !due.IsZero() {
			alarm.Reset(due.Sub(now))
		}

		var err error
		select {
		case <-s.trace.Ready():
			err = s.handleBatch()
		case <-alarm.C:
			if next == nil {
				return nil
			}
			err = s.fire(next)
		case <-s.audit.due:
			s.audit.round()
		case s.typed = <-s.awaited:
			s.awaited = nil
		case <-s.stop.wake:
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) handleBatch() error {
	for e := range s.trace.Events() {
		if err := s.handle(e); err != nil {
			return err
		}
		if len(s.audit.due) > 0 || s.stop.asked() && !s.stopped {
			break // the probes go first, and a slow handler must not hold up the news of a loss
		}
	}
	return nil
}

func (s *session) handle(e *runtime.Event) error {
	p := s.attached[e.Probe()]
	switch {
	case p == nil:
		if p = s.failed[e.Probe()]; p != nil {
			p.unhandled++
		}
		return nil
	case s.dropping:
		return nil
	case s.stopped && s.stop.insisted.Load():
		p.unhandled++
		return nil
	}
	if s.timeline != nil {
		s.addToTimeline(e)
	}
	if p.handler == nil {
		s.printEvent(e)
		return nil
	}
	s.argument[0] = s.newEvent(e)
	s.handling, s.audit.polled = p, false
	err := s.callback(p.handler, s.argument[:])
	s.handling = nil
	if err == nil {
		return nil
	}
	if !isFailure(err) {
		s.dropping = true // a handler that calls exit() has seen enough
		return err
	}
	if s.config.Interactive && !s.stopped && !s.stop.over.Load() {
		err = errors.Join(err, s.detach(p))
	} else { // the trace is ending, which removes the probe and leaves its events to be counted
		delete(s.attached, p.Probe)
		s.failed[p.Probe] = p
	}
	return s.survive(err, fmt.Sprintf("the probe on %s is detached", p.Name))
}

// callback calls a handler or a timer's function.
func (s *session) callback(fn *lua.LFunction, args []lua.LValue) error {
	s.busy = true
	s.stop.watch()
	_, err := s.vm.Call(fn, args...)
	s.stop.unwatch()
	if err == nil { // it may have been blocked in its last call, and the next function is not to blame for that
		err = s.vm.TakeInterrupt()
	}
	s.busy = false
	s.vm.Tidy()
	if err != nil {
		return blame(fn, err)
	}
	return nil
}

// survive returns a callback's error to end a script. In the REPL it reports the error and its consequence.
func (s *session) survive(err error, consequence string) error {
	if !s.config.Interactive {
		return err
	}
	s.Report(err)
	s.out.Say("%s", consequence)
	return nil
}

// drain removes the probes for good, and handles what they captured, unless a further signal says not to.
func (s *session) drain() error {
	s.audit.expire()
	s.audit.link() // while the timers are still known
	s.timers = nil
	if !s.stopped {
		s.stopped = true
		if err := s.trace.Stop(); err != nil {
			return fmt.Errorf("probescript: %w", err)
		}
	}
	var first error
	for {
		if s.dropping { // what is left is no part of the account
			for p := range s.attached {
				_ = p.Detach() // it is out of the kernel already
			}
		}
		err := s.pump(never, s.trace.Ended)
		if err == nil {
			return first
		}
		if first == nil { // the other probes' events are still due
			first = err
		}
	}
}
