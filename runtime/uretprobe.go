package runtime

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver"
)

// place is an instruction of a file.
type place struct {
	path string
	at   addr.Link
}

// routes returns the function that chooses between the Points of a site of some new probes, and its ByKernel.
func (t *Trace) routes(fresh []*Probe) func(*Probe, *resolver.Site) []plan.Point {
	all := slices.Concat(t.probes, fresh)
	allowed := sync.OnceValue(func() bool { return t.scoped && t.confines() && !hasShadowStacks() && !filtersReturns() })
	// A copy of a stack would have the address of the kernel's trampoline in place of a caller's.
	stacks := sync.OnceValue(func() bool { return slices.ContainsFunc(all, (*Probe).copiesStacks) })
	// A function that ends by a tail call must not be seen to return before its callee.
	watched := sync.OnceValue(func() map[place]bool {
		exits := map[place]bool{}
		for _, p := range all {
			for _, site := range p.Sites {
				for _, pt := range planOf(&site).Points {
					if other := planOf(&site).ReturnProbe; site.Returns && (other == nil || other.Fuller) && pt.Plan.Emit && pt.UserCode() != nil {
						exits[place{pt.UserCode().File.Path, pt.Address}] = true
					}
				}
			}
		}
		return exits
	})
	return func(p *Probe, site *resolver.Site) []plan.Point {
		switch other := planOf(site).ReturnProbe; {
		case other == nil:
		case other.Fuller && t.backendName == byPtrace: // whose return probe leaves the stack alone
			return other.Points
		case !allowed() || !t.runsOnly(other.SafeIn):
		case other.Fuller:
			return other.Points
		case !stacks() && !slices.ContainsFunc(planOf(site).Points, func(pt plan.Point) bool { return watched()[place{pt.UserCode().File.Path, pt.Address}] }):
			t.explain(fmt.Sprintf("probe %s: the kernel's return probe is safe for %s, and is used in place of its ret instructions", p.Name, site.Func))
			return other.Points
		}
		return planOf(site).Points
	}
}

// runsOnly reports whether every command so far is the program at a path. Another could run that with more libraries.
func (t *Trace) runsOnly(path string) bool {
	program, err := os.Stat(path)
	return err == nil && !slices.ContainsFunc(t.commands, func(command os.FileInfo) bool { return !os.SameFile(command, program) })
}

// leaveTrampolines places anew the live probes that took the kernel's return probe, if
// that is no longer safe. Fresh are the probes that are about to be placed.
func (t *Trace) leaveTrampolines(fresh []*Probe) error {
	stacks := slices.ContainsFunc(fresh, (*Probe).copiesStacks)
	for _, p := range t.probes {
		if !slices.ContainsFunc(p.placed, func(pt *point) bool {
			other := planOf(pt.site).ReturnProbe
			return pt.AtReturn && other != nil && t.backendName != byPtrace && (stacks && !other.Fuller || !t.runsOnly(other.SafeIn))
		}) {
			continue
		}
		if !t.tracker.Empty() {
			p.mayMiss(p.Name + " had to give up the kernel's return probe, and missed the calls that were then in progress")
		}
		for i := range p.Sites {
			if site := &p.Sites[i]; planOf(site).ReturnProbe != nil && !planOf(site).ReturnProbe.Fuller {
				planOf(site).ReturnProbe = nil
			}
		}
		if err := errors.Join(t.remove([]*Probe{p}), t.place([]*Probe{p})); err != nil {
			return err
		}
	}
	return nil
}

// confineReturn keeps the kernel's return probe out of untraced processes, whose stacks nothing has been proved of.
func (t *Trace) confineReturn(pt *point) error {
	if !pt.AtReturn || pt.Source.InKernel() || !t.scoped || t.backendName == byPtrace {
		return nil
	}
	if pt.MustConfine = true; !t.confines() {
		return &ProbeError{pt.probe, errors.New("the kernel's return probe would act in untraced processes too, and could crash them; " +
			"to prevent that takes root and Linux 6.12, so leave out the option uretprobe, or use --backend ptrace")}
	}
	return nil
}

// filtersReturns reports whether the kernel's return probe makes a system call that a seccomp filter can refuse, which
// kills the program. It does from Linux 6.11, and 6.14 lets that call pass.
func filtersReturns() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name) // it fails only for a bad pointer
	_, err := fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return err != nil || major == 6 && minor >= 11 && minor < 14
}
