package lua

import (
	"errors"
	"fmt"
	"time"

	"probescript/runtime"
)

// flushInterval is the longest that output stays in its buffer while events arrive without a pause.
const flushInterval = 100 * time.Millisecond

// noDeadline makes dispatch run until its condition holds.
var noDeadline time.Time

// dispatch is the event loop. It handles events and runs timers until the deadline, or until done holds. Its error ends
// the script.
func (s *session) dispatch(deadline time.Time, done func() bool) error {
	if s.stop.unwatch() {
		// Once run() or wait() has returned because of a stop, the script may take as long as it needs to sum up.
		defer func() {
			if !s.stop.requested() {
				s.stop.watch()
			}
		}()
	}
	s.offload.review()
	s.bounds.publish()
	defer func() {
		s.offload.collect()
		s.bounds.invalidate()
		s.bounds.publish()
	}()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	flushed := time.Now()
	for !done() {
		now := time.Now()
		if len(s.trace.Ready()) == 0 || now.Sub(flushed) > flushInterval {
			s.out.Flush()
			s.outputs.flushTimeline()
			flushed = now
		}
		due, next := deadline, s.timers.next()
		if next != nil && (deadline.IsZero() || !next.due.After(deadline)) {
			due = next.due
		} else {
			next = nil
		}
		alarm.Stop()
		if !due.IsZero() {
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
		case <-s.bounds.tick:
			s.bounds.publish()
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

// handleBatch handles the events that are ready. It returns early so that a slow handler delays neither the report of a
// loss nor the removal of the probes.
func (s *session) handleBatch() error {
	for e := range s.trace.Events() {
		if err := s.handle(e); err != nil {
			return err
		}
		if len(s.bounds.tick) > 0 || s.stop.requested() && !s.phase.ended() {
			break
		}
	}
	return nil
}

// handle gives one event to its probe's handler, or prints it. It allocates at most the event that Lua sees.
func (s *session) handle(e *runtime.Event) error {
	p := s.probes.attached[e.Probe()]
	switch {
	case p == nil:
		s.probes.countUnhandled(e.Probe())
		return nil
	case s.probes.discarding:
		return nil
	case s.phase.ended() && s.stop.forced.Load():
		p.unhandled++
		return nil
	}
	if s.outputs.timeline != nil {
		s.outputs.addToTimeline(e)
	}
	if p.handler == nil {
		s.outputs.printEvent(e)
		return nil
	}
	s.bounds.enterHandler(p)
	err := s.callbacks.call(p.handler, s.events.arguments(e))
	s.bounds.leaveHandler()
	if err == nil {
		return nil
	}
	if errors.Is(err, errInterrupted) { // the later events are still due
		p.unhandled++
		return err
	}
	if !isFailure(err) {
		s.probes.discarding = true // the handler called exit(), so no later event is handled
		return err
	}
	if s.config.Interactive && !s.phase.ended() && !s.stop.ending.Load() {
		err = errors.Join(err, s.probes.detach(p))
	} else { // the trace is ending, which removes the probe and leaves its events to be counted
		s.probes.markFailed(p)
	}
	return s.callbackFailed(err, fmt.Sprintf("the probe on %s is detached", p.Name))
}

// fire runs a timer that is due.
func (s *session) fire(t *timer) error {
	s.offload.collect()
	s.bounds.invalidate()
	err := s.callbacks.call(t.fn, nil)
	s.offload.review()
	s.bounds.invalidateLinks()
	if t.repeats && err == nil {
		t.reschedule()
		return nil
	}
	s.bounds.link() // while the analysis can still see the timer's function
	s.timers.remove(t)
	if isFailure(err) {
		return s.callbackFailed(err, "the timer is cancelled")
	}
	return err
}

// callbackFailed returns the error of a handler or a timer, which ends a script. The REPL goes on, so there it prints
// the error and its consequence, and returns nil.
func (s *session) callbackFailed(err error, consequence string) error {
	if !s.config.Interactive {
		return err
	}
	s.Report(err)
	s.out.Say("%s", consequence)
	return nil
}

// drain removes the probes for good, and handles the events that they captured, unless a second signal says not to.
func (s *session) drain() error {
	s.bounds.invalidate()
	s.bounds.link() // while the analysis can still see the timers' functions
	s.timers.removeAll()
	if !s.phase.ended() {
		s.phase.end()
		if err := s.trace.Stop(); err != nil {
			return fmt.Errorf("probescript: %w", err)
		}
	}
	var first error
	for { // after one handler has failed, the other probes' events are still due
		s.probes.dropDiscarded()
		err := s.dispatch(noDeadline, s.trace.Ended)
		if err == nil {
			return first
		}
		if first == nil {
			first = err
		}
	}
}
