package lua

import (
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"
)

type timer struct {
	fn       *lua.LFunction
	due      time.Time
	interval time.Duration
	repeats  bool
}

// every(seconds, f)
func (s *session) every(a args) int {
	interval := a.seconds(1)
	if interval == 0 {
		a.refuse(1, "the interval must be more than 0")
	}
	s.addTimer(interval, a.function(2), true)
	return 0
}

// after(seconds, f)
func (s *session) after(a args) int {
	s.addTimer(a.seconds(1), a.function(2), false)
	return 0
}

func (s *session) addTimer(interval time.Duration, fn *lua.LFunction, repeats bool) {
	if !s.stopped {
		s.timers = append(s.timers, &timer{fn, time.Now().Add(interval), interval, repeats})
	}
}

// nextTimer returns the timer that is due first, or nil.
func (s *session) nextTimer() *timer {
	if len(s.timers) == 0 {
		return nil
	}
	return slices.MinFunc(s.timers, func(a, b *timer) int { return a.due.Compare(b.due) })
}

// fire runs a timer that is due. One that repeats keeps its rhythm, and skips the beats that it has missed.
func (s *session) fire(t *timer) error {
	s.offloader.Collect()
	s.audit.expire()
	err := s.callback(t.fn, nil)
	s.review()
	s.audit.linked = false
	if t.repeats && err == nil {
		t.due = t.due.Add(time.Since(t.due).Truncate(t.interval) + t.interval)
		return nil
	}
	s.audit.link() // while the timer is still known
	s.timers = slices.DeleteFunc(s.timers, func(other *timer) bool { return other == t })
	if isFailure(err) {
		return s.survive(err, "the timer is cancelled")
	}
	return err
}
