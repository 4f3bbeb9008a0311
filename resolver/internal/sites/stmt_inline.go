package sites

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// stmtEntries returns the entries of the inlined calls of one function.
//
// Heuristic: duplicated inline entries. DWARF gives an inlined call one DW_AT_entry_pc, but jump threading and loop
// unrolling copy the entry along with the code. gcc emits an is_stmt row that points at the function's name for every
// copy, so we use those rows.
func (f *Finder) stmtEntries(fn *image.Func, calls []dwarf.DIE) ([]Anchor, error) {
	sf, err := f.newStmtFinder(fn)
	if err != nil {
		return nil, err
	}
	origin := calls[0].Origin()
	if f.isFromMacro(fn, origin) {
		anchors, err := f.stmtLine(fn, Line{origin.DeclFile(), origin.DeclLine()})
		for i := range anchors {
			anchors[i].Row = dwarf.Row{}
		}
		return slices.DeleteFunc(anchors, func(a Anchor) bool { return !slices.Contains(calls, a.Scope) }), err
	}
	var scopes []dwarf.DIE
	found := map[dwarf.DIE]bool{}
	enter := func(row dwarf.Row, call dwarf.DIE) {
		if _, ok := sf.g.Index(row.Address); ok && !(Copy{Fn: fn, Scope: call}).isSplitPart() {
			sf.add(row, true)
			sf.add(row, false)
			scopes = append(scopes, call, call)
		}
		found[call] = true
	}
	set := newInstanceSet(fn, calls)
	for _, row := range f.stmtsOn(fn, Line{origin.DeclFile(), origin.DeclLine()}) {
		if isEntryRow(row, origin) && (row.Address != fn.Entry || row.View != 0) {
			enter(row, set.callAt(row, true))
		}
	}
	var anchors []Anchor
	for _, start := range sf.entryStarts() {
		anchors = append(anchors, sf.entry(sf.rows[start.Boundary], scopes[start.Boundary], start))
	}
	for _, call := range calls {
		if err := f.Err(); err != nil {
			return nil, err
		}
		if !found[call] && !(Copy{Fn: fn, Scope: call}).isSplitPart() {
			anchors = append(anchors, sf.entryWithoutRow(call)...)
		}
	}
	sf.noteThreadedEntry(origin, anchors)
	return anchors, nil
}

func (sf *stmtFinder) entry(row dwarf.Row, call dwarf.DIE, start disasm.Start) Anchor {
	return Anchor{
		Position: scope.Position{Fn: sf.fn, At: row.Address, View: row.View, Scope: call},
		Start:    start, Rank: rankOf(row.View, depthOf(call)),
	}
}

// entryWithoutRow returns the entry of an inlined call that has no entry row.
//
// Heuristic: lost inline entry. gcc may drop the row, as when the callee begins with a loop. We fall back on
// DW_AT_entry_pc, or else on the first range that holds one of the callee's statements, since a range without any may
// have been hoisted out of the caller's loop. That address may lie in the callee's own loop, so only a loop with a
// statement of the caller starts a new call.
func (sf *stmtFinder) entryWithoutRow(call dwarf.DIE) []Anchor {
	at, hasCode := call.EntryPC()
	if !call.Own(godwarf.AttrEntrypc).Present() {
		if n := slices.IndexFunc(call.Ranges(), func(r addr.Range) bool { return len(sf.stmtsOf(call.Origin(), sf.fn.RowsIn(r))) > 0 }); n >= 0 {
			at = call.Ranges()[n].Low
		}
	}
	row := dwarf.Row{Address: sf.Image.Untagged(at), View: scope.LastView}
	i, ok := sf.g.Index(row.Address)
	if !hasCode || !ok {
		return nil
	}
	if view, recorded := call.EntryView(); recorded {
		row.View = view
	}
	var callersLoops []disasm.Edge
	for _, loop := range sf.cacheOf(sf.fn).loopsAround(sf.g, i) {
		if sf.hasCallerStmt(loop, call) {
			callersLoops = append(callersLoops, loop.Back)
		}
	}
	var anchors []Anchor
	for _, start := range sf.g.Passes([]disasm.Boundary{{Inst: i, BeforeLabel: sf.isBeforeLabel(i, row)}}, callersLoops) {
		anchors = append(anchors, sf.entry(row, call, start))
	}
	return anchors
}

// hasCallerStmt reports whether a loop holds a statement of one of the functions that a call is inlined into.
func (sf *stmtFinder) hasCallerStmt(loop *disasm.Loop, call dwarf.DIE) bool {
	owners := memo(sf.cacheOf(sf.fn).loopOwners, loop, func() map[dwarf.DIE]bool {
		owners := map[dwarf.DIE]bool{}
		for _, i := range loop.Body {
			for _, row := range sf.stmtsAt(i) {
				owners[sf.ownerOfRow(sf.fn, row)] = true
			}
		}
		return owners
	})
	for call.Tag() == godwarf.TagInlinedSubroutine {
		if call = image.Caller(call); owners[call.Origin()] {
			return true
		}
	}
	return false
}

// entryStarts is Graph.Passes for boundaries that each come right after an end. Every one of them then starts a pass,
// so the data-flow analysis is needed only if a jump can skip one.
func (sf *stmtFinder) entryStarts() []disasm.Start {
	if slices.ContainsFunc(sf.boundaries, func(boundary disasm.Boundary) bool { return boundary.BeforeLabel || boundary.DuplicateAfter != nil }) {
		return sf.g.Passes(sf.boundaries, nil)
	}
	var starts []disasm.Start
	for i, boundary := range sf.boundaries {
		if !boundary.Ends {
			starts = append(starts, disasm.Start{Boundary: i})
		}
	}
	return starts
}
