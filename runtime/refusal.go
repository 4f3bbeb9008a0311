package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"probescript/resolver"
	"probescript/runtime/internal/backend"
)

// maxNamed bounds the sites of one probe that are named in a warning each, when the kernel refuses them.
const maxNamed = 5

// refuse notes that the back end has left a point out of the batch in hand.
func (t *Trace) refuse(id backend.PointID, cause error) {
	if t.refused == nil {
		t.refused = map[backend.PointID]error{}
	}
	t.refused[id] = cause
}

// dropRefused takes out the whole site of each point that was refused, and returns the other points. If that leaves a
// probe with no site, it takes out all, and the error is a [*ProbeError].
func (t *Trace) dropRefused(probes []*Probe, points []*point, refused map[backend.PointID]error) ([]*point, error) {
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
				t.explain(text)
			}
		}
		if count > 0 && count == len(p.Sites) {
			return nil, errors.Join(&ProbeError{p, first}, t.backend.Detach(ids(points)))
		}
		if count > maxNamed {
			warnings = append(warnings, fmt.Sprintf("%s leaves out %d more sites that the kernel refuses; --explain names them", p.Name, count-maxNamed))
		}
	}
	for _, warning := range warnings {
		t.warn(warning)
	}
	var kept, dropped []*point
	for _, pt := range points {
		if causes[pt.site] == nil {
			kept = append(kept, pt)
		} else {
			dropped = append(dropped, pt)
		}
	}
	return kept, t.backend.Detach(ids(dropped))
}
