package lua

import (
	"fmt"
	"slices"
	"strings"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/resolver"
	"probescript/runtime"
)

// announce prints the "tracing" line when the first probes are in place.
func (s *session) announce() {
	if s.announced || !s.live || len(s.attached) == 0 {
		return
	}
	s.announced = true
	if s.config.Quiet {
		return
	}
	sites := uint64(0)
	for p := range s.attached {
		sites += uint64(len(p.Sites))
	}
	var scope []string
	if len(s.command) > 0 {
		scope = append(scope, s.command[0])
	}
	for _, pid := range s.config.PIDs {
		scope = append(scope, fmt.Sprint("process ", pid))
	}
	if scope == nil {
		scope = []string{"every process"}
	}
	s.out.Say("tracing %s in %s, with %s", plural(sites, "site"), strings.Join(scope, ", "), s.trace.Backend())
}

// account prints the sum of the probes' statistics, after those of each probe that failed a read and the hits that
// were left unhandled. If something was lost, it then shows what became of the hits of each.
func (s *session) account() {
	if !s.announced {
		return
	}
	var sum runtime.Stats
	for _, p := range s.probes {
		stats := p.Stats()
		sum.Hits, sum.Lost, sum.Faults = sum.Hits+stats.Hits, sum.Lost+stats.Lost, sum.Faults+stats.Faults
	}
	tells := sum.Lost > 0 || sum.Faults > 0 || !s.config.Quiet
	for _, p := range s.probes {
		if stats := p.Stats(); len(s.probes) > 1 && stats.Faults > 0 {
			s.out.Say("%s %s: %s", p.place, p.Name, tally(stats))
		}
	}
	var skipped uint64
	for _, p := range s.probes {
		if s.failed[p.Probe] == nil {
			skipped += p.unhandled
		} else if tells && p.unhandled > 0 {
			s.out.Say("%s %s: its handler's failure left %s unhandled", p.place, p.Name, plural(p.unhandled, "hit"))
		}
	}
	if skipped > 0 {
		s.out.Say("a second signal left %s unhandled", plural(skipped, "hit"))
	}
	s.sayCaveats()
	if sum.Lost > 0 {
		s.out.Say("%s; %s", tally(sum), s.adviceOnLoss())
		for _, p := range s.probes {
			s.itemize(p)
		}
	} else if tells {
		s.out.Say("%s", tally(sum))
	}
}

// sayCaveats prints the sentence of each bound that is no counted loss, after the first few functions that have it. The
// bounds of sites share one line.
func (s *session) sayCaveats() {
	var uncounted []bound.Bound
	var ofSites []caveat
	byBound := map[bound.Bound][]caveat{}
	for _, p := range s.probes {
		p.poll()
		for _, c := range p.ownCaveats() {
			if byBound[c.Bound] == nil {
				uncounted = append(uncounted, c.Bound)
			}
			byBound[c.Bound] = append(byBound[c.Bound], c)
		}
		ofSites = append(ofSites, p.siteCaveats()...)
	}
	for _, b := range uncounted {
		s.out.Say("%s", summary(byBound[b]))
	}
	if len(ofSites) > 0 {
		s.out.Say("%s", summary(ofSites))
	}
}

// summary says in one sentence which counts may be off, and gives the first of the weakest causes.
func summary(caveats []caveat) string {
	const named = 3
	var subjects []string
	var weakest bound.Bound
	said, causes := map[string]bool{}, map[bound.Bound]bool{}
	for _, c := range caveats {
		if weakest, causes[c.Bound] = weakest.Join(c.Bound), true; !said[c.subject] {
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

func (s *session) adviceOnLoss() string {
	const advice = "a larger --buffer or a quicker handler loses fewer"
	inKernel := func(site resolver.Site) bool {
		return slices.ContainsFunc(private.Of(&site).Points, func(p plan.Point) bool { return p.Source.InKernel() })
	}
	for _, p := range s.probes {
		if p.Stats().Lost > 0 && slices.ContainsFunc(p.Sites, inKernel) {
			return "the kernel skips some hits in its own code; of the others, " + advice
		}
	}
	return advice
}

// itemize prints what became of a probe's hits, if it had any.
func (s *session) itemize(p *probe) {
	stats, rest := p.Stats(), ""
	if p.unhandled > 0 {
		rest = fmt.Sprintf(" + %d unhandled", p.unhandled)
	}
	if stats.Hits > 0 {
		s.out.Say("  %s %s: %s = %d handled + %d filtered + %d lost%s", p.place, p.Name, plural(stats.Hits, "hit"),
			p.handled(stats), stats.Filtered, stats.Lost, rest)
	}
}

func tally(stats runtime.Stats) string {
	return fmt.Sprintf("%s, %d lost, %s", plural(stats.Hits, "hit"), stats.Lost, plural(stats.Faults, "failed read"))
}

func plural(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
