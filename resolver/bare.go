package resolver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"probescript/resolver/internal/assemble"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/spec"
	"probescript/resolver/internal/types"
)

// bareTarget is a TARGET that only the running kernel describes, and no file: tracepoints, or functions.
type bareTarget interface {
	list(s spec.Spec) ([]Listed, error)
	// find adds its warnings and refusals to g.
	find(s spec.Spec, g *gathering) ([]*assemble.Bare, error)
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
		return Result{}, fmt.Errorf("the spec has %d sites; the limit is %d", len(places), maxSites)
	}
	lacks := ""
	for _, p := range places {
		built, err := g.buildBare(p, standalone)
		if err != nil {
			return Result{}, err
		}
		site := Site{
			Target: targetOf(p.At.Module), Func: p.Func, Address: p.Address, Symbol: p.At.Symbol, InSymbol: p.At.InSymbol,
			Returns: g.spec.Kind == spec.Return, Timed: built.Timed, Why: built.Why, Points: built.Points,
		}
		if p.At.Tracepoint != "" {
			site.Target, site.Symbol = "tracepoint", p.At.Tracepoint
		}
		g.add(site, built)
		lacks = cmp.Or(lacks, p.Lacks)
	}
	if lacks != "" && slices.ContainsFunc(g.request.Items, assemble.IsList) {
		g.warn(lacks + `, so its variables are not known; capture "$arg1" and the like`)
	}
	return g.finish()
}

func (g *gathering) buildBare(p *assemble.Bare, standalone bool) (assemble.Site, error) {
	if g.spec.Kind == spec.Return {
		return assemble.BuildBareReturn(p, g.request, standalone)
	}
	return assemble.BuildBare(p, g.request)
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

// addBarePoints completes a POINT of a bare target, and reports whether it is one.
func (c *Completer) addBarePoints(found *Completion, target string) bool {
	t := c.r.bare(target, false)
	if t == nil {
		return false
	}
	list, _ := t.list(spec.Spec{Provider: "*", Name: "*"})
	var alone []string
	for _, one := range list {
		group, name, grouped := strings.Cut(one.Name, ":")
		if alone = append(alone, name); grouped && !strings.Contains(found.Word, ":") {
			one.Name = group + ":"
		}
		found.add(one.Name)
	}
	if len(found.Names) == 0 {
		found.add(alone...)
	}
	return true
}

// addBareTypes completes the name of a type in a bare target, and reports whether it is one.
func (c *Completer) addBareTypes(found *Completion, target string) bool {
	t := c.r.bare(target, false)
	if f, ok := t.(functions); ok {
		if known, err := f.btf(f.module); err == nil {
			found.add(known.Names()...)
		}
	}
	return t != nil
}

// barePlaces returns the first few places of a query in a bare target, and whether it lies in one.
func (c *Completer) barePlaces(q Query) (s spec.Spec, places []*assemble.Bare, isBare bool) {
	s, _ = spec.Parse(q.Spec)
	t := c.r.bare(s.Target, false)
	if t != nil {
		places, _ = t.find(s, &gathering{})
	}
	return s, places[:min(len(places), maxAsked)], t != nil
}

// addBareNames completes a variable or a register at a bare place, or else a member of the expression owner.
func addBareNames(found *Completion, p *assemble.Bare, atReturn, isMember bool, owner string) {
	var scope capture.Scope = p
	if atReturn {
		scope = &assemble.BareReturn{Bare: p}
	}
	if isMember {
		addMembers(found, capture.Evaluator{CPU: p.CPU, Scope: scope}, owner)
		return
	}
	for _, v := range p.Vars() {
		found.add(v.Field)
	}
	if found.Word == "" && len(found.Names) > 0 {
		return
	}
	found.add("$params", "$vars", "$stack")
	for _, name := range []string{"retval", "arg1", "arg2", "arg3", "arg4", "arg5", "arg6"} {
		if _, err := scope.Special(name); err == nil {
			found.add("$" + name)
		}
	}
	for _, register := range p.CPU.Registers {
		if found.Word != "" && p.At.Tracepoint == "" && p.CPU.KernelShows(register.Reg) {
			found.add("%" + register.Name)
		}
	}
}
