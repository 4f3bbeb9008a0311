package dwarf

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"

	"probescript/internal/addr"
)

// spans finds values by address, among ranges that may overlap.
type spans[T any] []span[T]

type span[T any] struct {
	addr.Range
	value T
	// reach is the highest end of this span and those before it.
	reach addr.Link
}

func (s *spans[T]) add(value T, ranges ...addr.Range) {
	for _, r := range ranges {
		*s = append(*s, span[T]{Range: r, value: value})
	}
}

// sorted makes s ready for at.
func (s spans[T]) sorted() spans[T] {
	slices.Reverse(s)
	slices.SortStableFunc(s, func(a, b span[T]) int { return cmp.Compare(a.Low, b.Low) })
	var reach addr.Link
	for i := range s {
		reach = max(reach, s[i].High)
		s[i].reach = reach
	}
	return s
}

// at returns the value of the span around a that starts last; of several, the one that was added first.
func (s spans[T]) at(a addr.Link) (value T, found bool) {
	for i := sort.Search(len(s), func(i int) bool { return s[i].Low > a }) - 1; i >= 0 && s[i].reach > a; i-- {
		if s[i].Contains(a) {
			return s[i].value, true
		}
	}
	return value, false
}

// tiedAt returns the values of all the spans around a that start last.
func (s spans[T]) tiedAt(a addr.Link) (values []T) {
	var start addr.Link
	for i := sort.Search(len(s), func(i int) bool { return s[i].Low > a }) - 1; i >= 0 && s[i].reach > a && s[i].Low >= start; i-- {
		if s[i].Contains(a) {
			values, start = append(values, s[i].value), s[i].Low
		}
	}
	return values
}

// UnitAt returns the compilation unit that has code at a, or nil.
func (d *Data) UnitAt(a addr.Link) *Unit {
	u, _ := d.byAddress().at(a)
	return u
}

// indexAddresses reads .debug_aranges (DWARF 5, section 6.1.2). Clang and Go leave their units out of it, so those
// are asked for their ranges.
func (d *Data) indexAddresses() spans[*Unit] {
	var index spans[*Unit]
	listed := map[*Unit]bool{}
	section := d.main.cursor(secAranges, 0)
	for section.More() {
		start := section.Pos()
		c, offsetSize := section.Record()
		if !c.More() {
			continue
		}
		c.Skip(2) // version
		u, size := d.main.unitHolding(c.Uint(offsetSize)), int(c.U8())
		c.Skip(1) // segment selector size
		if u == nil || size != u.AddressSize {
			c.Failf("the ranges here fit no unit")
		} else {
			c.Skip((start - c.Pos()) % uint64(2*size))
		}
		for c.More() {
			low, length := addr.Link(c.Uint(size)), addr.Link(c.Uint(size))
			if !u.discarded(low) {
				index.add(u.full(), addr.Range{Low: low, High: low + length})
				listed[u.full()] = true
			}
		}
		section.Fail(c.Err())
	}
	d.main.check(section.Err())
	for _, u := range d.units {
		if !listed[u] {
			index.add(u, u.Root().Ranges()...)
		}
	}
	return index.sorted()
}

// FunctionAt returns the subprogram that has code at a. It is not Valid if there is none.
func (d *Data) FunctionAt(a addr.Link) DIE {
	u := d.UnitAt(a)
	if u == nil {
		return DIE{}
	}
	function, _ := u.functionsByAddress().at(a)
	return function
}

// FunctionsAt returns all the subprograms that claim the code at a. There are several where the linker kept one copy
// for many units, or folded functions into one.
func (d *Data) FunctionsAt(a addr.Link) (functions []DIE) {
	seen := map[*Unit]bool{}
	for _, u := range d.byAddress().tiedAt(a) {
		if !seen[u] {
			seen[u], functions = true, append(functions, u.functionsByAddress().tiedAt(a)...)
		}
	}
	return functions
}

func (u *Unit) functionsByAddress() spans[DIE] {
	return u.functions.Get(func() (index spans[DIE]) {
		for _, n := range u.index(functionNames).entries {
			if die := u.within(n.offset); n.offset == n.function {
				index.add(die, die.Ranges()...)
			}
		}
		return index.sorted()
	})
}

// ScopesAt returns the subprogram that has code at a, and then the blocks and inlined calls around a, outermost first.
func (d *Data) ScopesAt(a addr.Link) []DIE {
	function := d.FunctionAt(a)
	if !function.Valid() {
		return nil
	}
	return function.appendScopes([]DIE{function}, a)
}

func (d DIE) appendScopes(scopes []DIE, a addr.Link) []DIE {
	for child := range d.ownChildren {
		layout := child.abbrev()
		switch {
		case !isBlock(layout.tag):
		case child.Contains(a):
			return child.appendScopes(append(scopes, child), a)
		case !layout.hasCode && layout.tag == dwarf.TagLexDwarfBlock:
			// A block without ranges of its own may hold some that have them.
			if inner := child.appendScopes(append(scopes, child), a); len(inner) > len(scopes)+1 {
				return inner
			}
		}
	}
	return scopes
}
