package process

import (
	"slices"
	"testing"

	"probescript/internal/addr"
)

func TestNearestMappings(t *testing.T) {
	code := func(start, end addr.Runtime) mapping { return mapping{start: start, end: end} }
	gone := func(start, end addr.Runtime) mapping { return mapping{start: start, end: end, unmapped: true} }
	for name, test := range map[string]struct {
		mappings    []mapping
		near, below []addr.Runtime
	}{
		"both sides":  {[]mapping{code(10, 20), code(70, 80), code(90, 95), code(30, 40)}, []addr.Runtime{30, 70}, []addr.Runtime{30, 10}},
		"newer above": {[]mapping{code(30, 40), code(70, 80)}, []addr.Runtime{70, 30}, []addr.Runtime{30}},
		"mapped over": {[]mapping{code(40, 45), code(30, 60)}, []addr.Runtime{30}, []addr.Runtime{40, 30}},
		"polled while it was loaded": {
			[]mapping{code(30, 60), gone(30, 60), code(30, 35), code(45, 60), gone(45, 60)}, []addr.Runtime{30}, []addr.Runtime{30},
		},
		"mapped again": {[]mapping{code(30, 40), gone(30, 40), code(30, 40)}, []addr.Runtime{30}, []addr.Runtime{30}},
	} {
		s := Space{mappings: test.mappings}
		if near, below := s.Near(50), s.Below(50); !slices.Equal(near, test.near) || !slices.Equal(below, test.below) {
			t.Errorf("%s: near %v and below %v, want %v and %v", name, near, below, test.near, test.below)
		}
	}
}
