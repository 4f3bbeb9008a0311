package lua

import (
	"fmt"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/lua/internal/output"
	"probescript/resolver"
)

// explain describes a site for --explain.
func (site *site) explain(out *output.Streams) {
	where := fmt.Sprintf("%s:%#x", site.Target, uint64(site.Address))
	if site.Symbol != "" {
		where += fmt.Sprintf(", %s+%d", site.Symbol, site.InSymbol)
	}
	if site.Inlined {
		where += ", an inlined copy of " + site.Func
	}
	if site.File != "" {
		where += fmt.Sprintf(", %s:%d", site.File, site.Line)
	}
	out.Say("probe %s: %s", site.spec, where)
	out.Say("  %s", site.Why)
	explainBound(out, &site.Site)
	for _, v := range site.Vars {
		out.Say("  %s (%s): %s", v.Name, v.Type, v.Place)
	}
	for _, point := range private.Of(&site.Site).Points[1:] {
		out.Say("  also at %s:%#x, %s", site.Target, uint64(point.Address), purpose(point))
	}
}

// explainUnseen describes, for --explain, the functions that the probe's spec matches and that have no site.
func (p *probe) explainUnseen(out *output.Streams) {
	for i := range p.Unseen {
		out.Say("probe %s: %s has no site", p.Name, p.Unseen[i].Func)
		explainBound(out, &p.Unseen[i])
	}
}

func explainBound(out *output.Streams, site *resolver.Site) {
	if site.Bound.Kind != bound.Exact {
		out.Say("  %s: %s", site.Bound.Kind, site.Bound.Why)
	}
	for _, doubt := range site.Doubts {
		out.Say("    %s", doubt)
	}
}

// purpose says what one of a site's further points is for.
func purpose(point plan.Point) string {
	switch {
	case point.Role == plan.Begins:
		return "silent: it captures the entry's values for the return"
	case point.Plan.Emit:
		return "another instruction that gives the same event"
	}
	return "silent: it keeps a value, or notes how the site is reached"
}
