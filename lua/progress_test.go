package lua

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressThatPanicsIsDropped(t *testing.T) {
	synctest.Test(t, func(*testing.T) { // it fails by ending the process
		done := showProgress((*strings.Builder)(nil), false, "f")
		time.Sleep(time.Minute)
		done()
	})
}

func TestProgressIsShownAfterASecond(t *testing.T) {
	for _, c := range []struct {
		takes time.Duration
		quiet bool
		want  string
	}{
		{999 * time.Millisecond, false, ""},
		{time.Minute, false, `reading debug information for big:\x1bf ...` + "\n"},
		{time.Minute, true, ""},
	} {
		synctest.Test(t, func(t *testing.T) { // on its clock, no real time passes
			var out strings.Builder
			done := showProgress(&out, c.quiet, "big:\x1bf")
			time.Sleep(c.takes)
			done()
			if time.Sleep(time.Hour); out.String() != c.want {
				t.Errorf("%+v: got %q", c, out.String())
			}
		})
	}
}
