package main

import (
	"errors"
	"strings"
	"testing"
)

func TestVerdicts(t *testing.T) {
	gave := func(name string, value float64, faults tally) *trial {
		figures := map[figure]series{cost: {value}, extra: {value}, peak: {value}, lost: {float64(faults.lost)}}
		return &trial{tracer: tracer{name: name, ours: name == "us"}, figures: figures, tally: faults}
	}
	us, lossy, wrong := gave("us", 1, tally{}), gave("us", 1, tally{lost: 3}), gave("us", 1, tally{wrong: 1})
	slow, fast := gave("slow", 8, tally{}), gave("fast", 2, tally{})
	absent := &trial{tracer: tracer{name: "new"}, err: errors.ErrUnsupported}
	broken := &trial{tracer: tracer{name: "us", ours: true}, err: errors.New("exit status 1")}
	for _, test := range []struct {
		row  row
		want string // from the other's name on
	}{
		{row{"at the target", cost, us, []*trial{fast}, 0.5}, "fast|0.500|≤ 0.5|yes|"},
		{row{"the faster peer", cost, us, []*trial{slow, fast}, 0.25}, "fast|0.500|≤ 0.25|NO|slow: 8.00"},
		{row{"an absent peer", cost, us, []*trial{slow, absent}, 0.25}, "slow|0.125|≤ 0.25|yes|new: not to be had"},
		{row{"no peer", cost, us, []*trial{absent}, 1}, "-|-|≤ 1|NO|new: not to be had"},
		{row{"we fail", cost, broken, []*trial{fast}, 1}, "fast|-|≤ 1|NO|us: failed"},
		{row{"fast but wrong", cost, wrong, []*trial{fast}, 1}, "fast|0.500|≤ 1|NO|us: 0 lost, 1 wrong"},
		{row{"fast but lossy", cost, lossy, []*trial{fast}, 1}, "fast|0.500|≤ 1|NO|us: 3 lost, 0 wrong"},
		{row{"a lossy base", cost, us, []*trial{lossy}, 12}, "us|1.000|≤ 12|NO|us: 3 lost, 0 wrong"},
		{row{"bounded by losses", peak, lossy, []*trial{us}, 1.25}, "us|1.000|≤ 1.25|yes|us: 3 lost, 0 wrong"},
		{row{"a difference", extra, slow, []*trial{us}, 5}, "us|7.000|≤ 5|NO|"},
		{row{"none lost", lost, us, []*trial{fast}, 0}, "fast|-|≤ 0|yes|"},
		{row{"some lost", lost, lossy, []*trial{fast}, 0}, "fast|-|≤ 0|NO|us: 3 lost, 0 wrong"},
		{row{"within a limit", peak, us, nil, 1}, "-|-|≤ 1|yes|"},
		{row{"past a limit", peak, slow, nil, 1}, "-|-|≤ 1|NO|"},
		{row{"failing under a limit", peak, broken, nil, 1}, "-|-|≤ 1|NO|us: failed"},
		{row{"only reported", cost, us, []*trial{fast}, noTarget}, "fast|0.500|-|-|"},
	} {
		if got := strings.Join(test.row.cells()[4:], "|"); got != test.want {
			t.Errorf("%s: %q; want %q", test.row.name, got, test.want)
		}
	}
}
