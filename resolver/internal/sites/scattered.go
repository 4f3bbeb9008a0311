package sites

import (
	"maps"
	"slices"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// LLVM, Go and gcc -O0 only say which line and which inlined call each instruction is for. A pass begins at the
// first such instruction that control meets, and ends when it goes round a loop that holds other code too.

// scattered is the instructions of one copy of a line, or of one inlined call.
type scattered struct {
	fn *image.Func
	g  *disasm.Graph
	// own holds its instructions, and says of each whether a pass may begin there.
	own map[int]bool
	// scope is the copy of a function whose source it is. For an inlined call, that is the caller.
	scope dwarf.DIE
	// isLine is false for an inlined call, whose own loops may hold instructions of its caller.
	isLine bool
}

func edge(from, to int) disasm.Edge { return disasm.Edge{From: from, To: to} }

func (f *Finder) scatteredEntries(fn *image.Func, calls []dwarf.DIE) ([]Anchor, error) {
	g, err := fn.Graph()
	if err != nil {
		return nil, err
	}
	var places []Anchor
	for _, call := range calls {
		if err := f.Err(); err != nil {
			return nil, err
		}
		s := scattered{fn: fn, g: g, own: map[int]bool{}, scope: image.Caller(call)}
		// An instruction with no line lies in a call's ranges for following one that does, and may serve any way.
		hasLine := false
		for _, r := range call.Ranges() {
			for i, _ := g.Index(r.Low); i < len(g.Insts) && g.Insts[i].At < r.High; i++ {
				s.own[i] = fn.RowAt(g.Insts[i].At).Line != 0
				hasLine = hasLine || s.own[i]
			}
		}
		for i := range s.own {
			s.own[i] = s.own[i] || !hasLine
		}
		if (Copy{Fn: fn, Scope: call}).isFragment() {
			continue
		}
		for _, p := range f.starts(s, image.SourceName(call)) {
			p.Scope, p.Rank = call, rankOf(0, depthOf(call))
			places = append(places, p)
		}
	}
	return places, nil
}

func (f *Finder) scatteredLine(fn *image.Func, line Line) ([]Anchor, error) {
	g, err := fn.Graph()
	if err != nil {
		return nil, err
	}
	copies := map[dwarf.DIE]scattered{}
	var order []dwarf.DIE
	add := func(scope dwarf.DIE, i int, begins bool) {
		if _, ok := copies[scope]; !ok {
			copies[scope], order = scattered{fn, g, map[int]bool{}, scope, true}, append(order, scope)
		}
		copies[scope].own[i] = copies[scope].own[i] || begins
	}
	isGo := fn.IsGo()
	for i, in := range g.Insts {
		if row := fn.RowAt(in.At); lineOf(row) == line && (!in.Nop || isGo || !fn.IsOptimized()) {
			add(fn.ScopeAt(in.At), i, !isGo || row.IsStmt && row.Address == in.At)
		}
	}
	for _, call := range fn.Inlined() {
		if call.CallLine() != line.Number || call.CallFile() != line.File {
			continue
		}
		for _, r := range call.Ranges() {
			for i, _ := g.Index(r.Low); i < len(g.Insts) && g.Insts[i].At < r.High; i++ {
				add(image.Caller(call), i, true)
			}
		}
	}
	var places []Anchor
	for _, scope := range order {
		s := copies[scope]
		for _, p := range f.starts(s, line.String()) {
			if i, _ := g.Index(p.At); s.isMoved() {
				p.At, p.Mixed = s.settle(i, line.Number)
			}
			p.Scope, p.Rank, p.Why = scope, rankOf(0, depthOf(scope)), "the first instruction of the line on its way"
			p.Rank++
			if p.Row = (dwarf.Row{File: line.File, Line: line.Number}); p.At == fn.Entry && scope == fn.DIE && !fn.IsOptimized() {
				p.Row = dwarf.Row{}
			}
			places = append(places, p)
		}
	}
	return places, nil
}

// starts returns the places at which a pass through s begins.
func (f *Finder) starts(s scattered, what string) []Anchor {
	ends := s.ends(f.indexOf(s.fn))
	if s.isMoved() && s.isLine {
		s.deferToEffects(ends)
	}
	var anchors []int
	var doubts []Caveat
	doubt := func(format string) {
		d := Caveatf(inlinedCall, format, what)
		if s.isLine {
			d.Bound = movedLine
		}
		doubts = append(doubts, d)
	}
	switch {
	case !s.isMoved():
	case len(s.effects()) == 0:
		doubt("%s has no call or store, and the compiler does not mark where such code runs, so events may be missing or extra")
	default:
		var isWide bool
		if anchors, isWide = f.unrolled(s, ends); anchors != nil {
			doubt("the compiler repeated the code of %s without saying where each copy begins, so events may be missing or extra")
		}
		if isWide {
			doubt("%s has a row of stores that may be an unrolled loop or one wide store; it counts once, so events may be missing")
		}
	}
	// What repeats inside an inlined call may be that call's own loop, unless something else happens in between.
	isCallees := anchors != nil && s.fn.ScopeAt(s.g.Insts[anchors[0]].At) != s.scope
	var marks []disasm.Boundary
	relevant := s.instructions()
	if isCallees {
		for i := 0; i < anchors[len(anchors)-1]; i++ {
			relevant = append(relevant, i)
		}
		relevant = slices.Compact(slices.Sorted(slices.Values(relevant)))
	}
	for _, i := range relevant {
		switch {
		case anchors != nil && !isCallees:
			if slices.Contains(anchors, i) {
				marks = append(marks, disasm.Boundary{Inst: i, Ends: true}, disasm.Boundary{Inst: i})
			}
		case s.own[i]:
			marks = append(marks, disasm.Boundary{Inst: i})
		case isCallees && i < anchors[len(anchors)-1] && s.isEffect(i) && s.isForeign(i):
			marks = append(marks, disasm.Boundary{Inst: i, Ends: true})
		}
	}
	starts := s.g.Passes(marks, ends)
	// Clean-ups for exceptions carry the lines of ordinary code.
	if normal := slices.DeleteFunc(slices.Clone(starts), func(st disasm.Start) bool { return s.g.IsExceptional(marks[st.Boundary].Inst) }); len(normal) > 0 {
		starts = normal
	}
	var places []Anchor
	for _, start := range starts {
		at := s.g.Insts[marks[start.Boundary].Inst].At
		places = append(places, Anchor{Position: scope.Position{Fn: s.fn, At: at, View: scope.LastView}, Start: start, Caveats: doubts})
	}
	return places
}

// instructions returns those of s, in order.
func (s scattered) instructions() []int { return slices.Sorted(maps.Keys(s.own)) }

func (s scattered) has(i int) bool {
	_, ok := s.own[i]
	return ok
}

func (s scattered) isEffect(i int) bool {
	in := s.g.Insts[i]
	return (in.Flow == disasm.Call || s.g.Stores(in) || s.isTailCall(i) || s.mergedCall(i) != i) && !s.isSanitizers(i)
}

// mergedCall returns the call that instruction i is the last to prepare, if LLVM has merged it with another line's
// and so given it none. Otherwise it returns i.
func (s scattered) mergedCall(i int) int {
	if !s.has(i) || !s.isMoved() || s.g.Insts[i].Flow == disasm.Call {
		return i
	}
	const farthest = 16
	for j, n := i, 0; n < farthest && len(s.g.Successors(j)) == 1; n++ {
		if j = s.g.Successors(j)[0]; s.fn.RowAt(s.g.Insts[j].At).Line != 0 || s.has(j) {
			break
		}
		if s.g.Insts[j].Flow == disasm.Call {
			return j
		}
	}
	return i
}

// ends returns the edges that close a loop around s.
func (s scattered) ends(x *index) []disasm.Edge {
	var ends []disasm.Edge
	seen := map[*disasm.Loop]bool{}
	for i := range s.own {
		for _, loop := range x.loopsAround(s.g, i) {
			if !seen[loop] && slices.ContainsFunc(loop.Body, s.isForeign) {
				ends = append(ends, loop.Back)
			}
			seen[loop] = true
		}
	}
	return ends
}

// isForeign reports whether an instruction shows that a loop is not part of s.
func (s scattered) isForeign(i int) bool {
	in := s.g.Insts[i]
	if s.has(i) || in.Nop || s.fn.RowAt(in.At).Line == 0 || s.fn.IsGo() && s.g.IsMorestackPath(i) {
		return false
	}
	return s.isLine || in.Flow == disasm.Branch || s.isEffect(i)
}

func (s scattered) isTailCall(i int) bool {
	in := s.g.Insts[i]
	return in.Flow == disasm.Jump && len(s.g.Successors(i)) == 0
}
