package resolver

import (
	"fmt"
	"slices"

	"probescript/internal/bound"
	"probescript/resolver/internal/sites"
)

// The bounds of the functions for which a query sees only some calls.
var (
	noReturn      = Bound{Kind: bound.AtLeast, Why: "inlined calls have no return"}
	noKernelDWARF = Bound{Kind: bound.AtLeast, Why: sites.NoDWARF.Why + "; install the kernel's debug package, or give --vmlinux"}
)

// missed is a function of a target with calls that give no event.
type missed struct {
	target string
	sites.Unseen
}

func (g *collector) miss(target string, u sites.Unseen) {
	g.missed = append(g.missed, missed{target, u})
}

// refuse records that a site of a function cannot be probed, and is left out.
func (g *collector) refuse(target, function string, line sites.Line, err error) {
	g.refusals = append(g.refusals, err)
	g.miss(target, sites.Unseen{Func: function, Declared: line, Caveat: sites.Caveatf(sites.LeftOut, "a site is left out: %v", err)})
}

func (s *Site) addCaveat(d sites.Caveat) {
	const most = 8
	if s.Bound = s.Bound.Join(d.Bound); d.Detail != "" && len(s.Doubts) < most && !slices.Contains(s.Doubts, d.Detail) {
		s.Doubts = append(s.Doubts, d.Detail)
	}
}

// assignMissedBounds gives the bound of each missed function to that function's sites, or to an entry of Unseen if it
// has none. Every count that should have included the missed calls then carries the bound, whether it is by function,
// by line or a total.
func (g *collector) assignMissedBounds() {
	type function struct {
		name string
		line int
	}
	sitesOf, unseen := map[function][]int{}, map[function]int{}
	for i, site := range g.Sites {
		for _, key := range slices.Compact([]function{{site.Func, site.Line}, {site.Func, 0}}) {
			sitesOf[key] = append(sitesOf[key], i)
		}
	}
	type cause struct {
		function
		Bound
	}
	spread := map[cause]bool{}
	for _, m := range g.missed {
		key := function{m.Func, m.Declared.Number}
		if own := sitesOf[key]; len(own) > 0 {
			g.Sites[own[0]].addCaveat(m.Caveat)
			for _, i := range own[1:] {
				if spread[cause{key, m.Bound}] {
					break
				}
				g.Sites[i].addCaveat(sites.Caveat{Bound: m.Bound})
			}
			spread[cause{key, m.Bound}] = true
			continue
		}
		if _, known := unseen[key]; !known {
			unseen[key] = len(g.Unseen)
			g.Unseen = append(g.Unseen, Site{Target: m.target, Func: m.Func, File: m.Declared.File, Line: m.Declared.Number})
		}
		g.Unseen[unseen[key]].addCaveat(m.Caveat)
	}
}

// caveats returns a sentence for each different bound of the result, for a tracer whose output cannot carry them.
func (r Result) caveats() (sentences []string) {
	said := map[Bound]bool{{}: true}
	for _, site := range slices.Concat(r.Sites, r.Unseen) {
		if !said[site.Bound] {
			said[site.Bound] = true
			sentences = append(sentences, fmt.Sprintf("the count of %s may be off: %s", site.Func, site.Bound.Why))
		}
	}
	return sentences
}
