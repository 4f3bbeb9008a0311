package runtime

import (
	"errors"
	"fmt"
	"slices"

	"probescript/internal/plan"
	"probescript/resolver"
)

// Filter chooses among the hits of a probe, as they happen. The others make no event, and count as filtered. A return is chosen
// or left out as its call begins.
type Filter struct {
	// Under, unless its Spec is empty, keeps the hits that come during a call of that function, in the same thread or goroutine.
	// The call's own entry and return are among them. Pending lets it wait for its file.
	Under   resolver.Query
	Pending bool
	// Sample, if it is more than 1, keeps one in so many of the hits at random. The probe's Bound says so. Probes on the entry
	// and the return of one function keep the same calls, if they have the same Sample and go live together.
	Sample uint64
}

// AttachFiltered is Attach for a probe with a filter.
func (t *Trace) AttachFiltered(name string, sites []resolver.Site, f Filter) (*Probe, error) {
	return t.addFiltered(&Probe{Name: name, Sites: slices.Clone(sites), trace: t}, f)
}

// AttachQueryFiltered is AttachQuery for a probe with a filter.
func (t *Trace) AttachQueryFiltered(q resolver.Query, sites []resolver.Site, pending bool, f Filter) (*Probe, error) {
	return t.addFiltered(t.keeping(q, sites, pending), f)
}

// filtering is what a probe has for its Filter.
type filtering struct {
	sample uint64
	// under is nil once the probe has been removed for good.
	under *extents
	// counted is the sum of the counts of its points that were removed.
	counted uint64
}

func (t *Trace) addFiltered(p *Probe, f Filter) (*Probe, error) {
	if p.filter.sample = f.Sample; f.Sample > 1 {
		p.mayMiss(fmt.Sprintf("only one hit in %d is sampled", f.Sample))
	}
	var fresh []*Probe
	if f.Under.Spec != "" {
		var err error
		if p.filter.under, fresh, err = t.extentsOf(f, p.Sites); err != nil {
			return nil, fmt.Errorf("under %s: %w", f.Under.Spec, err)
		}
	}
	if err := p.filter.apply(p.Sites); err != nil {
		return nil, &ProbeError{p, err}
	}
	if err := t.add(append(fresh, p)...); err != nil {
		return nil, err
	}
	if under := p.filter.under; under != nil {
		if under.users = append(under.users, p); fresh != nil {
			t.extents = append(t.extents, under)
		}
	}
	return p, nil
}

// apply changes some new sites of the probe, so that they make only the events that pass.
func (f *filtering) apply(sites []resolver.Site) error {
	if f.under == nil && f.sample <= 1 {
		return nil
	}
	blind := 0
	for i := range sites {
		site, selection := planOf(&sites[i]), plan.Selection{Sample: f.sample}
		if f.under != nil {
			if selection.Inside = f.under.inCall(site); selection.Inside == plan.Expr(plan.Const(0)) {
				sites[i].Bound, blind = sites[i].Bound.Join(atLeast("it is not known which goroutine runs it")), blind+1
			}
		}
		*site = selection.Apply(*site)
	}
	if blind > 0 && blind == len(sites) {
		return errors.New("it is under a Go function, and only Go code shows which goroutine runs it; probe a Go function that calls it")
	}
	return nil
}

// filteredAtHit counts the hits that the probe's Filter has left out.
func (p *Probe) filteredAtHit() uint64 {
	if p.filter.under == nil && p.filter.sample <= 1 {
		return p.filter.counted
	}
	count := p.filter.counted
	for _, pt := range p.placed {
		count += p.trace.backend.counted(pt.ID)
	}
	return count
}

// closeCount takes the count of a point that has been removed.
func (p *Probe) closeCount(pt *point) {
	count := p.trace.backend.counted(pt.ID)
	if p.filter.counted += count; count > 0 {
		p.bound = p.bound.Join(pt.Doubt)
	}
}

// judgeFilter gives the probe the bound of the calls that it is under.
func (p *Probe) judgeFilter() {
	if under := p.filter.under; under != nil {
		p.bound = p.bound.Join(under.bound())
	}
}

// dropFilter must follow when the probe is removed for good. The last that is under some calls removes their probes too.
func (p *Probe) dropFilter() (err error) {
	under := p.filter.under
	if under == nil {
		return nil
	}
	p.judgeFilter()
	p.filter.under = nil
	if under.users = slices.DeleteFunc(under.users, func(user *Probe) bool { return user == p }); len(under.users) == 0 {
		for _, part := range under.probes {
			err = errors.Join(err, part.Detach())
		}
	}
	return err
}
