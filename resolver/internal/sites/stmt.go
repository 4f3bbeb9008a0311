package sites

import (
	godwarf "debug/dwarf"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// In optimized code, gcc emits an is_stmt row wherever a statement or an inlined call begins (-gstatement-frontiers).
// It does so for every copy, and even if no instruction is left. Location views order the rows that share an address.

// stmtFinder finds the starts of passes from the is_stmt rows of one function.
type stmtFinder struct {
	*Finder
	fn *image.Func
	g  *disasm.Graph

	boundaries []disasm.Boundary
	rows       []dwarf.Row // one for each boundary
}

func (f *Finder) newStmtFinder(fn *image.Func) (*stmtFinder, error) {
	g, err := fn.Graph()
	return &stmtFinder{Finder: f, fn: fn, g: g}, err
}

// add makes a row a boundary that starts a pass, or that ends one.
func (sf *stmtFinder) add(row dwarf.Row, ends bool) {
	if i, ok := sf.g.Index(row.Address); ok {
		boundary := disasm.Boundary{Inst: i, Ends: ends, BeforeLabel: sf.isBeforeLabel(i, row), DuplicateAfter: sf.crossJumpAt(i).duplicateAfter[row.View]}
		sf.boundaries, sf.rows = append(sf.boundaries, boundary), append(sf.rows, row)
	}
}

// passAnchors returns an anchor for each boundary at which a pass can start. The edges in ends also end a pass.
func (sf *stmtFinder) passAnchors(ends []disasm.Edge) []Anchor {
	var anchors []Anchor
	for _, start := range sf.g.Passes(sf.boundaries, ends) {
		row, boundary := sf.rows[start.Boundary], sf.boundaries[start.Boundary]
		a := Anchor{Position: scope.Position{Fn: sf.fn, At: row.Address, View: row.View, Row: row}, Start: start}
		if boundary.BeforeLabel && boundary.Inst != sf.g.Entry && len(sf.g.LoopsAt(boundary.Inst)) == 0 && sf.crossJumpAt(boundary.Inst).before == 0 {
			a.AddCaveat(Caveatf(movedLine, "%v left no code where branches join; it is taken to end one of them, so events may be missing", lineOf(row)))
		}
		anchors = append(anchors, a)
	}
	return anchors
}

// stmtLine returns the anchors at which control comes to a line from another statement.
//
// Heuristic: statement frontiers. A line may have many is_stmt rows: one for each statement on it, in each copy that
// gcc made. A pass starts at the first that control reaches, and ends at a row of another line. Rows of functions that
// are inlined at this line do not end it, since the line is still running.
func (f *Finder) stmtLine(fn *image.Func, line Line) ([]Anchor, error) {
	sf, err := f.newStmtFinder(fn)
	if err != nil {
		return nil, err
	}
	callees := map[dwarf.DIE]bool{}
	for _, call := range fn.Inlined() {
		if calledAt(call, line) {
			callees[call.Origin()] = true
		}
	}
	// If the function is inlined into itself, the callee's copy of the line is a separate pass.
	delete(callees, f.ownerOfRow(fn, dwarf.Row{Address: fn.Entry, File: line.File, Line: line.Number}))
	for _, row := range fn.Rows() {
		switch {
		case !row.IsStmt:
		case lineOf(row) != line:
			if len(callees) == 0 || !callees[f.ownerOfRow(fn, row)] {
				sf.add(row, true)
			}
		case row.Address == fn.Entry && row.View == 0 && (Copy{Fn: fn, Scope: fn.DIE}).isSplitPart():
		case f.entersCall(fn, row):
			sf.add(row, true)
			sf.add(row, false)
		default:
			sf.add(row, false)
		}
	}
	anchors := sf.passAnchors(sf.singleStmtLoops())
	for i := range anchors {
		a := &anchors[i]
		a.Scope, a.Rank, a.Why = f.scopeOfRow(fn, a.Row), rankOf(a.View, ranksPerView), "a statement of the line begins here"
		if a.At == fn.Entry && a.View == 0 {
			a.Row = dwarf.Row{}
		} else if i > 0 && a.Scope.Origin() == anchors[i-1].Scope.Origin() {
			a.Restarts = anchors[i-1].Restarts
		} else {
			a.Restarts = sf.restarts(a.Scope.Origin())
		}
	}
	return anchors, nil
}

// calledAt reports whether an inlined call is made at a line, or from within one that is.
func calledAt(call dwarf.DIE, line Line) bool {
	for ; call.Tag() == godwarf.TagInlinedSubroutine; call = image.Caller(call) {
		if call.CallLine() == line.Number && call.CallFile() == line.File {
			return true
		}
	}
	return false
}

// singleStmtLoops returns the back edges of the loops that hold only one statement.
//
// Heuristic: single-statement loop. gcc may leave a loop with one is_stmt row, so that no other row ends the pass. The
// back edge then ends it, and each iteration is an event.
func (sf *stmtFinder) singleStmtLoops() []disasm.Edge {
	var ends []disasm.Edge
	for _, loop := range sf.g.Loops() {
		stmts := 0
		for _, i := range loop.Body {
			for _, row := range sf.fn.RowsAt(sf.g.Insts[i].At) {
				if row.IsStmt && stmts < 2 && (i != loop.Back.To || !sf.isBeforeLabel(i, row)) {
					stmts++
				}
			}
			if stmts > 1 {
				break
			}
		}
		if stmts == 1 {
			ends = append(ends, loop.Back)
		}
	}
	return ends
}

// isEntryRow reports whether a row is the entry of an inlined call of a function. Such a row points at the function's
// name.
func isEntryRow(row dwarf.Row, function dwarf.DIE) bool {
	column, _ := function.Attr(godwarf.AttrDeclColumn).Uint()
	return row.IsStmt && row.Line == function.DeclLine() && row.Column == int(column) && row.File == function.DeclFile()
}

// depthOf returns how many inlined calls deep a scope lies.
func depthOf(call dwarf.DIE) int {
	depth := 0
	for ; call.Tag() == godwarf.TagInlinedSubroutine; call = image.Caller(call) {
		depth++
	}
	return depth
}
