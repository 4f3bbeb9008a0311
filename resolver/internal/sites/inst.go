package sites

import (
	"maps"
	"slices"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// Heuristic: first instruction reached. LLVM, Go and gcc -O0 record only the line and the inlined call of each
// instruction, and the instructions of a line may be spread over many basic blocks. A pass starts at the first of them
// that control reaches, and ends on the back edge of a loop that also holds other code. A nop starts no pass in
// optimized code, where it is padding. Go's is_stmt flag is reliable, so there only flagged rows start one.

// instSet is the instructions of one copy of a line, or of one inlined call.
type instSet struct {
	fn *image.Func
	g  *disasm.Graph
	// own has a key for each instruction. The value says whether a pass may start there.
	own map[int]bool
	// scope is the function instance that holds the line. For an inlined call it is the caller.
	scope dwarf.DIE
	// isLine is false for an inlined call, whose own loops may hold instructions of its caller.
	isLine bool
	line   Line
}

func edge(from, to int) disasm.Edge { return disasm.Edge{From: from, To: to} }

// instEntries returns the entries of inlined calls, from their address ranges.
//
// Heuristic: line 0 in an inlined range. LLVM gives line 0 to an instruction that serves several paths, and it falls in
// a call's range only because it follows one of the call's own. It starts no pass, unless the call has nothing else.
func (f *Finder) instEntries(fn *image.Func, calls []dwarf.DIE) ([]Anchor, error) {
	g, err := fn.Graph()
	if err != nil {
		return nil, err
	}
	var anchors []Anchor
	for _, call := range calls {
		if err := f.Err(); err != nil {
			return nil, err
		}
		s := instSet{fn: fn, g: g, own: map[int]bool{}, scope: image.Caller(call)}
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
		if (Copy{Fn: fn, Scope: call}).isSplitPart() {
			continue
		}
		for _, a := range f.instAnchors(s, image.SourceName(call)) {
			a.Scope, a.Rank = call, rankOf(0, depthOf(call))
			anchors = append(anchors, a)
		}
	}
	return anchors, nil
}

// instLine returns the anchors of a line. The code of calls that are inlined at the line counts as the line's own.
func (f *Finder) instLine(fn *image.Func, line Line) ([]Anchor, error) {
	g, err := fn.Graph()
	if err != nil {
		return nil, err
	}
	copies := map[dwarf.DIE]instSet{}
	var order []dwarf.DIE
	add := func(scope dwarf.DIE, i int, begins bool) {
		if _, ok := copies[scope]; !ok {
			copies[scope], order = instSet{fn, g, map[int]bool{}, scope, true, line}, append(order, scope)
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
	var anchors []Anchor
	for _, scope := range order {
		s := copies[scope]
		for _, a := range f.instAnchors(s, line.String()) {
			if i, _ := g.Index(a.At); s.isScheduled() {
				a.At, a.Mixed = s.afterEarlierStores(i, line.Number)
			}
			a.Scope, a.Rank, a.Why = scope, rankOf(0, depthOf(scope)), "the first instruction of the line on this path"
			a.Rank++
			if a.Row = (dwarf.Row{File: line.File, Line: line.Number}); a.At == fn.Entry && scope == fn.DIE && !fn.IsOptimized() {
				a.Row = dwarf.Row{}
			}
			anchors = append(anchors, a)
		}
	}
	return anchors, nil
}

// instAnchors returns the anchors at which a pass through s starts. what names s in caveats.
//
// Heuristic: exception cleanups. The cleanup code behind a landing pad carries the lines of ordinary code. We ignore
// it, unless the line has no other code.
func (f *Finder) instAnchors(s instSet, what string) []Anchor {
	ends := s.enclosingBackEdges(f.cacheOf(s.fn))
	if s.isScheduled() && s.isLine {
		s.deferToSideEffects(ends)
	}
	var iterations, resumes []int
	var caveats []Caveat
	switches := f.cacheOf(s.fn).switches[s.scope]
	if switches != nil {
		ends, resumes = s.acrossAwaits(switches, ends)
	} else if isPoll(s.scope) {
		caveats = append(caveats, Caveat{Bound: unknownResume})
	}
	caveat := func(format string) {
		d := Caveatf(inlinedCall, format, what)
		if s.isLine {
			d.Bound = movedLine
		}
		caveats = append(caveats, d)
	}
	switch {
	case !s.isScheduled():
	case switches != nil && switches[0].future.awaitsAt(s.line): // its repeated calls move a future about, and are no unrolled loop
	case len(s.sideEffects()) == 0:
		caveat("%s has no call or store, and the compiler does not mark where such code runs, so events may be missing or extra")
	default:
		var isWide bool
		if iterations, isWide = f.unrolledIterations(s, ends); iterations != nil {
			caveat("the compiler repeated the code of %s without saying where each copy begins, so events may be missing or extra")
		}
		if isWide {
			caveat("%s has a row of stores that may be an unrolled loop or one wide store; it counts once, so events may be missing")
		}
	}
	// Repetition inside an inlined call may be the callee's own unrolled loop. It starts a new pass only if other code
	// has a side effect in between.
	isCallees := iterations != nil && s.fn.ScopeAt(s.g.Insts[iterations[0]].At) != s.scope
	var boundaries []disasm.Boundary
	relevant := s.instructions()
	if isCallees {
		for i := 0; i < iterations[len(iterations)-1]; i++ {
			relevant = append(relevant, i)
		}
		relevant = slices.Compact(slices.Sorted(slices.Values(relevant)))
	}
	for _, i := range relevant {
		switch {
		case iterations != nil && !isCallees:
			if slices.Contains(iterations, i) {
				boundaries = append(boundaries, disasm.Boundary{Inst: i, Ends: true}, disasm.Boundary{Inst: i})
			}
		case s.own[i]:
			boundaries = append(boundaries, disasm.Boundary{Inst: i})
		case isCallees && i < iterations[len(iterations)-1] && s.hasSideEffect(i) && s.isOtherCode(i):
			boundaries = append(boundaries, disasm.Boundary{Inst: i, Ends: true})
		}
	}
	own := len(boundaries)
	for _, i := range resumes {
		boundaries = append(boundaries, disasm.Boundary{Inst: i})
	}
	starts := slices.DeleteFunc(s.g.Passes(boundaries, ends), func(st disasm.Start) bool { return st.Boundary >= own })
	if normal := slices.DeleteFunc(slices.Clone(starts), func(st disasm.Start) bool { return s.g.IsExceptional(boundaries[st.Boundary].Inst) }); len(normal) > 0 {
		starts = normal
	}
	var anchors []Anchor
	for _, start := range starts {
		at := s.g.Insts[boundaries[start.Boundary].Inst].At
		anchors = append(anchors, Anchor{Position: scope.Position{Fn: s.fn, At: at, View: scope.LastView}, Start: start, Caveats: caveats})
	}
	return anchors
}

// instructions returns the instructions of s in address order.
func (s instSet) instructions() []int { return slices.Sorted(maps.Keys(s.own)) }

func (s instSet) has(i int) bool {
	_, ok := s.own[i]
	return ok
}

// enclosingBackEdges returns the back edges of the loops that hold both s and other code.
func (s instSet) enclosingBackEdges(x *funcCache) []disasm.Edge {
	var ends []disasm.Edge
	seen := map[*disasm.Loop]bool{}
	for i := range s.own {
		for _, loop := range x.loopsAround(s.g, i) {
			if !seen[loop] && slices.ContainsFunc(loop.Body, s.isOtherCode) {
				ends = append(ends, loop.Back)
			}
			seen[loop] = true
		}
	}
	return ends
}

// isOtherCode reports whether instruction i, found in a loop, shows that the loop is not part of s. An inlined call's
// own loop may hold arithmetic of its caller, so there only a branch or a side effect does.
func (s instSet) isOtherCode(i int) bool {
	in := s.g.Insts[i]
	if s.has(i) || in.Nop || s.fn.RowAt(in.At).Line == 0 || s.fn.IsGo() && s.g.IsMorestackPath(i) {
		return false
	}
	return s.isLine || in.Flow == disasm.Branch || s.hasSideEffect(i)
}
