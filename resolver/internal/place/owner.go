package place

import (
	"cmp"
	godwarf "debug/dwarf"
	"slices"
	"sync"

	"probescript/internal/addr"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/frame"
	"probescript/resolver/internal/image"
)

// A row says which line an address is for, but not which inlined call. For an instruction, the call's ranges say.
// A marker of gcc's often lies on an instruction of some other call, so there the source and the variables must.

// declaration is where a function of a unit begins in the source.
type declaration struct {
	line   int
	origin dwarf.DIE
	// last returns the last line of a function that lies inside another, such as a lambda, and otherwise 0.
	last func() int
}

func (f *Finder) declarations(unit *dwarf.Unit) map[string][]declaration {
	if known, ok := f.declared[unit]; ok {
		return known
	}
	byFile, seen := map[string][]declaration{}, map[dwarf.DIE]bool{}
	for _, d := range unit.Distinct() {
		if origin := d.Origin(); !seen[origin] {
			seen[origin] = true
			file := d.DeclFile()
			byFile[file] = append(byFile[file], declaration{d.DeclLine(), origin, sync.OnceValue(func() int { return f.lastLineOfNested(d) })})
		}
	}
	for _, list := range byFile {
		slices.SortStableFunc(list, func(a, b declaration) int { return cmp.Compare(a.line, b.line) })
	}
	if f.declared == nil {
		f.declared = map[*dwarf.Unit]map[string][]declaration{}
	}
	f.declared[unit] = byFile
	return byFile
}

func (f *Finder) lastLineOfNested(d dwarf.DIE) int {
	outer := d.Origin().Parent()
	for outer.Valid() && outer.Tag() != godwarf.TagSubprogram {
		outer = outer.Parent()
	}
	if !outer.Valid() {
		return 0
	}
	fn := f.Image.FuncOf(d)
	if fn == nil {
		return 0
	}
	last := d.DeclLine()
	for _, r := range d.Ranges() {
		for _, row := range fn.RowsIn(r) {
			if row == fn.RowAt(row.Address) && row.File == d.DeclFile() && fn.ScopeAt(row.Address) == d {
				last = max(last, row.Line)
			}
		}
	}
	return last
}

// ownerOfRow returns the origin of the function in whose source a row of fn lies.
func (f *Finder) ownerOfRow(fn *image.Func, row dwarf.Row) dwarf.DIE {
	if len(fn.Inlined()) == 0 {
		return fn.DIE.Origin()
	}
	list := f.declarations(fn.Unit())[row.File]
	n, _ := slices.BinarySearchFunc(list, row.Line+1, func(d declaration, line int) int { return cmp.Compare(d.line, line) })
	for n > 0 && list[n-1].last() != 0 && list[n-1].last() < row.Line {
		n--
	}
	if n == 0 {
		return fn.ScopeAt(row.Address).Origin()
	}
	// The instances of a template share their lines.
	first := n - 1
	for first > 0 && list[first-1].line == list[n-1].line {
		first--
	}
	var copies []dwarf.DIE
	owner, present := list[first].origin, 0
	for _, d := range list[first:n] {
		if own := fn.CopiesOf(d.origin); len(own) > 0 {
			copies, owner, present = append(copies, own...), d.origin, present+1
		}
	}
	if present < 2 {
		return owner
	}
	return f.callAt(fn, copies, row, false).Origin()
}

// scopeOfRow returns the subprogram or the inlined call that a row of fn belongs to. For a function of which DWARF
// has kept no copy there, it is the origin, whose variables are nowhere.
func (f *Finder) scopeOfRow(fn *image.Func, row dwarf.Row) dwarf.DIE {
	if !fn.HasMarkers() || !row.IsStmt || !fn.DIE.Valid() {
		return fn.ScopeAt(row.Address)
	}
	owner := f.ownerOfRow(fn, row)
	if copies := fn.CopiesOf(owner); len(copies) > 0 {
		return f.callAt(fn, copies, row, isEntryMarker(row, owner))
	}
	if _, hasCode := owner.EntryPC(); hasCode {
		return fn.ScopeAt(row.Address)
	}
	return owner
}

// callAt chooses the copy, of those of one function, that a marker belongs to.
func (f *Finder) callAt(fn *image.Func, copies []dwarf.DIE, row dwarf.Row, isEntry bool) dwarf.DIE {
	if len(copies) == 1 {
		return copies[0]
	}
	best, most := copies[0], evidence{}
	for i, call := range copies {
		if e := f.weigh(fn, call, row, isEntry); i == 0 || slices.Compare(e[:], most[:]) >= 0 {
			best, most = call, e
		}
	}
	return best
}

// evidence is compared from its first element on.
type evidence [4]int64

func (f *Finder) weigh(fn *image.Func, call dwarf.DIE, row dwarf.Row, isEntry bool) evidence {
	var e evidence
	entry, _ := call.EntryPC()
	view, hasView := call.EntryView()
	if f.Image.Untagged(entry) == row.Address && hasView {
		switch {
		case view == row.View:
			e[0] = 1
		case view > row.View || isEntry:
			e[0] = -1
		default:
			e[3] = int64(view)
		}
	}
	distance := ^addr.Link(0) >> 1
	for _, r := range call.Ranges() {
		switch {
		case r.Contains(row.Address):
			distance = 0
		case row.Address < r.Low:
			distance = min(distance, r.Low-row.Address+1)
		default:
			distance = min(distance, row.Address-r.High+1)
		}
	}
	e[2] = -int64(distance)
	const near = 4096
	if call.Tag() == godwarf.TagInlinedSubroutine && distance < near && frame.IsLive(fn, call, row.Address, row.View) {
		e[1] = 1
	}
	return e
}
