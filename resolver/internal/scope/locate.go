package scope

import (
	godwarf "debug/dwarf"

	"probescript/internal/plan"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
)

// Locate implements loc.Frame. It returns the location that the debug information gives a variable here, unless that is
// known to be wrong.
func (f *Frame) Locate(v dwarf.DIE) loc.Location {
	if f.locating > maxLocating {
		return loc.Nowhere(loc.Unsupported("its location refers to itself"))
	}
	f.locating++
	defer func() { f.locating-- }()
	v = f.concreteInstance(v)
	list := v.Locations(godwarf.AttrLocation)
	if value := v.Attr(godwarf.AttrConstValue); list == nil && value.Present() {
		if f.missesRestart(v, nil) {
			return loc.Nowhere(errTailRecursion)
		}
		return constant(value)
	}
	where, ok := f.selectEntry(list)
	switch {
	case len(list) == 0:
		return loc.Nowhere(loc.OptimizedOut("the compiler did not keep it"))
	case f.isBeforeSpill(v):
		return f.withoutSlotAddresses(v, f.throughPrologue(v, list))
	case !ok:
		return loc.Nowhere(loc.OptimizedOut("the compiler did not keep it here"))
	}
	f.unreachable = nil
	l := f.adjustForPartialFrame(where, loc.Evaluate(where.Expr, where.Unit, f))
	if f.unreachable != nil {
		return loc.Nowhere(f.unreachable)
	}
	if why := f.checkLocation(v, list, where, l); why != nil {
		return loc.Nowhere(why)
	}
	return f.withoutSlotAddresses(v, l)
}

// concreteInstance returns the DIE that this copy of a function has for a variable.
//
// Heuristic: abstract targets. gcc's DW_OP_implicit_pointer may name a variable of the abstract function, which has no
// location. The variable is then looked up in the running copy, and in the callers that it is inlined into. This is
// done only while another location is being evaluated.
func (f *Frame) concreteInstance(v dwarf.DIE) dwarf.DIE {
	if v.Own(godwarf.AttrLocation).Present() || v.Own(godwarf.AttrConstValue).Present() {
		return v
	}
	for scope := f.Scope; scope.Valid() && f.locating > 1; scope = image.Caller(scope) {
		for _, other := range declared(scope, 0) {
			if other.die.Origin() == v.Origin() {
				return other.die
			}
		}
		if scope == f.Fn.DIE {
			break
		}
	}
	return v
}

// constant returns the location of a DW_AT_const_value.
//
// Heuristic: signs of constants. DWARF's fixed-size forms do not say whether they are signed. gcc and LLVM write every
// negative number in a signed form, so any other form is extended with zeros. The result has 128 bits, for the widest
// integers.
func constant(value dwarf.Value) loc.Location {
	switch value.Class() {
	case dwarf.Block:
		return loc.Constant(value.Block())
	case dwarf.String:
		return loc.Constant(append([]byte(value.Text()), 0))
	case dwarf.Constant:
		n, _ := value.Uint()
		l := loc.Value(plan.Const(n), 64)
		var high plan.Const
		if value.Signed() && int64(n) < 0 {
			high = ^high
		}
		l.Pieces = append(l.Pieces, loc.Value(high, 64).Pieces...)
		return l
	}
	return loc.Nowhere(loc.Unsupported("its value has a form that is not known"))
}

// maxLocating bounds locations that refer to other locations.
const maxLocating = 8

// anyIn reports whether match holds for any part of any expression in a location.
func anyIn(l loc.Location, match func(plan.Expr) bool) bool {
	for _, p := range l.Pieces {
		if p.Addr != nil && plan.Any(p.Addr, match) || p.Value != nil && plan.Any(p.Value, match) {
			return true
		}
	}
	return false
}
