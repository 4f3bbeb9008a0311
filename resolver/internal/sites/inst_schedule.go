package sites

import (
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/target/image"
)

// isMidBlock reports whether instruction i is in the same basic block as the one before it, with no call in between.
func (s instSet) isMidBlock(i int) bool {
	return i > 0 && i < len(s.g.Insts) && s.g.Insts[i-1].Flow == disasm.Next && slices.Equal(s.g.Predecessors(i), []int{i - 1})
}

// afterEarlierStores chooses the instruction of a line at which to read variables. Instruction i runs once in each pass
// through the line.
//
// Heuristic: interleaved lines. LLVM's scheduler mixes the instructions of neighbouring lines within a basic block, so
// a line may begin before an earlier one has stored its result. We take the line's first instruction after those
// stores. The second result is the range in which the earlier lines end and this one begins, for scope.Position.Mixed.
func (s instSet) afterEarlierStores(i int, line int) (addr.Link, addr.Range) {
	first := i
	for j := i; s.isMidBlock(j) && !s.isOwnSideEffect(j-1); j-- {
		if s.has(j - 1) {
			first = j - 1
		}
	}
	at, last, stored := first, first, false
	for j := first; j == first || s.isMidBlock(j); j++ {
		number := s.lineInScope(j)
		isEarlier := !s.has(j) && number != 0 && number < line
		if s.has(j) && stored {
			at, stored = j, false
		}
		if s.isOwnSideEffect(j) {
			last = j
			break
		}
		if s.hasSideEffect(j) && !isEarlier && j > i {
			break
		}
		if stored = stored || s.hasSideEffect(j); isEarlier && s.isMidBlock(j+1) {
			last = j + 1
		}
	}
	return s.g.Insts[at].At, addr.Range{Low: s.g.Insts[first].At, High: s.g.Insts[last].At}
}

// lineInScope returns the line of instruction i in the scope of s, or 0. For inlined code that is the line of the call.
func (s instSet) lineInScope(i int) int {
	at := s.g.Insts[i].At
	line := s.fn.RowAt(at).Line
	for call := s.fn.ScopeAt(at); call != s.scope; call = image.Caller(call) {
		if call == s.fn.DIE {
			return 0
		}
		line = call.CallLine()
	}
	return line
}
