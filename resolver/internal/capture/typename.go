package capture

import (
	"fmt"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/types"
)

// typeOf evaluates $type(x). It looks through pointers, references, smart pointers and optionals.
//
// Heuristic: complete objects. A variable or a member that is itself of a class has that class, whatever its vtable pointer
// says before it is constructed.
func typeOf(x Operand, written syntax.Node) (Operand, error) {
	object := x
	switch written.(type) {
	case syntax.Ident, syntax.Member:
		if x.Type.HasVtable() && !x.Indirect {
			exact := *x.Type
			exact.Exact, object.Type = exact.Tag, &exact
		}
	}
	for range types.MaxNesting {
		if hasDynamicType(object) {
			return Operand{Type: types.StructOf("$type", types.Unknown), Loc: object.Loc, View: lang.TypeName{Of: object}}, nil
		}
		if inner, ok := optionalValue(object); ok {
			object = inner
			continue
		}
		object, _ = unwrapPointer(object)
		if object.Type.Kind != types.Pointer && object.Type.Kind != types.Reference {
			break
		}
		object = object.Pointee()
	}
	return x, fmt.Errorf("%v has no dynamic type; $type takes a C++ class with virtual methods, a Go interface or a Rust dyn", x.Type)
}

func hasDynamicType(x Operand) bool {
	switch viewOf(x).(type) {
	case lang.Dynamic, lang.TraitObject:
		return true
	case lang.Absent: // an interface or a trait object that has lost a word
		_, isInterface := viewOf(lang.InMemory(x.Type, plan.Reg(0))).(lang.Dynamic)
		return isInterface || x.Type.Lang == types.Rust
	}
	return x.Type.HasVtable()
}

// typeName captures the name of the dynamic type of x, which typeOf has accepted.
func (b *Builder) typeName(x Operand, c context) (plan.Shape, error) {
	switch view := viewOf(x).(type) {
	case lang.Dynamic:
		return b.interfaceTypeName(x, view, c)
	case lang.TraitObject:
		return b.traitObjectTypeName(view, c)
	case lang.Absent:
		return nil, view.Why
	}
	return b.className(x, c)
}
