package scope

import (
	godwarf "debug/dwarf"
	"errors"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
)

// Locate implements loc.Frame.
func (f *Frame) Locate(v dwarf.DIE) loc.Location {
	if f.locating > maxLocating {
		return loc.Nowhere(loc.Unsupported("its location refers to itself"))
	}
	f.locating++
	defer func() { f.locating-- }()
	v = f.concrete(v)
	list := v.Locations(godwarf.AttrLocation)
	if value := v.Attr(godwarf.AttrConstValue); list == nil && value.Present() {
		if f.missesRestart(v, nil) {
			return loc.Nowhere(errFirstCall)
		}
		return constant(value)
	}
	where, ok := f.choose(list)
	switch {
	case len(list) == 0:
		return loc.Nowhere(loc.OptimizedOut("the compiler did not keep it"))
	case f.isArriving(v):
		return f.withoutSlotAddresses(v, f.arriving(v, list))
	case !ok:
		return loc.Nowhere(loc.OptimizedOut("the compiler did not keep it here"))
	}
	f.unreachable = nil
	l := f.inWholeFrame(where, loc.Evaluate(where.Expr, where.Unit, f))
	if f.unreachable != nil {
		return loc.Nowhere(f.unreachable)
	}
	if why := f.doubt(v, list, where, l); why != nil {
		return loc.Nowhere(why)
	}
	return f.withoutSlotAddresses(v, l)
}

// concrete returns this copy's own DIE for a variable of an abstract function, as DW_OP_implicit_pointer may name.
func (f *Frame) concrete(v dwarf.DIE) dwarf.DIE {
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

func constant(value dwarf.Value) loc.Location {
	switch value.Class() {
	case dwarf.Block:
		return loc.Constant(value.Block())
	case dwarf.String:
		return loc.Constant(append([]byte(value.Text()), 0))
	case dwarf.Constant:
		// A form without a sign is extended with zeros: gcc and LLVM write negative numbers in a signed form.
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

// global locates a variable of the file. One that a library exports may have been moved into the program by a copy
// relocation, so it is found as the library's own code finds it: through the global offset table.
func (f *Frame) global(v dwarf.DIE) loc.Location {
	symbol := v.LinkageName()
	if symbol == "" {
		symbol = v.Name()
	}
	l := f.Locate(v)
	if !v.Attr(godwarf.AttrExternal).Flag() || errors.Is(l.Gone(), errLeftOut) {
		return l
	}
	own := addr.Link(0)
	if at, ok := l.Address(); ok {
		_, distance := plan.SplitOffset(at)
		own = f.At + addr.Link(distance)
	}
	if _, here := f.img.Data(symbol, f.At); !here && f.img.IsLinked() && v.IsDeclaration() {
		return loc.Nowhere(loc.Unsupported("it is defined outside the module"))
	}
	f.unreachable = nil
	if at, ok := f.symbol(symbol, own); ok {
		if l = loc.Memory(at); f.unreachable != nil {
			return loc.Nowhere(f.unreachable)
		}
	}
	if own == 0 && f.missesAssignment(v, dwarf.Location{}, l) { // it is only declared here
		return loc.Nowhere(errLeftOut)
	}
	return l
}

// symbol returns the address of the data that has this name, or lies at own.
func (f *Frame) symbol(name string, own addr.Link) (plan.Expr, bool) {
	if slot, ok := f.img.DataSlot(name, own); ok {
		return plan.NonNull{X: plan.Load{Addr: f.Address(slot), Size: uint8(f.img.CPU.WordSize)}}, true
	}
	if own != 0 {
		return f.Address(own), true
	}
	symbol, ok := f.img.Data(name, f.At)
	return f.Address(symbol.Addr), ok
}
