package perf

import (
	"slices"
	"testing"
)

func TestParseCPUs(t *testing.T) {
	if got, err := parseCPUs("0-2,5,8-9"); err != nil || !slices.Equal(got, []int{0, 1, 2, 5, 8, 9}) {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := parseCPUs(""); err == nil {
		t.Errorf("an empty list gives %v", got)
	}
}
