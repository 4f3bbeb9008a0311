package sites

import (
	"slices"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
)

// Heuristic: cross-jumping. When two basic blocks end in the same instructions, gcc keeps one copy and makes the other
// block jump to it. That predecessor keeps the is_stmt rows that preceded its first deleted instruction, and then meets
// the same rows again after the label. We count the predecessor's copy, whose variable locations are valid for that
// path, and skip the duplicate.

// crossJump describes a label at which cross-jumping has merged blocks.
type crossJump struct {
	// before counts the rows there that belong to the fall-through predecessor.
	before int
	// duplicateAfter maps the view of a row to the predecessors that have just passed their own copy of it.
	duplicateAfter map[uint64][]int
}

func (sf *stmtFinder) crossJumpAt(i int) crossJump {
	if !sf.g.JumpsTo(sf.g.Insts[i].At) {
		return crossJump{}
	}
	return memo(sf.cacheOf(sf.fn).crossJumps, i, func() crossJump { return sf.findCrossJump(i) })
}

func (sf *stmtFinder) findCrossJump(i int) crossJump {
	found := crossJump{duplicateAfter: map[uint64][]int{}}
	shared := sf.stmtsAt(i)
	note := func(from int, met, shared []dwarf.Row) bool {
		duplicates := sf.duplicates(met, shared, i)
		for _, row := range duplicates {
			found.duplicateAfter[row.View] = append(found.duplicateAfter[row.View], from)
		}
		return duplicates != nil
	}
	if from := i - 1; from >= 0 && slices.Contains(sf.g.Predecessors(i), from) && sf.g.FallsInto(edge(from, i)) {
		before := sf.stmtsBefore(from)
		for n := len(shared) - 1; n > 0; n-- {
			if note(from, slices.Concat(before, shared[:n]), shared[n:]) {
				found.before = 1 + slices.Index(sf.fn.RowsAt(sf.g.Insts[i].At), shared[n-1])
				shared = shared[n:]
				break
			}
		}
	}
	for _, from := range sf.g.Predecessors(i) {
		if from != disasm.Outside && sf.g.Insts[from].Flow == disasm.Jump && len(sf.stmtsAt(from)) > 0 {
			note(from, sf.stmtsBefore(from), shared)
		}
	}
	return found
}

// stmtsAt returns the is_stmt rows at instruction i.
func (sf *stmtFinder) stmtsAt(i int) []dwarf.Row {
	return slices.DeleteFunc(slices.Clone(sf.fn.RowsAt(sf.g.Insts[i].At)), func(row dwarf.Row) bool { return !row.IsStmt })
}

// maxCrossJumpLookback bounds the instructions before a jump that are searched for its copy of the rows. A copy that
// lies further back is not recognized, so the row after the label counts too.
const maxCrossJumpLookback = 16

// stmtsBefore returns the is_stmt rows on the only path to instruction i, from the last call or join up to and
// including i.
func (sf *stmtFinder) stmtsBefore(i int) []dwarf.Row {
	var met []dwarf.Row
	for n := 0; n < maxCrossJumpLookback && i != disasm.Outside && sf.g.Insts[i].Flow != disasm.Call; n++ {
		if met = append(sf.stmtsAt(i), met...); len(sf.g.Predecessors(i)) != 1 {
			break
		}
		i = sf.g.Predecessors(i)[0]
	}
	return met
}

// duplicates returns those of the shared rows at instruction i that only repeat the last rows of a predecessor. Two
// consecutive inlined calls look the same if the first left no code, so this also needs evidence that the first copy
// was cut short.
func (sf *stmtFinder) duplicates(met, shared []dwarf.Row, i int) []dwarf.Row {
	n := 0
	for ; n < min(len(met), len(shared)); n++ {
		first, second := met[len(met)-1-n], shared[len(shared)-1-n]
		if lineOf(first) != lineOf(second) || first.Column != second.Column {
			break
		}
	}
	second := shared[len(shared)-n:]
	// The statements of a macro all have its line and column, and so only seem to repeat.
	if entry := slices.IndexFunc(second, func(row dwarf.Row) bool { return sf.entersCall(sf.fn, row) }); entry >= 0 {
		second = second[entry:]
	} else if n == 0 || second[0].Line == second[n-1].Line {
		return nil
	}
	if sf.stmtsContinue(second, i) || len(second) == len(shared) && sf.areDifferentCalls(met[len(met)-len(second)], second[0]) {
		return second
	}
	return nil
}

// maxCrossJumpLookahead bounds the instructions after a label that stmtsContinue examines. Past it there is no
// evidence, so the rows count as a new pass.
const maxCrossJumpLookahead = 32

// stmtsContinue reports whether the statements at instruction i certainly have more to do. That is so if, before any
// branch, the last of them makes a call or another statement of their function follows.
func (sf *stmtFinder) stmtsContinue(stmts []dwarf.Row, i int) bool {
	for n := 0; n < maxCrossJumpLookahead; n++ {
		in, next := sf.g.Insts[i], sf.g.Successors(i)
		if in.Flow == disasm.Call || in.Flow == disasm.Jump && len(next) == 0 {
			if lineOf(sf.fn.RowAt(in.At)) == lineOf(stmts[len(stmts)-1]) {
				return true
			}
		}
		if len(next) != 1 {
			break
		}
		i = next[0]
		for _, row := range sf.stmtsAt(i) {
			if owner := sf.ownerOfRow(sf.fn, row); len(sf.stmtsOf(owner, stmts)) > 0 {
				return !isEntryRow(row, owner)
			}
		}
	}
	return false
}

// areDifferentCalls reports whether two copies of a row belong to calls on different lines. A real path from one to the
// other would pass a statement of their caller.
func (sf *stmtFinder) areDifferentCalls(first, second dwarf.Row) bool {
	a, b := sf.scopeOfRow(sf.fn, first), sf.scopeOfRow(sf.fn, second)
	return a.CallLine() != b.CallLine()
}
