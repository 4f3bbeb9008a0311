package tracer

import (
	"testing"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs" // Every address is in units of one scratch pad.
)

func TestGapNear(t *testing.T) {
	const pad, reach = scratchPadSize, 100 * scratchPadSize
	for _, c := range []struct {
		name     string
		mapped   []span
		at, want uint64
	}{
		{"just below the program", []span{{50, 60}, {500, 510}}, 55, 49},
		{"the nearest gap below", []span{{20, 30}, {40, 50}, {50, 60}}, 55, 39},
		{"no room below", []span{{1, 60}, {500, 510}}, 55, 154},
		{"the gap below is out of reach", []span{{10, 300}, {320, 500}}, 250, 319},
		{"no room within reach", []span{{1, 400}, {500, 510}}, 200, 0},
	} {
		var all regions
		for _, p := range c.mapped {
			all = append(all, region{procfs.Region{Start: addr.Runtime(p.start * pad), End: addr.Runtime(p.end * pad)}})
		}
		if got := all.gapNear(c.at*pad, reach); got != c.want*pad {
			t.Errorf("%s: got %#x, want %#x", c.name, got, c.want*pad)
		}
	}
}
