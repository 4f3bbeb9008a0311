package scope

import (
	godwarf "debug/dwarf"
	"slices"
	"strings"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/types"
)

// local is a variable of a function, with the lexical block that declares it. The block is not Valid at the top level
// of the function.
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

// variablesOf returns the variables and parameters among the children of a DIE.
//
// Heuristic: parameter packs. gcc nests the parameters of a variadic template under a DIE of their own, and clang lists
// them with the rest. Both become plain parameters.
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

// ownVariables returns the variables that a scope itself declares, in the order of the source.
//
// Heuristic: omitted variables. In an inlined or cloned copy of a function, gcc and LLVM leave out the static variables
// and those that were optimized away, and may reorder the rest. So the list follows the abstract origin, with the
// copy's own DIE wherever it has one.
func ownVariables(scope dwarf.DIE) []dwarf.DIE {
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
	for _, d := range ownVariables(scope) {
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
//
// Heuristic: Go parameter lists. Go describes results as parameters with DW_AT_variable_parameter, and the dictionary
// of generic code as one named .dict. Its abstract origins leave out blank parameters, so the order of a function's own
// list is used.
func (f *Frame) params() []dwarf.DIE {
	vars := ownVariables(f.Scope)
	if f.Scope == f.Fn.DIE && f.Fn.IsGo() {
		vars = variablesOf(f.Scope)
	}
	return slices.DeleteFunc(vars, func(d dwarf.DIE) bool {
		return d.Tag() != godwarf.TagFormalParameter || isResult(d) || d.Name() == ".dict"
	})
}

func isResult(d dwarf.DIE) bool { return d.Attr(godwarf.AttrVarParam).Flag() }

// nameOf returns a variable's name in the source.
//
// Heuristic: escaped variables. When Go moves a variable x to the heap, it describes a pointer named &x instead. The
// name is x, and the value is what the pointer points to.
func nameOf(d dwarf.DIE) string { return strings.TrimPrefix(d.Name(), "&") }

// visibility says how surely a variable is in scope.
type visibility uint8

const (
	outside visibility = iota
	// later is a variable of an enclosing block that is declared further down.
	later
	// nearby is a variable of a block that has no code for this line. It can be named, but hides no variable that is
	// more surely in scope, and $vars leaves it out.
	nearby
	// likely is a variable of such a block, where the indentation suggests that the block is still open.
	likely
	inside
)

// lookup returns the local that a name means here.
//
// Heuristic: shadowing. Block ranges in optimized code overlap and have holes, so several variables of one name may
// seem to be in scope. The most surely visible one wins, and among equals the one that is declared last.
func (f *Frame) lookup(name string) (local, visibility) {
	var best local
	most := outside
	for _, v := range f.locals() {
		if nameOf(v.die) == name {
			r := f.visibilityOf(v)
			if rank, top := min(r, likely), min(most, likely); rank > top || rank == top && v.die.DeclLine() >= best.die.DeclLine() {
				best, most = v, r
			}
		}
	}
	// Without statement markers, nothing says where a dropped block ends, so its variable may hide the one found.
	for _, v := range f.locals() {
		if line := v.die.DeclLine(); v.isDropped && nameOf(v.die) == name && !f.Fn.HasMarkers() && best.die.DeclLine() < line && line < f.Row.Line {
			best, most = v, nearby
		}
	}
	return best, most
}

// locals returns all the variables of the running function, in whatever block.
//
// Heuristic: dropped blocks. In a copy of a function, compilers leave out a block that has no code or no variable with
// a location. Its variables are taken from the abstract origin, so that a name which they shadow is reported as
// optimized out and not as the outer variable.
func (f *Frame) locals() []local {
	if f.declared == nil {
		f.declared = declared(f.Scope, 0)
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

// visibilityOf says how surely a variable is in scope here.
//
// Heuristic: declaration lines. Compilers make a variable's scope its whole block, and without optimization its stack
// slot holds garbage until the declaration has run. So a variable is visible only after the line that declares it, or
// on that line if its location list has begun.
func (f *Frame) visibilityOf(v local) visibility {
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
		r = f.blockVisibility(v)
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

// hasValue reports whether a location list shows that a variable has a value here. For a struct or an array in memory,
// the list only says where the value will be built. That may be the caller's result slot, which exists from the entry
// on.
func (f *Frame) hasValue(v dwarf.DIE) bool {
	where, ok := f.selectEntry(v.Locations(godwarf.AttrLocation))
	if !ok || where.Kind != dwarf.Bounded {
		return false
	}
	_, inMemory := loc.Evaluate(where.Expr, where.Unit, New(f.Position)).Address()
	kind := f.img.Types().Of(v).Kind
	return !inMemory || kind != types.Struct && kind != types.Array
}

// Params returns the names of the parameters, or those of a marker's arguments.
//
// Heuristic: unnamed parameters. C++ parameters may have no name, Go calls them _ or ~p0, and the members of a pack
// share one. Each of these is listed as argN. One that the compiler made up is left out.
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

func (f *Frame) typesOf(params []dwarf.DIE) []*types.Type {
	all := make([]*types.Type, len(params))
	for i, d := range params {
		all[i] = f.img.Types().Of(d)
	}
	return all
}
