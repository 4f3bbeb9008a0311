package resolver

import (
	"fmt"
	"slices"

	"probescript/internal/private"
	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/sites"
)

// Standalone is a site for a tracer that has one probe for it, and keeps nothing between hits.
type Standalone struct {
	Site
	// Marker is the marker whose site it is, as in "%provider:name", or empty.
	Marker string
	// Return says that its one point lies at a function's entry, and is for the kernel's return probe: the plan
	// reads the registers as the call returns.
	Return bool
}

// Standalone is Resolve for such a tracer. The two differ in how they see a return.
func (r *Resolver) Standalone(q Query) (sites []Standalone, warnings []string, err error) {
	s, err := spec.Parse(q.Spec)
	if err != nil {
		return nil, nil, err
	}
	var result Result
	q.Offline = true
	if s.Kind == spec.Return {
		result, err = r.kernelReturns(s, q)
	} else {
		result, err = r.Resolve(q)
	}
	var markers []Listed
	if err == nil && s.Kind == spec.Marker {
		markers, _, err = r.List(q)
	}
	for _, site := range result.Sites {
		one := Standalone{Site: site, Return: s.Kind == spec.Return}
		if i := slices.IndexFunc(markers, func(m Listed) bool { return m.Target == site.Target && m.Address == site.Address }); i >= 0 {
			one.Marker = markers[i].Name
		}
		sites = append(sites, one)
	}
	return sites, append(result.Warnings, result.caveats()...), err
}

func (r *Resolver) kernelReturns(s spec.Spec, q Query) (result Result, err error) {
	defer r.lockAndCatchSIGBUS(&err)()
	if q.Exprs == nil {
		q.Exprs = []string{}
	}
	all, err := r.newCollector(s, q)
	if err != nil {
		return Result{}, err
	}
	if t := r.liveTarget(s.Target, false); t != nil {
		return all.addLive(t, true)
	}
	warnings, err := r.eachTarget(s.Target, q.Programs, func(t target) error {
		anchors, err := t.Find(s)
		if err == nil {
			anchors, err = all.withoutInlined(t, anchors, sites.Anchor.IsInlined)
		}
		for _, p := range anchors {
			site, err := planner.BuildKernelReturn(p, all.request)
			if err != nil {
				return fmt.Errorf("%s: %w", p.Func, err)
			}
			all.addSite(t, site)
		}
		return err
	})
	if err != nil {
		return Result{}, err
	}
	all.Warnings = append(all.Warnings, warnings...)
	if len(all.Sites) > 0 && !private.Of(&all.Sites[0]).Points[0].Source.InKernel() {
		all.warn("the kernel's return probe replaces the return address, which is unsafe where an exception passes through " +
			"the function or a fiber switches stacks in it; probe() does without it")
	}
	return all.finish()
}
