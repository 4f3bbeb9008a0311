package tracer

import (
	"testing"
	"time"
)

func TestTakePeeked(t *testing.T) {
	peeked := call{next: inLibc, sp: 0x500, args: args{3}, timing: timing{asleep: lastRun{at: time.Second, sleeps: 7}, inherited: time.Now()}}
	for _, c := range []struct {
		name                      string
		next, sp, fd              uint64
		sleeps                    int
		takesStart, takesDeadline bool
	}{
		{"the same call", inLibc, 0x500, 3, 8, true, true},
		{"the next turn of a loop", inLibc, 0x500, 3, 9, false, true},
		{"other arguments", inLibc, 0x500, 4, 9, false, false},
		{"another instruction", inProgram, 0x500, 3, 8, false, false},
		{"another frame", inLibc, 0x400, 3, 8, false, false},
	} {
		now := call{next: c.next, sp: c.sp}
		now.takePeeked(&peeked, args{c.fd}, func() int { return c.sleeps })
		if start, deadline := now.asleep.at != 0, !now.inherited.IsZero(); start != c.takesStart || deadline != c.takesDeadline {
			t.Errorf("%s: took the start: %t, the deadline: %t", c.name, start, deadline)
		}
	}
}
