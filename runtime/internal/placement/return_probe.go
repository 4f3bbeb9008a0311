package placement

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/resolver"
)

// instruction is one in a file.
type instruction struct {
	path string
	at   addr.Link
}

func instructionOf(pt plan.Point) instruction {
	if code := pt.UserCode(); code != nil {
		return instruction{code.File.Path, pt.Address}
	}
	return instruction{at: pt.Address}
}

// ChoosePoints returns the function that gives the points of a new site: its own, or those of its return probe or its fallback. All
// has the sites of every probe, live and new, and copiesStacks reports whether one of those captures a stack. The function
// takes the probe's name too, and also gives the bound that the choice adds.
func (p *Policy) ChoosePoints(all iter.Seq[*resolver.Site], copiesStacks func() bool) func(string, *resolver.Site) ([]plan.Point, bound.Bound) {
	allowed := sync.OnceValue(func() bool {
		return p.Scoped && p.Confines() && !p.Kernel.HasShadowStacks() && !p.Kernel.FiltersReturns()
	})
	// A copy of a stack would have the address of the kernel's trampoline in place of a caller's.
	stacks := sync.OnceValue(copiesStacks)
	// A function that ends by a tail call must not be seen to return before its callee.
	exits := sync.OnceValue(func() map[instruction]bool { return probedExits(all) })
	sharesExit := func(pt plan.Point) bool { return exits()[instructionOf(pt)] }
	return func(name string, site *resolver.Site) ([]plan.Point, bound.Bound) {
		own := private.Of(site)
		if own.Fallback != nil && p.Driver.Uprobes {
			if harm := p.returnProbeHarm(); harm != "" {
				p.Explain(fmt.Sprintf("probe %s: the kernel's return probe %s, so the ret instructions of %s are probed", name, harm, site.Func))
				return own.Fallback.Points, own.Fallback.Bound
			}
		}
		switch other := own.ReturnProbe; {
		case other == nil:
		case other.Fuller && !p.Driver.Uprobes: // its return probe leaves the stack alone
			return other.Points, bound.Bound{}
		case !allowed() || !p.RunsOnly(other.SafeIn):
		case other.Fuller:
			return other.Points, bound.Bound{}
		case !stacks() && !slices.ContainsFunc(own.Points, sharesExit):
			p.Explain(fmt.Sprintf("probe %s: the kernel's return probe is safe for %s, and is used in place of its ret instructions", name, site.Func))
			return other.Points, bound.Bound{}
		}
		return own.Points, bound.Bound{}
	}
}

// probedExits returns the instructions at which returns are seen that have no cheaper return probe.
func probedExits(all iter.Seq[*resolver.Site]) map[instruction]bool {
	exits := map[instruction]bool{}
	for site := range all {
		own := private.Of(site)
		if !site.Returns || own.ReturnProbe != nil && !own.ReturnProbe.Fuller {
			continue
		}
		for _, pt := range own.Points {
			if pt.Plan.Emit {
				exits[instructionOf(pt)] = true
			}
		}
	}
	return exits
}

// MustGiveUp reports whether a live point is a return probe that was chosen for its site, and is no longer safe: another program
// has been started, or stacks are about to be captured.
func (p *Policy) MustGiveUp(pt *Point, site *resolver.Site, stacks bool) bool {
	other := private.Of(site).ReturnProbe
	return pt.AtReturn && other != nil && p.Driver.Uprobes && (stacks && !other.Fuller || !p.RunsOnly(other.SafeIn))
}

// returnProbeHarm says what the kernel's return probe could do here, whatever the function does, or is empty.
func (p *Policy) returnProbeHarm() string {
	switch {
	case p.Kernel.FiltersReturns():
		return "kills a process whose seccomp filter refuses its system call, before Linux 6.12.14 and 6.13.3"
	case p.Scoped && !p.Confines():
		return "would act in untraced processes too, and could crash them, without root and Linux 6.12"
	}
	return ""
}

// confineReturnProbes keeps the kernel's return probe out of untraced processes, whose stacks nothing has been proved of.
func (p *Policy) confineReturnProbes(points []*Point) error {
	for _, pt := range points {
		if !pt.AtReturn || pt.UserCode() == nil {
			continue
		}
		if harm := p.returnProbeHarm(); harm != "" {
			return &Error{pt.ID, fmt.Errorf("the kernel's return probe %s; use --backend %v", harm, p.Drivers.WithoutUprobes())}
		}
		pt.MustConfine = pt.MustConfine || p.Scoped
	}
	return nil
}
