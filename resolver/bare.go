package resolver

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/types"
)

// bareTarget is a TARGET that only the running kernel describes, and no file: tracepoints, or functions.
type bareTarget interface {
	list(s spec.Spec) ([]Listed, error)
	// find adds its warnings and refusals to g.
	find(s spec.Spec, g *gathering) ([]*planner.LiveKernelAnchor, error)
}

// bare returns nil for a TARGET that a file describes, or should. Tracing is as for kernelTarget.
func (r *Resolver) bare(target string, tracing bool) bareTarget {
	if !inKernel(target) {
		return nil
	}
	k, err := r.running()
	module := moduleName(target)
	switch {
	case target == "tracepoint":
		return tracepoints{k}
	case err != nil, module != "" && !k.isLoaded(module), r.config.Vmlinux != "" && (module == "" || !tracing):
		return nil
	}
	if _, err := r.kernelTarget(target, tracing); errors.Is(err, errNoKernelDWARF) {
		return functions{k, module, err}
	}
	return nil
}

// addBare gathers the sites in a bare target. Standalone makes a return one point.
func (g *gathering) addBare(t bareTarget, standalone bool) (Result, error) {
	places, err := t.find(g.spec, g)
	switch {
	case err != nil || len(places) == 0:
		return Result{}, cmp.Or(append([]error{err}, g.refusals...)...)
	case len(places) > maxSites:
		return Result{}, tooManySites(len(places))
	}
	lacks := ""
	for _, p := range places {
		built, err := g.buildBare(p, standalone)
		if err != nil {
			return Result{}, err
		}
		site := Site{Func: p.Func, Address: p.Address, Returns: g.spec.Kind == spec.Return, Timed: built.Timed, Why: built.Why}
		switch at := p.At.(type) {
		case plan.KernelCode:
			site.Target, site.Symbol, site.InSymbol = targetOf(at.Module), at.Symbol, at.InSymbol
		case plan.Tracepoint:
			site.Target, site.Symbol = "tracepoint", string(at)
		}
		g.add(site, built)
		lacks = cmp.Or(lacks, p.Lacks)
	}
	if lacks != "" && slices.ContainsFunc(g.request.Items, planner.IsList) {
		g.warn(lacks + `, so its variables are not known; capture "$arg1" and the like`)
	}
	return g.finish()
}

func (g *gathering) buildBare(p *planner.LiveKernelAnchor, standalone bool) (planner.Site, error) {
	if g.spec.Kind == spec.Return {
		return planner.BuildLiveKernelReturn(p, g.request, standalone)
	}
	return planner.BuildLiveKernel(p, g.request)
}

// listBare is List, if the spec is a bare target or lies in one.
func (r *Resolver) listBare(text string) (list []Listed, isBare bool, err error) {
	if inKernel(text) && !strings.Contains(text, ":") {
		text += ":"
	}
	if strings.HasSuffix(text, ":") {
		text += "*"
	}
	s, _ := spec.Parse(text) // List reports a bad one
	t := r.bare(s.Target, false)
	if t != nil {
		list, err = t.list(s)
	}
	return list, t != nil, err
}

// bareType returns a type of a bare target, or nil and no error for another.
func (r *Resolver) bareType(target, name string) (*types.Type, error) {
	if f, ok := r.bare(target, false).(functions); ok {
		return f.typesOf(f.module)(name)
	}
	return nil, nil
}
