package tracer

import (
	"testing"
	"time"
)

func TestBlamesIgnoredSignal(t *testing.T) {
	d, now := openDescriptors(t), time.Now()
	for _, c := range []struct {
		name string
		fd   uint64
		// These say how long ago the signal was taken, and the thread left its previous call.
		signal, lastExit time.Duration
		want             bool
	}{
		{"just now", d.stream, time.Millisecond, time.Minute, true},
		{"before this call", d.pipe, 2 * time.Millisecond, time.Millisecond, false},
		{"long ago, on a pipe", d.pipe, time.Second, time.Minute, true},
		{"long ago, on a socket", d.stream, time.Second, time.Minute, false},
		{"long ago, on a terminal", d.vtime, time.Second, time.Minute, false},
	} {
		th := fakeCall(t, sysWrite, args{c.fd})
		th.ignoredAt, th.lastExit = now.Add(-c.signal), now.Add(-c.lastExit)
		if got := th.blamesIgnoredSignal(now); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}
