package resolver

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/target/kernel"
	"probescript/resolver/internal/types"
)

// liveTarget is a TARGET that no file describes, but only the running kernel itself: its tracepoints, or its functions
// where it has no DWARF.
type liveTarget interface {
	list(s spec.Spec) ([]Listed, error)
	// find adds its warnings and refusals to g.
	find(s spec.Spec, g *collector) ([]*planner.LiveKernelAnchor, error)
}

// eventTargets are the TARGETs that name a kind of event, and never a file. Add a line here for a new one. Each is
// given the running kernel, which is nil if the Resolver knows none.
var eventTargets = map[string]func(*runningKernel) liveTarget{
	"tracepoint": func(k *runningKernel) liveTarget { return tracepoints{k} },
}

// inKernel reports whether a TARGET is the kernel, a module or one of eventTargets, and so no program or library.
func inKernel(target string) bool {
	_, isModule := kernel.NameOf(target)
	return target == "kernel" || isModule || eventTargets[target] != nil
}

// liveTarget returns the live target of this name. It returns nil for a TARGET that a file describes, or that the user
// has given a file for. The parameter tracing is as for kernelTarget.
func (r *Resolver) liveTarget(target string, tracing bool) liveTarget {
	if !inKernel(target) {
		return nil
	}
	k, err := r.running()
	module := moduleName(target)
	switch {
	case eventTargets[target] != nil:
		return eventTargets[target](k)
	case err != nil, module != "" && !k.isLoaded(module), r.config.Vmlinux != "" && (module == "" || !tracing):
		return nil
	}
	if _, err := r.kernelTarget(target, tracing); errors.Is(err, errNoKernelDWARF) {
		return kallsymsFunctions{k, module, err}
	}
	return nil
}

// addLive collects the sites in a live target. With standalone, a return is made of one point.
func (g *collector) addLive(t liveTarget, standalone bool) (Result, error) {
	anchors, err := t.find(g.spec, g)
	switch {
	case err != nil || len(anchors) == 0:
		return Result{}, cmp.Or(append([]error{err}, g.refusals...)...)
	case len(anchors) > maxSites:
		return Result{}, tooManySites(len(anchors))
	}
	lacks := ""
	for _, p := range anchors {
		built, err := g.buildLive(p, standalone)
		if err != nil {
			return Result{}, err
		}
		site := Site{Func: p.Func, Address: p.Address, Returns: g.spec.Kind == spec.Return, Timed: built.Timed, Why: built.Why}
		if at, ok := p.At.(plan.KernelCode); ok {
			site.Target, site.Symbol, site.InSymbol = targetOf(at.Module), at.Symbol, at.InSymbol
		} else {
			site.Target, site.Symbol = g.spec.Target, p.At.String()
		}
		g.add(site, built)
		lacks = cmp.Or(lacks, p.Lacks)
	}
	if lacks != "" && slices.ContainsFunc(g.request.Items, planner.IsList) {
		g.warn(lacks + `, so its variables are not known; capture "$arg1" and the like`)
	}
	return g.finish()
}

func (g *collector) buildLive(p *planner.LiveKernelAnchor, standalone bool) (planner.Site, error) {
	if g.spec.Kind == spec.Return {
		return planner.BuildLiveKernelReturn(p, g.request, standalone)
	}
	return planner.BuildLiveKernel(p, g.request)
}

// listLive is List for a spec that names a live target or something in one.
func (r *Resolver) listLive(text string) (list []Listed, isLive bool, err error) {
	if inKernel(text) && !strings.Contains(text, ":") {
		text += ":"
	}
	if strings.HasSuffix(text, ":") {
		text += "*"
	}
	s, _ := spec.Parse(text) // List reports a bad one
	t := r.liveTarget(s.Target, false)
	if t != nil {
		list, err = t.list(s)
	}
	return list, t != nil, err
}

// liveType returns a type of a live target. For any other target it returns nil and no error.
func (r *Resolver) liveType(target, name string) (*types.Type, error) {
	if f, ok := r.liveTarget(target, false).(kallsymsFunctions); ok {
		return f.typesOf(f.module)(name)
	}
	return nil, nil
}
