package sites

import (
	"slices"

	"probescript/resolver/internal/disasm"
)

// Heuristic: anchoring at side effects. LLVM moves the arithmetic of a line freely: out of loops, above branches, and
// in among that of other lines. Calls and stores keep their order and their conditions, so they show best when a line
// runs. We start a pass at them rather than at the instructions that prepare them, and add a caveat to a line that has
// none.

// hasSideEffect reports whether instruction i is a call, or a store outside the stack frame.
func (s instSet) hasSideEffect(i int) bool {
	in := s.g.Insts[i]
	return (in.Flow == disasm.Call || s.g.Stores(in) || s.isTailCall(i) || s.tailMergedCall(i) != i) && !s.isASanCode(i)
}

// maxTailMergeDistance bounds the instructions between a line's last one and its merged call. Past it the line is taken
// to make no call.
const maxTailMergeDistance = 16

// tailMergedCall returns the merged call that instruction i is the last to prepare, or i if there is none.
//
// Heuristic: tail merging. LLVM merges equal calls at the ends of two branches, and gives the shared call line 0. Each
// line keeps only the instructions that set up its arguments, so the last of those stands for the call.
func (s instSet) tailMergedCall(i int) int {
	if !s.has(i) || !s.isScheduled() || s.g.Insts[i].Flow == disasm.Call {
		return i
	}
	for j, n := i, 0; n < maxTailMergeDistance && len(s.g.Successors(j)) == 1; n++ {
		if j = s.g.Successors(j)[0]; s.fn.RowAt(s.g.Insts[j].At).Line != 0 || s.has(j) {
			break
		}
		if s.g.Insts[j].Flow == disasm.Call {
			return j
		}
	}
	return i
}

func (s instSet) isTailCall(i int) bool {
	in := s.g.Insts[i]
	return in.Flow == disasm.Jump && len(s.g.Successors(i)) == 0
}

// isScheduled reports whether the compiler may have moved the instructions of s in this manner.
func (s instSet) isScheduled() bool { return s.fn.IsOptimized() && !s.fn.IsGo() }

func (s instSet) isOwnSideEffect(i int) bool { return s.has(i) && s.hasSideEffect(i) }

// effects returns the calls and stores of s.
func (s instSet) sideEffects() []int {
	var list []int
	for i := range s.own {
		if s.hasSideEffect(i) {
			list = append(list, i)
		}
	}
	slices.Sort(list)
	return list
}

// deferToSideEffects keeps a pass from starting at an instruction that only prepares a call or a store. It does nothing
// if the line has a branch of its own, which may skip the side effect.
func (s instSet) deferToSideEffects(ends []disasm.Edge) {
	for i := range s.own {
		if s.g.Insts[i].Flow == disasm.Branch && !s.hasSideEffect(i) {
			return
		}
	}
	seen := map[int]bool{disasm.Outside: true}
	// LLVM may sink a store out of its loop. The arithmetic that stays in the loop is then what counts.
	for _, loop := range s.g.Loops() {
		if slices.ContainsFunc(loop.Body, s.has) && !slices.ContainsFunc(loop.Body, s.isOwnSideEffect) {
			for _, i := range loop.Body {
				seen[i] = true
			}
		}
	}
	for work := s.sideEffects(); len(work) > 0; work = work[1:] {
		for _, from := range s.g.Predecessors(work[0]) {
			if seen[from] || slices.Contains(ends, edge(from, work[0])) || s.isOwnSideEffect(from) {
				continue
			}
			if seen[from], work = true, append(work, from); s.has(from) {
				s.own[from] = false
			}
		}
	}
}
