package main

import (
	"maps"
	"regexp"
	"testing"
)

func TestEventsAreChecked(t *testing.T) {
	for name, test := range map[string]struct {
		event  *regexp.Regexp
		output string
		want   tally
	}{
		"all there":         {anyLine, "1\n2\n3\n", tally{3, 0, 0}},
		"one lost":          {anyLine, "1\n3\n", tally{2, 1, 0}},
		"one twice":         {anyLine, "1\n2\n2\n3\n", tally{4, 0, 1}},
		"not passed":        {anyLine, "0\nnil\n4\n", tally{3, 0, 3}},
		"bpftrace's notice": {oneWordLine, "1\nLost 2 events\n\n\n", tally{1, 2, 0}},
		"ltrace's exit":     {ltraceCall, "f(1) = 2\nf(2) = 3\n+++ exited (status 0) +++\n", tally{2, 1, 0}},
		"perf's stale slot": {perfField, "(55d1) x=0\n(55d1) x=1\n(55d1) x=2\n", tally{3, 0, 1}},
	} {
		var got tally
		if got.add(find(test.event, test.output), 3); got != test.want {
			t.Errorf("%s: %+v; want %+v", name, got, test.want)
		}
	}
}

func TestMedian(t *testing.T) {
	if odd, even := (series{9, 1, 2}).median(), (series{9, 1, 4, 2}).median(); odd != 2 || even != 3 {
		t.Errorf("the medians are %v and %v; want 2 and 3", odd, even)
	}
}

func TestOffsets(t *testing.T) {
	got := offsets("p:a/f /lib/a.so:0x1139 x=%di:s32\n# p:a/g /lib/a.so:0x1\np:a/f_1 /lib/a.so:0x2a0(0x4000)\np:a/h vfs_read+92\n")
	if want := map[string]bool{"0x1139": true, "0x2a0": true, "vfs_read+92": true}; !maps.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
