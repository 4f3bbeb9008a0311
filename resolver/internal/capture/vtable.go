package capture

import (
	"slices"
	"sort"
	"strings"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Vtables is what a file says of the virtual tables of C++ and Rust.
type Vtables interface {
	// Locker is held while a type is looked up at a hit, which may be on any goroutine.
	sync.Locker
	// Link turns a runtime address, at the site, into a link address.
	Link(runtime plan.Expr) plan.Expr
	// ClassesAt names the C++ classes that have this vtable pointer.
	ClassesAt(pointer addr.Link) []string
	// Subclasses returns the tables of a C++ class and of those that derive from it, by address.
	Subclasses(base string) []types.Vtable
	// TraitVtables returns all of Rust's tables, by address.
	TraitVtables() []types.Vtable
}

// The limits of a value that may have many types.
const (
	// maxObject is how much of the value itself is copied.
	maxObject = 1 << 10
	// maxPlanned is the most types whose pointers are followed, and plannedCaptures how many captures they may take
	// together. A value inside a list or inside another such value gets innerCaptures.
	maxPlanned, plannedCaptures, innerCaptures = 64, 96, 12
)

// vtableSwitch describes a value whose type is chosen by a vtable pointer.
type vtableSwitch struct {
	// pointer is the vtable pointer, as a link address.
	pointer plan.Expr
	// at is the address of the value, and size how many of its bytes to copy, which is at most maxSize.
	at, size plan.Expr
	maxSize  int64
	// tables are those that the value may have, by address, and likely those among them that are worth captures of their own.
	tables, likely []types.Vtable
	// known captures the value, given the table of its type.
	known func(b *Builder, v types.Vtable, c context) plan.Shape
	// unknown is the shape for a pointer to none of the tables.
	unknown plan.Shape
}

// byVtable captures a value whose type is known only at the hit.
//
// Heuristic: planned types. A plan is fixed before the first hit, and a program may have thousands of types behind one base
// class or trait. So the plan copies the value's own bytes, from which any type is decoded. For as many of the likely types
// as fit, it also follows the pointers in them, under the condition that the vtable is that type's.
func (b *Builder) byVtable(s vtableSwitch, c context) (plan.Shape, error) {
	tag, err := b.Add(plan.Capture{From: c.guard(s.pointer)})
	if err != nil {
		return nil, err
	}
	if s.maxSize > 0 {
		if source, err := b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(s.at), Len: s.size, Max: int(s.maxSize), Guess: true}); err == nil {
			c.block = block{source, s.at, s.maxSize}
		}
	}
	allowed := plannedCaptures
	if c.wrapped > 0 || c.inList {
		allowed = innerCaptures
	}
	c.wrapped++
	cases := map[addr.Link]plan.Shape{}
	floor, lastShape := max(b.room()-allowed, b.room()/2), b.shapes+maxShapes/16
	for i, v := range s.likely {
		if i == maxPlanned || b.frozen || b.room() <= floor || b.shapes > lastShape {
			break
		}
		inner := c
		inner.when = plan.Both(c.when, within(s.pointer, v.Pointers))
		cases[v.Pointers.Low] = s.known(b, v, inner)
	}
	frozen := b.freeze()
	return plan.Choice{Tag: tag, Case: func(pointer uint64) plan.Shape {
		v, ok := vtableAt(s.tables, addr.Link(pointer))
		if !ok {
			return s.unknown
		}
		frozen.Vtables.Lock()
		defer frozen.Vtables.Unlock()
		if cases[v.Pointers.Low] == nil {
			frozen.shapes = 0
			cases[v.Pointers.Low] = s.known(frozen, v, c)
		}
		return cases[v.Pointers.Low]
	}}, nil
}

func within(e plan.Expr, r addr.Range) plan.Expr {
	return plan.Combine(plan.LtU, plan.Plus(e, -int64(r.Low)), plan.Const(r.High-r.Low))
}

// vtableAt finds the table that a pointer points into, among some that are sorted by address.
func vtableAt(tables []types.Vtable, pointer addr.Link) (types.Vtable, bool) {
	i := sort.Search(len(tables), func(i int) bool { return tables[i].Pointers.High > pointer })
	if i == len(tables) || !tables[i].Pointers.Contains(pointer) {
		return types.Vtable{}, false
	}
	return tables[i], true
}

var errNoVtables = loc.Unsupported("dynamic types are known only in programs and libraries")

// nameAmong returns the name of the type that has a vtable, given the names of all that share it.
func nameAmong(names []string) plan.Shape {
	const mostListed = 4
	if len(names) == 1 {
		return plan.Known{Kind: value.KindString, Text: names[0]}
	}
	listed := slices.Sorted(slices.Values(names))
	if len(listed) > mostListed {
		listed = append(listed[:mostListed], "others")
	}
	return Missing(loc.Unsupported("its type is one of several whose vtables may have been merged: %s", strings.Join(listed, ", ")))
}
