package sites

import (
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// Heuristic: jump threading past an inlined entry. When gcc knows the outcome of a test at the top of an inlined call
// on some path, it sends that path past the test, and may drop the is_stmt rows in between, including the entry's. No
// later statement can stand in for the entry: the parameters may have changed by then, and gcc also threads paths that
// made no call into the end of one. So we only detect the case, and tell the user that events may be missing.

// maxThreadingSearches bounds how often isEntryThreaded runs for one inlined function, and within one caller. Past it
// the caveat lacks its detail; the bound on the count is the same either way.
const maxThreadingSearches = 32

// noteThreadedEntry adds a caveat, once for each function, if some paths skip the entry of its inlined calls.
func (sf *stmtFinder) noteThreadedEntry(function dwarf.DIE, entries []Anchor) {
	name := image.SourceName(function)
	if x := sf.cacheOf(sf.fn); x.searches >= maxThreadingSearches || len(entries) == 0 || sf.threadingSearches[name] >= maxThreadingSearches || sf.fn.DIE.Origin() == function {
		return
	}
	if sf.threadingSearches == nil {
		sf.threadingSearches = map[string]int{}
	}
	sf.cacheOf(sf.fn).searches++
	if sf.threadingSearches[name]++; sf.isEntryThreaded(function, entries) {
		sf.threadingSearches[name] = maxThreadingSearches
		entries[0].AddCaveat(Caveatf(inlinedCall, "%s is inlined into %s, and some paths skip its first instruction, so events may be missing", name, sf.fn.Name(sf.fn.DIE)))
	}
}

// isEntryThreaded reports whether control can reach half of a function's lines without passing one of its entries. A
// single line proves nothing, because a last statement that left no code has its row on whatever follows the call.
func (sf *stmtFinder) isEntryThreaded(function dwarf.DIE, entries []Anchor) bool {
	seen, isEntry := make([]bool, len(sf.g.Insts)), map[int]bool{}
	for _, a := range entries {
		i, _ := sf.g.Index(a.At)
		isEntry[i] = true
	}
	for work := []int{sf.g.Entry}; len(work) > 0; {
		i := work[len(work)-1]
		if work = work[:len(work)-1]; !seen[i] && !isEntry[i] {
			seen[i], work = true, append(work, sf.g.Successors(i)...)
		}
	}
	lines, reached := map[int]bool{}, map[int]bool{}
	for _, row := range sf.allStmtsOf(function) {
		if i, ok := sf.g.Index(row.Address); ok && !isEntryRow(row, function) {
			if lines[row.Line] = true; seen[i] && !sf.isBeforeLabel(i, row) {
				reached[row.Line] = true
			}
		}
	}
	return len(reached) > 1 && 2*len(reached) >= len(lines)
}

// allStmtsOf returns the is_stmt rows that lie in the source of a function.
func (sf *stmtFinder) allStmtsOf(function dwarf.DIE) []dwarf.Row {
	x := sf.cacheOf(sf.fn)
	if x.statements == nil {
		x.statements = map[dwarf.DIE][]dwarf.Row{}
		for _, row := range sf.fn.Rows() {
			if row.IsStmt {
				owner := sf.ownerOfRow(sf.fn, row)
				x.statements[owner] = append(x.statements[owner], row)
			}
		}
	}
	return x.statements[function]
}
