package lua

import (
	"cmp"
	"fmt"

	"probescript/internal/value"
	"probescript/lua/internal/output/timeline"
	"probescript/runtime"
)

// addToTimeline writes an event to the file of --timeline.
func (s *session) addToTimeline(e *runtime.Event) {
	site := e.Site()
	entry := timeline.Event{Name: cmp.Or(site.Func, e.Probe().Name), Comm: e.Comm(), PID: e.PID, TID: e.TID, Time: uint64(e.Time)}
	var reasons []value.Member
	for i, name := range e.Names() {
		v := e.Value(i)
		if name == "duration" && v.Kind != value.KindAbsent && site.Timed {
			entry.IsSpan, entry.Duration = true, v.Bits
		} else {
			entry.Values, reasons = append(entry.Values, member(name, v)), appendReasons(reasons, name, v)
		}
	}
	if reasons != nil {
		entry.Values = append(entry.Values, member("$why", record(reasons...)))
	}
	entry.Values = append(entry.Values, member("$probe", text(e.Probe().Name)))
	s.timeline.Add(&entry)
}

// openTimeline creates the file of --timeline, if that was given. A write that fails ends the trace.
func (s *session) openTimeline() (err error) {
	if s.config.Timeline != "" {
		if s.timeline, err = timeline.Create(s.config.Timeline, s.stop.end); err != nil {
			return fmt.Errorf("--timeline: %w", err)
		}
	}
	return nil
}

// closeTimeline completes that file.
func (s *session) closeTimeline() error {
	w := s.timeline
	if s.timeline = nil; w != nil {
		if err := w.Close(); err != nil {
			return fmt.Errorf("probescript: the timeline is incomplete: %w", err)
		}
	}
	return nil
}
