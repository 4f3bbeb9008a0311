package runtime

import (
	"fmt"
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
	if slices.ContainsFunc(fresh, (*Probe).copiesStacks) {
		t.warnOfTrampolines()
	}
	// A copy of a stack would have the address of the kernel's trampoline in place of a caller's.
	allowed := sync.OnceValue(func() bool {
		return t.backendName != byPtrace && !slices.ContainsFunc(all, (*Probe).copiesStacks) && !hasShadowStacks() && !filtersReturns()
	})
	// A function that ends by a tail call must not be seen to return before its callee.
	watched := sync.OnceValue(func() map[place]bool {
		exits := map[place]bool{}
		for _, p := range all {
			for _, site := range p.Sites {
				for _, pt := range site.Points {
					if site.Returns && site.Points[0].ByKernel == nil && pt.Plan.Emit {
						exits[place{pt.Path, pt.Address}] = true
					}
				}
			}
		}
		return exits
	})
	return func(p *Probe, site *resolver.Site) []plan.Point {
		if site.Points[0].ByKernel == nil || !allowed() || slices.ContainsFunc(site.Points, func(pt plan.Point) bool { return watched()[place{pt.Path, pt.Address}] }) {
			return site.Points
		}
		t.explain(fmt.Sprintf("probe %s: the kernel's return probe is safe for %s, and is used in place of its ret instructions", p.Name, site.Func))
		return site.Points[0].ByKernel
	}
}

// warnOfTrampolines names the live probes that took the kernel's return probe while no stack was wanted.
func (t *Trace) warnOfTrampolines() {
	for _, p := range t.probes {
		if slices.ContainsFunc(p.placed, func(pt *point) bool { return pt.AtReturn && pt.site.Points[0].ByKernel != nil }) {
			t.warn(fmt.Sprintf("%s uses the kernel's return probe, so a stack ends at its function; for whole stacks, detach that probe and make it again", p.Name))
		}
	}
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
