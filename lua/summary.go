package lua

import (
	"fmt"
	"slices"
	"strings"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/lua/internal/output"
	"probescript/resolver"
	"probescript/runtime"
)

// summary prints the lines that frame a trace on standard error: the "tracing" line, and the statistics at the end.
type summary struct {
	phase  *phase
	trace  *runtime.Trace
	probes *probeTable
	out    *output.Streams
	pids   []int
	quiet  bool

	// announced says that probes have been in place, so that there is a trace to sum up.
	announced bool
}

// announce prints the "tracing" line, once, when the first probes are in place.
func (s *summary) announce(command []string) {
	if s.announced || !s.phase.wentLive() || len(s.probes.attached) == 0 {
		return
	}
	s.announced = true
	if s.quiet {
		return
	}
	sites := uint64(0)
	for p := range s.probes.attached {
		sites += uint64(len(p.Sites))
	}
	var scope []string
	if len(command) > 0 {
		scope = append(scope, command[0])
	}
	for _, pid := range s.pids {
		scope = append(scope, fmt.Sprint("process ", pid))
	}
	if scope == nil {
		scope = []string{"every process"}
	}
	s.out.Say("tracing %s in %s, with %s", plural(sites, "site"), strings.Join(scope, ", "), s.trace.Backend())
}

// print prints the total of the probes' statistics. Before it come the probes that had failed reads or unhandled hits, and
// the caveats. If events were lost, a breakdown for each probe follows.
func (s *summary) print() {
	if !s.announced {
		return
	}
	var sum runtime.Stats
	for _, p := range s.probes.all {
		stats := p.Stats()
		sum.Hits, sum.Lost, sum.Faults = sum.Hits+stats.Hits, sum.Lost+stats.Lost, sum.Faults+stats.Faults
	}
	verbose := sum.Lost > 0 || sum.Faults > 0 || !s.quiet
	for _, p := range s.probes.all {
		if stats := p.Stats(); len(s.probes.all) > 1 && stats.Faults > 0 {
			s.out.Say("%s %s: %s", p.place, p.Name, formatStats(stats))
		}
	}
	var skipped uint64
	for _, p := range s.probes.all {
		if s.probes.failed[p.Probe] == nil {
			skipped += p.unhandled
		} else if verbose && p.unhandled > 0 {
			s.out.Say("%s %s: its handler's failure left %s unhandled", p.place, p.Name, plural(p.unhandled, "hit"))
		}
	}
	if skipped > 0 {
		s.out.Say("a second signal left %s unhandled", plural(skipped, "hit"))
	}
	s.printCaveats()
	if sum.Lost > 0 {
		s.out.Say("%s; %s", formatStats(sum), s.adviceOnLoss())
		for _, p := range s.probes.all {
			s.printBreakdown(p)
		}
	} else if verbose {
		s.out.Say("%s", formatStats(sum))
	}
}

// printCaveats prints a line for each caveat of whole probes, and one line for all the caveats of sites.
func (s *summary) printCaveats() {
	var uncounted []bound.Bound
	var ofSites []caveat
	byBound := map[bound.Bound][]caveat{}
	for _, p := range s.probes.all {
		p.pollAccuracy()
		for _, c := range p.ownCaveats() {
			if byBound[c.Bound] == nil {
				uncounted = append(uncounted, c.Bound)
			}
			byBound[c.Bound] = append(byBound[c.Bound], c)
		}
		ofSites = append(ofSites, p.siteCaveats()...)
	}
	for _, b := range uncounted {
		s.out.Say("%s", describeCaveats(byBound[b]))
	}
	if len(ofSites) > 0 {
		s.out.Say("%s", describeCaveats(ofSites))
	}
}

// describeCaveats says in one sentence which counts may be off, and gives the first of the weakest causes.
func describeCaveats(caveats []caveat) string {
	const named = 3
	var subjects []string
	var weakest bound.Bound
	said, causes := map[string]bool{}, map[bound.Bound]bool{}
	for _, c := range caveats {
		weakest, causes[c.Bound] = weakest.Join(c.Bound), true
		if !said[c.subject] {
			said[c.subject], subjects = true, append(subjects, c.subject)
		}
	}
	names, how, why := strings.Join(subjects[:min(len(subjects), named)], ", "), "too low", weakest.Why
	if more := len(subjects) - named; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	if weakest.Kind == bound.About {
		how = "off either way"
	}
	if len(causes) > 1 {
		why += ", among other causes; --explain gives each"
	}
	return fmt.Sprintf("the count of %s may be %s: %s", names, how, why)
}

func (s *summary) adviceOnLoss() string {
	const advice = "a larger --buffer or a quicker handler loses fewer"
	inKernel := func(site resolver.Site) bool {
		return slices.ContainsFunc(private.Of(&site).Points, func(p plan.Point) bool { return p.Source.InKernel() })
	}
	for _, p := range s.probes.all {
		if p.Stats().Lost > 0 && slices.ContainsFunc(p.Sites, inKernel) {
			return "the kernel skips some hits in its own code; of the others, " + advice
		}
	}
	return advice
}

// printBreakdown prints what became of a probe's hits, if it had any.
func (s *summary) printBreakdown(p *probe) {
	stats, rest := p.Stats(), ""
	if p.unhandled > 0 {
		rest = fmt.Sprintf(" + %d unhandled", p.unhandled)
	}
	if stats.Hits > 0 {
		s.out.Say("  %s %s: %s = %d handled + %d filtered + %d lost%s", p.place, p.Name, plural(stats.Hits, "hit"),
			p.handled(stats), stats.Filtered, stats.Lost, rest)
	}
}

func formatStats(stats runtime.Stats) string {
	return fmt.Sprintf("%s, %d lost, %s", plural(stats.Hits, "hit"), stats.Lost, plural(stats.Faults, "failed read"))
}

func plural(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
