package sites

import (
	"cmp"
	godwarf "debug/dwarf"
	"slices"
	"sync"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// Heuristic: row ownership by declaration line. A line table row does not say which function it belongs to. For an
// instruction, the ranges of the inlined calls say, but gcc often attaches an is_stmt row to an instruction of some
// other call. So a row's owner is the last function declared at or above its line. A nested function, such as a lambda,
// owns only the lines up to its last instruction's. Template instances share their lines, and are told apart as inline
// instances are.

// declaration is where a function of a unit begins in the source.
type declaration struct {
	line   int
	origin dwarf.DIE
	// last returns the last line of a nested function, such as a lambda, and 0 for any other.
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

// ownerOfRow returns the abstract origin of the function whose source holds a row of fn.
func (f *Finder) ownerOfRow(fn *image.Func, row dwarf.Row) dwarf.DIE {
	if len(fn.Inlined()) == 0 {
		return fn.DIE.Origin()
	}
	return memo(f.cacheOf(fn).owners, row, func() dwarf.DIE { return f.findOwner(fn, row) })
}

func (f *Finder) findOwner(fn *image.Func, row dwarf.Row) dwarf.DIE {
	list := f.declarations(fn.Unit())[row.File]
	n, _ := slices.BinarySearchFunc(list, row.Line+1, func(d declaration, line int) int { return cmp.Compare(d.line, line) })
	for n > 0 && list[n-1].last() != 0 && list[n-1].last() < row.Line {
		n--
	}
	if n == 0 {
		return fn.ScopeAt(row.Address).Origin()
	}
	// The instances of a template share their lines.
	line := list[n-1].line
	first, _ := slices.BinarySearchFunc(list, line, func(d declaration, line int) int { return cmp.Compare(d.line, line) })
	instances := func() *instanceSet {
		var copies []dwarf.DIE
		for _, d := range list[first:n] {
			copies = append(copies, fn.CopiesOf(d.origin)...)
		}
		if len(copies) > 0 && copies[0].Origin() == copies[len(copies)-1].Origin() {
			copies = copies[:1]
		}
		return newInstanceSet(fn, copies)
	}
	set := memo(f.cacheOf(fn).declared, declaredTogether{row.File, first, n}, instances)
	if len(set.copies) == 0 {
		return list[first].origin
	}
	return set.callAt(row, false).Origin()
}

// declaredTogether identifies a run of a file's declarations that share one line.
type declaredTogether struct {
	file     string
	from, to int
}

// scopeOfRow returns the subprogram or the inlined call that a row of fn belongs to. If DWARF has kept no instance of
// the owner in fn, it returns the abstract origin, whose variables have no locations.
func (f *Finder) scopeOfRow(fn *image.Func, row dwarf.Row) dwarf.DIE {
	if !fn.HasMarkers() || !row.IsStmt || !fn.DIE.Valid() {
		return fn.ScopeAt(row.Address)
	}
	owner := f.ownerOfRow(fn, row)
	if copies := fn.CopiesOf(owner); len(copies) > 0 {
		set := memo(f.cacheOf(fn).copies, owner, func() *instanceSet { return newInstanceSet(fn, copies) })
		return set.callAt(row, isEntryRow(row, owner))
	}
	if _, hasCode := owner.EntryPC(); hasCode {
		return fn.ScopeAt(row.Address)
	}
	return owner
}
