package scope

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// selectEntry returns the entry of a location list that holds here. One with a range wins over a default.
//
// Heuristic: patchable entries. With -fpatchable-function-entry, gcc 12 for arm64 starts a function's debug information
// only after the leading nops. Those change no register, so they take the locations of the first instruction that is
// described.
func (f *Frame) selectEntry(list []dwarf.Location) (dwarf.Location, bool) {
	if at := f.Fn.Described(f.At); at != f.At {
		later := *f
		later.At = at
		return later.selectEntry(list)
	}
	for _, view := range f.views() {
		for _, l := range list {
			if l.Kind == dwarf.Bounded && f.covers(l, view) {
				return l, true
			}
		}
	}
	i := slices.IndexFunc(list, func(l dwarf.Location) bool { return l.Kind != dwarf.Bounded })
	if i < 0 {
		return dwarf.Location{}, false
	}
	return list[i], true
}

// views returns the location views to try, in order.
//
// Heuristic: late-bound parameters. gcc may start a parameter's location list at the view of the first statement, which
// has the same address as the entry but a later view. So at an entry that view is tried too, or the last view if no
// statement begins there.
func (f *Frame) views() []uint64 {
	if f.Row.Line == 0 && f.View != LastView {
		rows := f.Fn.RowsAt(f.At)
		if i := slices.IndexFunc(rows, func(row dwarf.Row) bool { return row.View > f.View && row.IsStmt }); i >= 0 {
			return []uint64{f.View, rows[i].View}
		}
		return []uint64{f.View, LastView}
	}
	return []uint64{f.View}
}

// covers reports whether an entry of a location list holds at this instruction and a view.
func (f *Frame) covers(l dwarf.Location, view uint64) bool {
	low, high := f.pastPadding(l.Range.Low, l.LowView), f.pastPadding(l.Range.High, l.HighView)
	begun := low < f.At || low == f.At && l.LowView <= view
	return begun && (f.At < high || f.At == high && view < l.HighView)
}

// pastPadding returns the address at which a bound of a location list's entry really lies.
//
// Heuristic: views before padding. When gcc aligns a loop, it may give a bound the address of the padding but a view
// number of the instruction after it. A bound is moved to this instruction if its own address has no such view and only
// nops lie between the two.
func (f *Frame) pastPadding(at addr.Link, view uint64) addr.Link {
	const longestPadding = 64
	if view == 0 || at >= f.At || f.At-at > longestPadding || view < uint64(len(f.Fn.RowsAt(at))) {
		return at
	}
	for next := at; next < f.At; {
		in, ok := f.img.Text.Decode(next)
		if !ok || !in.Nop {
			return at
		}
		next = in.End()
	}
	return f.At
}

// Lifetimes are the entries of the location lists of an inlined call's variables.
type Lifetimes []dwarf.Location

// LifetimesOf returns the lifetimes of the variables of an inlined call.
func LifetimesOf(call dwarf.DIE) (all Lifetimes) {
	for _, v := range declared(call, 0) {
		for _, l := range v.die.Locations(godwarf.AttrLocation) {
			if l.Kind == dwarf.Bounded {
				all = append(all, l)
			}
		}
	}
	return all
}

// Cover reports whether one of the variables has a location at an address and a view.
func (all Lifetimes) Cover(fn *image.Func, at addr.Link, view uint64) bool {
	f := New(Position{Fn: fn, At: at})
	return slices.ContainsFunc(all, func(l dwarf.Location) bool { return f.covers(l, view) })
}
