package tracer

import (
	"testing"
	"time"
)

func TestParseSched(t *testing.T) {
	const text = "sleep (41, #threads: 1)\n-------\n" +
		"se.exec_start                :        1500.250000\n" +
		"se.vruntime                  :           2.000000\n" +
		"nr_switches                  :                  9\n" +
		"nr_voluntary_switches        :                  7\n" +
		"nr_involuntary_switches      :                  2\n"
	for text, want := range map[string]lastRun{text: {at: 1500250 * time.Microsecond, sleeps: 7}, "": {}} {
		if got := parseSched(text); got != want {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}

func TestFindStart(t *testing.T) {
	attach := time.Now().Add(time.Hour) // The readings then never go out of date.
	tr := &tracer{clocks: schedClocks{0: {attach, 100 * time.Second}, 1: {attach, 90 * time.Second}}}
	for name, c := range map[string]struct {
		asleep lastRun
		before time.Duration
	}{
		"the scheduler does not say":          {lastRun{}, 0},
		"it went to sleep before the attach":  {lastRun{cpu: 0, at: 70 * time.Second}, 30 * time.Second},
		"its CPU has a clock that lags":       {lastRun{cpu: 1, at: 70 * time.Second}, 20 * time.Second},
		"the estimate is later than is known": {lastRun{cpu: 1, at: 95 * time.Second}, 0},
	} {
		started := call{timing: timing{began: attach, asleep: c.asleep}}
		tr.findStart(&started)
		if got := attach.Sub(started.began); got != c.before {
			t.Errorf("%s: it began %v before the attach, want %v", name, got, c.before)
		}
	}
}
