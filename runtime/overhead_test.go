package runtime

import (
	"slices"
	"testing"
)

func TestTheDearestProbesAreShedUntilTheRestFit(t *testing.T) {
	calls := &extents{}
	gate := &Probe{Name: "calls", kept: &keptQuery{extents: calls}}
	a, b, c, d := &Probe{Name: "a"}, &Probe{Name: "b"}, &Probe{Name: "c"}, &Probe{Name: "d"}
	calls.probes, calls.users, d.filter.under = []*Probe{gate}, []*Probe{d}, calls
	for limit, want := range map[float64][]string{1: nil, 0.5: {"b"}, 0.05: {"b", "d"}, 0.02: {"b", "d", "c"}} {
		var shed []string
		m := &meter{limit: limit, shed: func(p *Probe, _ string) { shed = append(shed, p.Name) }}
		if m.enforce(map[*Probe]float64{a: 0.01, b: 0.5, c: 0.03, d: 0.001, gate: 0.2}); !slices.Equal(shed, want) {
			t.Errorf("for a limit of %v, %q were shed; want %q", limit, shed, want)
		}
	}
}
