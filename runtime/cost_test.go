package runtime

import (
	"strings"
	"testing"
	"time"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/hitcost"
	"probescript/runtime/internal/placement"
)

// losing is a back end each of whose points has lost so many hits.
type losing struct {
	backend.Backend
	hits uint64
}

func (l losing) Lost(backend.PointID) uint64 { return l.hits }

// meteredTrace returns a trace that has no back end yet, and whose warnings go to said.
func meteredTrace(said *[]string) *Trace {
	tr := newTrace(Config{Buffer: 1, Warn: func(text string) { *said = append(*said, text) }}, nil)
	tr.backend.driver = drivers[0]
	return tr
}

func TestCostsAreJudgedByHitsAndPoints(t *testing.T) {
	const push, move = true, false
	emit, note := &plan.Plan{Emit: true}, &plan.Plan{Updates: []plan.Update{{Value: plan.Now{}}}}
	stack := &plan.Plan{Emit: true, Captures: []plan.Capture{{Kind: plan.Stack}}}
	at := func(emulated bool, p *plan.Plan, atReturn bool) plan.Point {
		return plan.Point{Source: &plan.UserCode{Emulated: emulated}, Plan: p, AtReturn: atReturn}
	}
	// Each is over an hour, so that the test's own time does not count.
	for _, c := range []struct {
		points               []plan.Point
		lostRate, filterRate uint64
		want                 string
	}{
		{[]plan.Point{at(push, emit, false)}, 60_000, 0, ""},
		{[]plan.Point{at(push, emit, false)}, 0, 100_000, "1.5 µs each; probe a place"},
		{[]plan.Point{at(move, emit, false)}, 20_000, 0, "about 12% of a CPU"},
		{[]plan.Point{at(push, stack, false)}, 100_000, 0, "1.5 µs each; leave out $stack"},
		{[]plan.Point{at(push, emit, true), at(push, note, false)}, 40_000, 0, "3.5 µs each; the entry alone"},
		{[]plan.Point{{Source: plan.KernelCode{}, Plan: emit}}, 300_000, 0, ""},
		{[]plan.Point{{Source: plan.KernelCode{}, Plan: emit}}, 200_000, 200_000, "0.3 µs each"},
	} {
		var said []string
		tr := meteredTrace(&said)
		tr.meter.costs.Store(&hitcost.Costs{hitcost.Emulated: 1500, hitcost.Stepped: 6000, hitcost.Return: 2000, hitcost.InKernel: 300})
		p := &Probe{Name: "f", Sites: []resolver.Site{withPoints(resolver.Site{Returns: len(c.points) > 1}, c.points...)}, trace: tr}
		for id, planned := range c.points {
			p.placed = append(p.placed, &point{
				Point: placement.Point{Point: backend.Point{Point: planned, ID: backend.PointID(id)}}, probe: p, site: &p.Sites[0], tallies: []*plan.Tally{},
			})
		}
		tr.table.probes, tr.table.points = []*Probe{p}, p.placed
		for hours := uint64(1); hours <= 2; hours++ {
			tr.backend.open, p.filtered = losing{hits: 3600 * hours * c.lostRate}, 3600*hours*c.filterRate
			tr.queue.Push(new(backend.Hit))
			tr.meter.at = perf.Now() - uint64(time.Hour) // it may wrap, and so does the difference
			tr.meter.judge()
			tr.notes.tell()
		}
		if len(said) != min(len(c.want), 1) || !strings.Contains(strings.Join(said, ""), c.want) {
			t.Errorf("at %d lost and %d filtered a second, got %q; want %q", c.lostRate, c.filterRate, said, c.want)
		}
	}
}

func TestCostsAreMeasuredWhenTheyMatterAndCountBytes(t *testing.T) {
	var said []string
	tr := meteredTrace(&said)
	p := &Probe{Name: "f", Sites: make([]resolver.Site, 1), trace: tr}
	p.placed = []*point{{Point: placement.Point{Point: backend.Point{Point: plan.Point{Source: &plan.UserCode{}, Plan: &plan.Plan{Emit: true}}}}, probe: p, site: &p.Sites[0]}}
	tr.table.probes, tr.table.points = []*Probe{p}, p.placed
	measured := 0
	tr.meter.measure = func(*backend.Driver) (hitcost.Costs, error) {
		measured++
		return hitcost.Costs{hitcost.Byte: float64(time.Hour) / 4000}, nil
	}
	judge := func(hitsASecond uint64) {
		tr.backend.open, tr.meter.at = losing{hits: 3600 * hitsASecond}, perf.Now()-uint64(time.Hour)
		tr.meter.judge()
		tr.meter.measurer.Wait()
		tr.meter.judge()
		tr.notes.tell()
	}
	tr.queue.Push(new(backend.Hit))
	if judge(harmlessRate / 2); measured != 0 {
		t.Error("the costs were measured for a probe that is seldom hit")
	}
	tr.queue.Push(&backend.Hit{Data: make([]byte, 1000)})
	if judge(harmlessRate * 2); measured != 1 || len(said) != 1 || !strings.Contains(said[0], "about 25% of a CPU") {
		t.Errorf("measured %d times, and said %q", measured, said)
	}
}
