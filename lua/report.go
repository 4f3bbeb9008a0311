package lua

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/lua/internal/output"
	"probescript/lua/internal/vm"
	"probescript/resolver"
	"probescript/runtime"
)

// callbackError is an error of a handler, a timer or an on_exit function.
type callbackError struct{ error }

func (e callbackError) Unwrap() error { return e.error }

// blame turns the error of a call of fn into a callbackError that has a place.
func blame(fn *lua.LFunction, err error) error {
	if !isFailure(err) {
		return err
	}
	if errors.Is(err, errStuck) && !fn.IsG {
		err = fmt.Errorf("%s:%d: this function %w", fn.Proto.SourceName, fn.Proto.LineDefined, err)
	}
	return callbackError{err}
}

// placed puts a place before an error of the trace: the line that made the probe at fault, or else the one given.
func (s *session) placed(place string, err error) error {
	if refusal := (*runtime.ProbeError)(nil); errors.As(err, &refusal) {
		if p := s.attached[refusal.Probe]; p != nil {
			delete(s.attached, refusal.Probe)
			place = p.place
		}
	}
	return fmt.Errorf("%s %w", place, err)
}

// report prints an error. It leaves out a traceback that would only repeat a line of the script's body.
func (s *session) report(err error) {
	var failure *vm.Error
	if !errors.As(err, &failure) {
		s.out.SayLines(render.Error(err))
		return
	}
	s.out.SayLines(err.Error()) // a script may lay out its own, and the builtins have escaped theirs
	luaFrames := strings.Count(failure.Traceback, "\n\t") - strings.Count(failure.Traceback, "\n\t[")
	if failure.Traceback != "" && (luaFrames > 1 || errors.As(err, new(callbackError))) {
		s.out.SayLines(failure.Traceback)
	}
}

// warn gives each warning once.
func (s *session) warn(place, sentence string) {
	if !s.warned[sentence] {
		s.warned[sentence] = true
		s.out.Say("%s warning: %s", place, sentence)
	}
}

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

// account prints the sum of the probes' statistics, after those of each probe that failed a read. If something was
// lost, it then shows what became of the hits of each.
func (s *session) account() {
	if !s.announced {
		return
	}
	var sum runtime.Stats
	var skipped uint64
	for _, p := range s.probes {
		stats := p.Stats()
		sum.Hits, sum.Lost, sum.Faults = sum.Hits+stats.Hits, sum.Lost+stats.Lost, sum.Faults+stats.Faults
		skipped += s.skipped[p]
	}
	for _, p := range s.probes {
		if stats := p.Stats(); len(s.probes) > 1 && stats.Faults > 0 {
			s.out.Say("%s %s: %s", p.place, p.Name, tally(stats))
		}
	}
	if skipped > 0 {
		s.out.Say("a second signal left %s unhandled", plural(skipped, "hit"))
	}
	if sum.Lost > 0 {
		s.out.Say("%s; %s", tally(sum), s.adviceOnLoss())
		for _, p := range s.probes {
			s.itemize(p)
		}
	} else if sum.Faults > 0 || !s.config.Quiet {
		s.out.Say("%s", tally(sum))
	}
}

func (s *session) adviceOnLoss() string {
	const advice = "a larger --buffer or a quicker handler loses fewer"
	inKernel := func(site resolver.Site) bool { return len(site.Points) > 0 && site.Points[0].Kernel != nil }
	for _, p := range s.probes {
		if p.Stats().Lost > 0 && slices.ContainsFunc(p.Sites, inKernel) {
			return "the kernel skips some hits in its own code; of the others, " + advice
		}
	}
	return advice
}

// itemize prints what became of a probe's hits, if it had any.
func (s *session) itemize(p *probe) {
	stats, skipped, rest := p.Stats(), s.skipped[p], ""
	if skipped > 0 {
		rest = fmt.Sprintf(" + %d unhandled", skipped)
	}
	if stats.Hits > 0 {
		s.out.Say("  %s %s: %s = %d handled + %d filtered + %d lost%s", p.place, p.Name, plural(stats.Hits, "hit"),
			stats.Hits-stats.Filtered-stats.Lost-skipped, stats.Filtered, stats.Lost, rest)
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
	for _, v := range site.Vars {
		out.Say("  %s (%s): %s", v.Name, v.Type, v.Place)
	}
	for _, point := range site.Points[1:] {
		out.Say("  also at %s:%#x, %s", site.Target, uint64(point.Address), purpose(point))
	}
}

// purpose says what one of a site's further points is for.
func purpose(point plan.Point) string {
	switch {
	case point.Role == plan.Begins:
		return "silent: it captures the entry's values for the return"
	case point.Plan.Emit:
		return "another way to the same event"
	}
	return "silent: it keeps a value, or notes how the site is reached"
}
