package sites

import (
	"slices"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// entersCall reports whether an inlined call begins at a row.
func (f *Finder) entersCall(fn *image.Func, row dwarf.Row) bool {
	owner := f.ownerOfRow(fn, row)
	if !isEntryRow(row, owner) {
		return false
	}
	return !f.isFromMacro(fn, owner) || slices.ContainsFunc(fn.CopiesOf(owner), func(call dwarf.DIE) bool {
		at, _ := call.EntryPC()
		view, _ := call.EntryView()
		return at == row.Address && view == row.View
	})
}

// maxLinesToFirstStmt bounds the lines after a function's name that are searched for a statement. A function whose
// first statement lies further down may be mistaken for a macro's.
const maxLinesToFirstStmt = 200

// isFromMacro reports whether an inlined function was defined by a macro.
//
// Heuristic: macro-defined function. gcc gives every statement of such a function the position of the macro's name, so
// each looks like an entry row. We recognize it by having more entry rows than inlined calls, and no other statements.
// Only a row at an instance's DW_AT_entry_pc and entry view is then an entry.
func (f *Finder) isFromMacro(fn *image.Func, function dwarf.DIE) bool {
	return memo(f.cacheOf(fn).fromMacro, function, func() bool {
		declared, entries := Line{function.DeclFile(), function.DeclLine()}, 0
		isEntry := func(row dwarf.Row) bool { return row.Line == declared.Number && isEntryRow(row, function) }
		for _, row := range f.stmtsOn(fn, declared) {
			if isEntry(row) {
				entries++
			}
		}
		if entries <= len(fn.CopiesOf(function)) {
			return false
		}
		for line := declared; line.Number < declared.Number+maxLinesToFirstStmt; line.Number++ {
			if slices.ContainsFunc(f.stmtsOn(fn, line), func(row dwarf.Row) bool { return !isEntry(row) && f.ownerOfRow(fn, row) == function }) {
				return false
			}
		}
		return true
	})
}
