package scope

import (
	godwarf "debug/dwarf"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/types"
)

// local is a variable of a function, with the block that declares it. That is not Valid for the function's own.
type local struct {
	die, block dwarf.DIE
	// isDropped says that this copy of the function has no DIE for the block.
	isDropped bool
}

const maxBlocks = 256

func isVariable(d dwarf.DIE) bool {
	return d.Tag() == godwarf.TagVariable || d.Tag() == godwarf.TagFormalParameter
}

// tagGNUParameterPack holds the parameters of a variadic template.
const tagGNUParameterPack = 0x4108

func variablesOf(scope dwarf.DIE) []dwarf.DIE {
	var vars []dwarf.DIE
	for child := range scope.Children() {
		switch {
		case isVariable(child):
			vars = append(vars, child)
		case child.Tag() == tagGNUParameterPack:
			vars = slices.AppendSeq(vars, child.Children())
		}
	}
	return vars
}

// own returns the variables that a scope itself declares, in the source's order. A copy of a function leaves out
// those that it has optimized away, and the static ones; its origin has them.
func own(scope dwarf.DIE) []dwarf.DIE {
	vars := variablesOf(scope)
	origin := scope.Own(godwarf.AttrAbstractOrigin).Ref()
	for i := 0; i < maxLocating && origin.Own(godwarf.AttrAbstractOrigin).Present(); i++ {
		origin = origin.Own(godwarf.AttrAbstractOrigin).Ref()
	}
	var all []dwarf.DIE
	for _, abstract := range variablesOf(origin) {
		same := func(d dwarf.DIE) bool { return d.Origin() == abstract.Origin() }
		if i := slices.IndexFunc(vars, same); i >= 0 {
			abstract = vars[i]
			vars = slices.Delete(vars, i, i+1)
		}
		all = append(all, abstract)
	}
	return append(all, vars...)
}

// declared returns the variables of a scope and of all its blocks, outer ones first.
func declared(scope dwarf.DIE, depth int) []local {
	var vars []local
	for _, d := range own(scope) {
		v := local{die: d}
		if image.IsBlock(scope) {
			v.block = scope
		}
		vars = append(vars, v)
	}
	for child := range scope.Children() {
		if image.IsBlock(child) && depth < maxBlocks {
			vars = append(vars, declared(child, depth+1)...)
		}
	}
	return vars
}

// params returns the parameters of the running function, without Go's results and dictionary.
func (f *Frame) params() []dwarf.DIE {
	vars := own(f.Scope)
	if f.Scope == f.Fn.DIE && f.Fn.IsGo() { // its origin leaves out the blank ones, and so has another order
		vars = variablesOf(f.Scope)
	}
	return slices.DeleteFunc(vars, func(d dwarf.DIE) bool {
		return d.Tag() != godwarf.TagFormalParameter || isResult(d) || d.Name() == ".dict"
	})
}

func isResult(d dwarf.DIE) bool { return d.Attr(godwarf.AttrVarParam).Flag() }

// nameOf returns a variable's name. Go writes &x for an x that it has moved to the heap.
func nameOf(d dwarf.DIE) string { return strings.TrimPrefix(d.Name(), "&") }

// reach says how surely a variable is in scope.
type reach uint8

const (
	outside reach = iota
	// later is in a block around here, but declared further down.
	later
	// nearby is in a block that has no code for this line, though its location may still hold.
	nearby
	// likely is in such a block, of which no statement since has shown the end.
	likely
	inside
)

// lookup returns the local that a name means here.
func (f *Frame) lookup(name string) (local, reach) {
	var best local
	most := outside
	for _, v := range f.locals() {
		if nameOf(v.die) == name {
			r := f.reachOf(v)
			if rank, top := min(r, likely), min(most, likely); rank > top || rank == top && v.die.DeclLine() >= best.die.DeclLine() {
				best, most = v, r
			}
		}
	}
	// Without markers, nothing says how far a dropped block reaches, so its variable may hide the one found.
	for _, v := range f.locals() {
		if line := v.die.DeclLine(); v.isDropped && nameOf(v.die) == name && !f.Fn.HasMarkers() && best.die.DeclLine() < line && line < f.Row.Line {
			best, most = v, nearby
		}
	}
	return best, most
}

func (f *Frame) locals() []local {
	if f.declared == nil {
		f.declared = declared(f.Scope, 0)
		// A copy leaves out a block that has no code, or no variable with a location.
		if origin := f.Scope.Origin(); origin != f.Scope {
			kept := map[dwarf.DIE]bool{}
			for _, v := range f.declared {
				kept[v.die.Origin()] = true
			}
			for _, v := range declared(origin, 0) {
				if v.isDropped = true; !kept[v.die] {
					f.declared = append(f.declared, v)
				}
			}
		}
	}
	return f.declared
}

func (f *Frame) reachOf(v local) reach {
	isParam, line := v.die.Tag() == godwarf.TagFormalParameter, v.die.DeclLine()
	sameFile := v.die.DeclFile() == f.Row.File
	switch {
	case f.Row.Line == 0 && isParam:
		return inside
	case f.Row.Line == 0 && !v.block.Valid():
		return later
	case f.Row.Line == 0:
		return outside
	}
	r := inside
	if v.block.Valid() {
		r = f.blockReach(v)
	}
	if r != outside && !isParam && sameFile && line >= f.Row.Line {
		if r != inside {
			return outside
		}
		if line > f.Row.Line || !f.hasValue(v.die) {
			return later
		}
	}
	return r
}

// hasValue reports whether a location list says that a variable has a value here. Of a struct or an array in memory
// it only says where that will be built: in the caller's result slot, say, which is there from the entry.
func (f *Frame) hasValue(v dwarf.DIE) bool {
	where, ok := f.choose(v.Locations(godwarf.AttrLocation))
	if !ok || where.Kind != dwarf.Bounded {
		return false
	}
	_, inMemory := loc.Evaluate(where.Expr, where.Unit, New(f.Position)).Address()
	kind := f.img.Types().Of(v).Kind
	return !inMemory || kind != types.Struct && kind != types.Array
}

// Params returns the names of the parameters, or those of a marker's arguments.
func (f *Frame) Params() []Name {
	var list []Name
	if f.Marker != nil {
		for i := range f.Marker.Operands {
			list = append(list, f.argument(i))
		}
		return list
	}
	for i, d := range f.params() {
		name := nameOf(d)
		if name == "" || name == "_" || name[0] == '~' || name[0] == '.' || slices.ContainsFunc(list, func(n Name) bool { return n.Field == name }) {
			if !d.Attr(godwarf.AttrArtificial).Flag() && !strings.HasPrefix(name, ".") {
				list = append(list, f.argument(i))
			}
			continue
		}
		list = append(list, Name{name, func() (Operand, error) { return f.operand(d), nil }})
	}
	return list
}

// Vars returns the names of the parameters, and of the locals that have been declared.
func (f *Frame) Vars() []Name {
	list := f.Params()
	for _, v := range f.locals() {
		name := nameOf(v.die)
		hidden := name == "" || name[0] == '~' || name[0] == '.' || v.die.Attr(godwarf.AttrArtificial).Flag() || v.die.IsDeclaration()
		if hidden || slices.ContainsFunc(list, func(n Name) bool { return n.Field == name }) {
			continue
		}
		if _, r := f.lookup(name); r == inside {
			list = append(list, Name{name, func() (Operand, error) { return f.Variable(name) }})
		}
	}
	return list
}

// Lifetimes are the entries of the location lists of an inlined call's variables.
type Lifetimes []dwarf.Location

// LifetimesOf returns those of a call.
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
