package resolver

import (
	"strings"

	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/query/spec"
)

// addLivePoints completes a POINT of a live target, and reports whether it is one.
func (c *Completer) addLivePoints(found *Completion, target string) bool {
	t := c.r.liveTarget(target, false)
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

// addLiveTypes completes the name of a type in a live target, and reports whether it is one.
func (c *Completer) addLiveTypes(found *Completion, target string) bool {
	t := c.r.liveTarget(target, false)
	if f, ok := t.(kallsymsFunctions); ok {
		if known, err := f.btf(f.module); err == nil {
			found.add(known.Names()...)
		}
	}
	return t != nil
}

// liveAnchors returns the first few anchors of a query in a live target, and whether it lies in one.
func (c *Completer) liveAnchors(q Query) (s spec.Spec, anchors []*planner.LiveKernelAnchor, isLive bool) {
	s, _ = spec.Parse(q.Spec)
	t := c.r.liveTarget(s.Target, false)
	if t != nil {
		anchors, _ = t.find(s, &collector{})
	}
	return s, anchors[:min(len(anchors), maxCompletedSites)], t != nil
}

// addLiveNames completes a variable or a register at an anchor in a live target, or else a member of the expression owner.
func addLiveNames(found *Completion, p *planner.LiveKernelAnchor, atReturn, isMember bool, owner string) {
	var scope capture.Scope = p
	if atReturn {
		scope = &planner.LiveKernelReturn{LiveKernelAnchor: p}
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
		if found.Word != "" && !p.IsTracepoint() && p.CPU.KernelShows(register.Reg) {
			found.add("%" + register.Name)
		}
	}
}
