package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"probescript/resolver"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/placement"
)

// attachOrRecall is attach, without the handlers if the kernel takes the points only then.
func (pl *placer) attachOrRecall(probes []*Probe) ([]*point, error) {
	points, refusal := pl.attach(probes, true)
	if refusal == nil || !slices.ContainsFunc(points, func(pt *point) bool { return pt.tallies != nil }) {
		return points, refusal
	}
	points, err := pl.attach(probes, false)
	if err == nil {
		for _, p := range probes {
			pl.offloader.recall(p.whole())
		}
		pl.notes.explain("the handlers run in Lua after all: " + refusal.Error())
	}
	return points, err
}

// attach gives the points of the probes to the back end. Until they are entered in the table, their hits are dropped.
func (pl *placer) attach(probes []*Probe, withHandlers bool) ([]*point, error) {
	policy, first := pl.policy(), backend.PointID(len(pl.table.points))
	points := pl.number(probes, policy)
	if total := int(first) + len(points); total > backend.MaxPoints {
		return nil, fmt.Errorf("one trace can place %d points in all, and this makes %d; probe fewer sites", backend.MaxPoints, total)
	}
	var live []*placement.Point
	for _, p := range pl.table.probes {
		live = append(live, placements(p.placed)...)
	}
	arranged, err := policy.Arrange(placements(points), live)
	if refusal, ok := errors.AsType[*placement.Error](err); ok {
		return nil, &ProbeError{points[refusal.Point-first].probe, refusal.Err}
	}
	for _, pt := range arranged.Contested {
		points[pt.ID-first].probe.mayMiss(pt.Name + " shares an instruction with a breakpoint that may be a debugger's")
	}
	pl.table.points = append(pl.table.points, make([]*point, len(points))...)
	if withHandlers {
		ordered := make([]*point, len(arranged.Order))
		for i, pt := range arranged.Order {
			ordered[i] = points[pt.ID-first]
		}
		pl.offloader.addHandlers(ordered)
	}
	batch := make([]backend.Point, len(arranged.Order))
	for i, pt := range arranged.Order {
		batch[i] = pt.Point
	}
	if err := pl.backend.attach(batch, arranged.Refused); err != nil || len(arranged.Refused) == 0 {
		return points, err
	}
	return pl.dropRefused(probes, points, arranged.Refused)
}

func placements(points []*point) []*placement.Point {
	all := make([]*placement.Point, len(points))
	for i, pt := range points {
		all[i] = &pt.Point
	}
	return all
}

// number returns the points that the policy chooses for the sites of some probes, with the next ids in order.
func (pl *placer) number(probes []*Probe, policy *placement.Policy) (points []*point) {
	all, next := slices.Concat(pl.table.probes, probes), backend.PointID(len(pl.table.points))
	pointsOf := policy.ChoosePoints(sitesOf(all), func() bool { return slices.ContainsFunc(all, (*Probe).copiesStacks) })
	for _, p := range probes {
		owner := p.whole()
		if owner.id == nil && len(p.Sites) > 0 {
			owner.id = new(next)
		}
		for i := range p.Sites {
			if p.origins[i].isVoid() {
				continue
			}
			site, first := &p.Sites[i], next
			chosen, inexact := pointsOf(p.Name, site)
			p.bound, owner.bound = p.bound.Join(inexact), owner.bound.Join(inexact)
			for _, planned := range chosen {
				numbered := backend.Point{Point: planned, ID: next, Site: first, Probe: *owner.id}
				pt := &point{Point: placement.Point{Point: numbered, Name: p.Name, Own: planned.Address}, probe: p, site: site, origin: p.origins[i]}
				for _, field := range planned.Fields {
					pt.names = append(pt.names, field.Name)
				}
				points, next = append(points, pt), next+1
			}
		}
	}
	return points
}

// blame finds the probe that made a batch fail with err, by attaching them one after another for a moment.
func (pl *placer) blame(probes []*Probe, err error) error {
	if _, known := errors.AsType[*ProbeError](err); known {
		return err
	}
	if len(probes) == 1 {
		return &ProbeError{probes[0], err}
	}
	var tried []*point
	for _, p := range probes {
		points, failure := pl.attach([]*Probe{p}, true)
		if failure != nil {
			err = pl.blame([]*Probe{p}, failure)
			break
		}
		tried = append(tried, points...)
	}
	if len(tried) == 0 {
		return err
	}
	return errors.Join(err, pl.backend.detach(ids(tried)))
}

// maxNamed bounds the sites of one probe that are named in a warning each, when they are refused.
const maxNamed = 5

// dropRefused takes out the whole site of each point that was refused, and returns the other points. If that leaves a
// probe with no site, it takes out all, and the error is a [*ProbeError].
func (pl *placer) dropRefused(probes []*Probe, points []*point, refused map[backend.PointID]error) ([]*point, error) {
	causes := map[*resolver.Site]error{}
	for _, pt := range points {
		causes[pt.site] = cmp.Or(causes[pt.site], refused[pt.ID])
	}
	points = slices.DeleteFunc(points, func(pt *point) bool { return refused[pt.ID] != nil })
	var warnings []string
	for _, p := range probes {
		var first error
		count := 0
		for i := range p.Sites {
			cause := causes[&p.Sites[i]]
			if cause == nil {
				continue
			}
			text := fmt.Sprintf("%s leaves out %s: %v", p.Name, p.Sites[i].Func, cause)
			p.mayMiss(text)
			if first, count = cmp.Or(first, cause), count+1; count <= maxNamed {
				warnings = append(warnings, text)
			} else {
				pl.notes.explain(text)
			}
		}
		if count > 0 && count == len(p.Sites) {
			return nil, errors.Join(&ProbeError{p, first}, pl.backend.detach(ids(points)))
		}
		if count > maxNamed {
			warnings = append(warnings, fmt.Sprintf("%s leaves out %d more sites that cannot be placed; --explain names them", p.Name, count-maxNamed))
		}
	}
	for _, warning := range warnings {
		pl.notes.warn(warning)
	}
	var kept, dropped []*point
	for _, pt := range points {
		if causes[pt.site] == nil {
			kept = append(kept, pt)
		} else {
			dropped = append(dropped, pt)
		}
	}
	return kept, pl.backend.detach(ids(dropped))
}
