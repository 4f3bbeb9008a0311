package lua

import (
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// timer is one call of every or after.
type timer struct {
	fn       *lua.LFunction
	due      time.Time
	interval time.Duration
	repeats  bool
}

// reschedule moves a repeating timer to its next tick. It does not drift, and it skips the ticks that it has missed.
func (t *timer) reschedule() {
	t.due = t.due.Add(time.Since(t.due).Truncate(t.interval) + t.interval)
}

// timers holds the timers that have yet to fire. The event loop runs them.
type timers struct {
	phase *phase
	all   []*timer
}

// every(seconds, f)
func (ts *timers) every(a args) int {
	interval := a.seconds(1)
	if interval == 0 {
		a.refuse(1, "the interval must be more than 0")
	}
	ts.add(interval, a.function(2), true)
	return 0
}

// after(seconds, f)
func (ts *timers) after(a args) int {
	ts.add(a.seconds(1), a.function(2), false)
	return 0
}

// add starts a timer, unless the trace has ended.
func (ts *timers) add(interval time.Duration, fn *lua.LFunction, repeats bool) {
	if !ts.phase.ended() {
		ts.all = append(ts.all, &timer{fn, time.Now().Add(interval), interval, repeats})
	}
}

// next returns the timer that is due first, or nil.
func (ts *timers) next() *timer {
	if len(ts.all) == 0 {
		return nil
	}
	return slices.MinFunc(ts.all, func(a, b *timer) int { return a.due.Compare(b.due) })
}

// restart counts each timer's interval from now.
func (ts *timers) restart() {
	now := time.Now()
	for _, t := range ts.all {
		t.due = now.Add(t.interval)
	}
}

func (ts *timers) remove(t *timer) {
	ts.all = slices.DeleteFunc(ts.all, func(other *timer) bool { return other == t })
}

func (ts *timers) removeAll() { ts.all = nil }
