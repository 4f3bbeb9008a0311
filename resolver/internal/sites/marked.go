package sites

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// In optimized code, gcc marks with an is_stmt row each point where a statement or an inlined call begins, in
// every copy of it, even where no instruction is left. Views order the markers that share an address.

// marked finds passes among the markers of one function.
type marked struct {
	*Finder
	fn *image.Func
	g  *disasm.Graph

	marks []disasm.Boundary
	rows  []dwarf.Row // of each mark
}

func (f *Finder) newMarked(fn *image.Func) (*marked, error) {
	g, err := fn.Graph()
	return &marked{Finder: f, fn: fn, g: g}, err
}

func (m *marked) add(row dwarf.Row, ends bool) {
	if i, ok := m.g.Index(row.Address); ok {
		mark := disasm.Boundary{Inst: i, Ends: ends, BeforeLabel: m.isAbove(i, row), DuplicateAfter: m.mergeAt(i).again[row.View]}
		m.marks, m.rows = append(m.marks, mark), append(m.rows, row)
	}
}

func (m *marked) places(ends []disasm.Edge) []Anchor {
	var places []Anchor
	for _, start := range m.g.Passes(m.marks, ends) {
		row, mark := m.rows[start.Boundary], m.marks[start.Boundary]
		p := Anchor{Position: scope.Position{Fn: m.fn, At: row.Address, View: row.View, Row: row}, Start: start}
		if mark.BeforeLabel && mark.Inst != m.g.Entry && len(m.g.LoopsAt(mark.Inst)) == 0 && m.mergeAt(mark.Inst).above == 0 {
			p.AddCaveat(Caveatf(movedLine, "%v left no code where branches join; it is taken to end one of them, so events may be missing", lineOf(row)))
		}
		places = append(places, p)
	}
	return places
}

// markedLine returns where control comes to a line from another statement.
func (f *Finder) markedLine(fn *image.Func, line Line) ([]Anchor, error) {
	m, err := f.newMarked(fn)
	if err != nil {
		return nil, err
	}
	callees := map[dwarf.DIE]bool{}
	for _, call := range fn.Inlined() {
		if calledAt(call, line) {
			callees[call.Origin()] = true
		}
	}
	// In a recursion that was inlined into itself, the callee's copy of the line is a pass of its own.
	delete(callees, f.ownerOfRow(fn, dwarf.Row{Address: fn.Entry, File: line.File, Line: line.Number}))
	for _, row := range fn.Rows() {
		switch {
		case !row.IsStmt:
		case lineOf(row) != line:
			if len(callees) == 0 || !callees[f.ownerOfRow(fn, row)] {
				m.add(row, true)
			}
		case row.Address == fn.Entry && row.View == 0 && (Copy{Fn: fn, Scope: fn.DIE}).isFragment():
		case f.entersCall(fn, row):
			m.add(row, true)
			m.add(row, false)
		default:
			m.add(row, false)
		}
	}
	places := m.places(m.bareLoops())
	for i := range places {
		p := &places[i]
		p.Scope, p.Rank, p.Why = f.scopeOfRow(fn, p.Row), rankOf(p.View, ranksInView), "a statement of the line begins here"
		if p.At == fn.Entry && p.View == 0 {
			p.Row = dwarf.Row{}
		} else if i > 0 && p.Scope.Origin() == places[i-1].Scope.Origin() {
			p.Restarts = places[i-1].Restarts
		} else {
			p.Restarts = m.restarts(p.Scope.Origin())
		}
	}
	return places, nil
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

// bareLoops returns the edges that close a loop with one statement marker, so that each round is a pass.
func (m *marked) bareLoops() []disasm.Edge {
	var ends []disasm.Edge
	for _, loop := range m.g.Loops() {
		markers := 0
		for _, i := range loop.Body {
			for _, row := range m.fn.RowsAt(m.g.Insts[i].At) {
				if row.IsStmt && markers < 2 && (i != loop.Back.To || !m.isAbove(i, row)) {
					markers++
				}
			}
			if markers > 1 {
				break
			}
		}
		if markers == 1 {
			ends = append(ends, loop.Back)
		}
	}
	return ends
}

// isEntryMarker reports whether a row marks where an inlined call of a function begins: it points at its name.
func isEntryMarker(row dwarf.Row, function dwarf.DIE) bool {
	column, _ := function.Attr(godwarf.AttrDeclColumn).Uint()
	return row.IsStmt && row.Line == function.DeclLine() && row.Column == int(column) && row.File == function.DeclFile()
}

// entersCall reports whether an inlined call begins at a row.
func (f *Finder) entersCall(fn *image.Func, row dwarf.Row) bool {
	owner := f.ownerOfRow(fn, row)
	if !isEntryMarker(row, owner) {
		return false
	}
	return !f.isFromMacro(fn, owner) || slices.ContainsFunc(fn.CopiesOf(owner), func(call dwarf.DIE) bool {
		at, _ := call.EntryPC()
		view, _ := call.EntryView()
		return at == row.Address && view == row.View
	})
}

// isFromMacro reports whether a macro defined an inlined function. Then all its statements point at the macro's
// name, as its entry does, and it has no others.
func (f *Finder) isFromMacro(fn *image.Func, function dwarf.DIE) bool {
	const farthest = 200 // lines from a function's name to its first statement
	return memo(f.indexOf(fn).fromMacro, function, func() bool {
		declared, entries := Line{function.DeclFile(), function.DeclLine()}, 0
		isEntry := func(row dwarf.Row) bool { return row.Line == declared.Number && isEntryMarker(row, function) }
		for _, row := range f.markersOn(fn, declared) {
			if isEntry(row) {
				entries++
			}
		}
		if entries <= len(fn.CopiesOf(function)) {
			return false
		}
		for line := declared; line.Number < declared.Number+farthest; line.Number++ {
			if slices.ContainsFunc(f.markersOn(fn, line), func(row dwarf.Row) bool { return !isEntry(row) && f.ownerOfRow(fn, row) == function }) {
				return false
			}
		}
		return true
	})
}

func depthOf(call dwarf.DIE) int {
	depth := 0
	for ; call.Tag() == godwarf.TagInlinedSubroutine; call = image.Caller(call) {
		depth++
	}
	return depth
}
