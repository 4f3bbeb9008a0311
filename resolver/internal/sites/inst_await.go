package sites

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"probescript/internal/bound"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// Heuristic: resuming at an await. Each poll of a Rust future enters its function anew, and a switch on the state jumps
// back into the line that was waiting. A pass must last across that. So the switch counts as lying within the pass, and
// each of its edges ends the pass, except those that resume it. The search for loops takes the edge of the first poll
// first, since otherwise an await in a loop would look like the loop's header.

var unknownResume = bound.Bound{Kind: bound.About, Why: "a line of async code may count again each time that its future is polled"}

// stateSwitch is where one copy of a poll function switches on its future's state.
type stateSwitch struct {
	future *Future
	// load is the instruction that reads the state, and cases holds the edge to the code for each state.
	load  int
	cases map[uint64]disasm.Edge
}

// findStateSwitches returns the switches of the poll functions in fn, by scope. An inlined one may have several, or none.
func findStateSwitches(fn *image.Func) map[dwarf.DIE][]stateSwitch {
	if !fn.DIE.Valid() || fn.Unit().Language != dwarf.LangRust {
		return nil
	}
	g, err := fn.Graph()
	if err != nil {
		return nil
	}
	switches := map[dwarf.DIE][]stateSwitch{}
	for _, scope := range append([]dwarf.DIE{fn.DIE}, fn.Inlined()...) {
		if !isPoll(scope) {
			continue
		}
		future, err := futureOf(fn.Image, scope)
		if err != nil {
			continue
		}
		for _, load := range future.stateLoads(fn, g, scope) {
			sw := stateSwitch{future, load, map[uint64]disasm.Edge{}}
			for state := range uint64(firstSuspended + len(future.awaits)) {
				if path := g.Case(load, state); path != nil {
					sw.cases[state] = path[len(path)-1]
				}
			}
			if len(sw.cases) == firstSuspended+len(future.awaits) {
				g.SearchFirst(g.Case(load, Unresumed))
				switches[scope] = append(switches[scope], sw)
			}
		}
	}
	return switches
}

// stateLoads returns the instructions that may read the state for a copy of a poll function. In an inlined copy those
// are the reads of that size on the line of its declaration.
func (future *Future) stateLoads(fn *image.Func, g *disasm.Graph, scope dwarf.DIE) (loads []int) {
	if scope == fn.DIE {
		if load, _, err := future.findStateLoad(fn); err == nil {
			loads = append(loads, load)
		}
		return loads
	}
	for _, r := range scope.Ranges() {
		for i, _ := g.Index(r.Low); i < len(g.Insts) && g.Insts[i].At < r.High; i++ {
			in := g.Insts[i]
			m, ok := g.Accessed(in)
			if ok && int64(m.Size) == future.State.Type.Size && !g.Stores(in) && fn.ScopeAt(in.At) == scope && fn.RowAt(in.At).Line == scope.DeclLine() {
				loads = append(loads, i)
			}
		}
	}
	return loads
}

// acrossAwaits makes the passes through a line last while its future waits. Given the edges that end a pass, it returns
// them with those of the switches added, and the instructions from which a pass is under way.
func (s instSet) acrossAwaits(switches []stateSwitch, ends []disasm.Edge) (_ []disasm.Edge, resumes []int) {
	s.ignorePolling(switches)
	for _, sw := range switches {
		open := map[disasm.Edge]bool{}
		for state, await := range sw.future.awaits {
			if e := sw.cases[state]; await == s.line || s.leadsInto(s.straightRun(e.To), ends) {
				open[e] = true
			}
		}
		for _, state := range slices.Sorted(maps.Keys(sw.cases)) {
			if e := sw.cases[state]; !open[e] {
				ends = append(ends, e)
			}
		}
		resumes = append(resumes, sw.load)
	}
	return ends, resumes
}

// ignorePolling keeps the code that every poll runs from starting a pass. That is the switch, and in optimized code the
// jumps to the shared way out, which all get the line of one await.
func (s instSet) ignorePolling(switches []stateSwitch) {
	for _, sw := range switches {
		first := sw.load
		if s.scope == s.fn.DIE {
			first = s.g.Entry
		}
		for _, e := range sw.cases {
			for i := first; i <= e.From && i-sw.load < maxSwitchCode; i++ {
				if s.has(i) {
					s.own[i] = false
				}
			}
		}
	}
	jumps := func(i int) bool { return s.g.Insts[i].Flow == disasm.Jump }
	if s.fn.IsOptimized() && slices.ContainsFunc(s.instructions(), func(i int) bool { return s.own[i] && !jumps(i) }) {
		for i := range s.own {
			s.own[i] = s.own[i] && !jumps(i)
		}
	}
}

// maxSwitchCode bounds the instructions after the load of the state that are taken to belong to the switch.
const maxSwitchCode = 16

// straightRun returns the instructions that surely run from i on, up to the first call or branch.
func (s instSet) straightRun(i int) map[int]bool {
	run := map[int]bool{}
	for !run[i] {
		run[i] = true
		if next := s.g.Successors(i); len(next) == 1 && s.g.Insts[i].Flow != disasm.Call {
			i = next[0]
		}
	}
	return run
}

// leadsInto reports whether a pass through s can be under way in the code by which an await resumes. An optimizer may
// hoist instructions of a later line into that code, so there its own instructions show nothing.
func (s instSet) leadsInto(run map[int]bool, ends []disasm.Edge) bool {
	var work []int
	seen := map[int]bool{}
	for i, begins := range s.own {
		if begins && (!run[i] || !s.fn.IsOptimized()) {
			work, seen[i] = append(work, i), true
		}
	}
	for ; len(work) > 0; work = work[1:] {
		if run[work[0]] {
			return true
		}
		for _, to := range s.g.Successors(work[0]) {
			if !seen[to] && !slices.Contains(ends, edge(work[0], to)) {
				work, seen[to] = append(work, to), true
			}
		}
	}
	return false
}

// withoutAsyncGlue drops the anchors of a line that only manage a future, unless it has no others. The code that drops
// a waiting future has the line of its await. A poll function has the line that declares its async fn, which stands for
// the call, and the function that builds the future has counted that.
func withoutAsyncGlue(anchors []Anchor) []Anchor {
	isGlue := func(a Anchor) bool {
		name := a.Scope.Name()
		return strings.HasPrefix(name, asyncFn) && a.Scope.DeclLine() == a.Line || dropsFuture.MatchString(name)
	}
	if rest := slices.DeleteFunc(slices.Clone(anchors), isGlue); len(rest) > 0 {
		return rest
	}
	return anchors
}

var dropsFuture = regexp.MustCompile(`^drop_(in_place|glue)<.*\{async_(fn|block)_env#`)
