package main

import (
	"maps"
	"testing"
)

func TestMedian(t *testing.T) {
	if odd, even := (series{9, 1, 2}).median(), (series{9, 1, 4, 2}).median(); odd != 2 || even != 3 {
		t.Errorf("the medians are %v and %v; want 2 and 3", odd, even)
	}
}

func TestRunsAreComparedInPairs(t *testing.T) {
	// The machine slows between the two tools' second runs, and the base has one run less.
	if got := (series{1, 1, 3, 3}).over(series{2, 6, 6}).median(); got != 0.5 {
		t.Errorf("the ratio is %v; want 0.5", got)
	}
}

func TestOffsets(t *testing.T) {
	got := offsets("p:a/f /lib/a.so:0x1139 x=%di:s32\n# p:a/g /lib/a.so:0x1\np:a/f_1 /lib/a.so:0x2a0(0x4000)\np:a/h vfs_read+92\n")
	if want := map[string]bool{"0x1139": true, "0x2a0": true, "vfs_read+92": true}; !maps.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestAddedIsLessTheUntracedTime(t *testing.T) {
	if got, err := added("loop took 9000 ns\n", "loop took 1000 ns\n", 4); got != 2 || err != nil {
		t.Errorf("got %v, %v; want 2", got, err)
	}
	if _, err := added("", "loop took 1000 ns\n", 4); err == nil {
		t.Error("a loop that did not finish has a cost")
	}
}
