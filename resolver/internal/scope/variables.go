package scope

import (
	godwarf "debug/dwarf"
	"fmt"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/lang/libc"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/tls"
	"probescript/resolver/internal/types"
)

// Operand is a value of the traced program.
type Operand = capture.Operand

// Name is one of the values that $params or $vars stands for.
type Name struct {
	Field string
	Value func() (Operand, error)
}

func (f *Frame) argument(i int) Name {
	name := fmt.Sprint("arg", i+1)
	return Name{name, func() (Operand, error) { return f.Special(name) }}
}

func unknown(format string, args ...any) error {
	return &capture.Unknown{Message: fmt.Sprintf(format, args...)}
}

func (f *Frame) operand(v dwarf.DIE) Operand {
	if passed, ok := f.goArgument(v); ok {
		return passed
	}
	x := Operand{Type: f.img.Types().Of(v)}
	x.Loc, x.Length = f.locateCorrected(v, x.Type), f.lengthOf(x.Type)
	if strings.HasPrefix(v.Name(), "&") {
		return x.Pointee()
	}
	return x
}

// Variable implements capture.Scope. It tries the locals, the members of this, and the globals, in that order. A local
// that is declared further down comes last, and has no value.
func (f *Frame) Variable(name string) (Operand, error) {
	v, r := f.lookup(name)
	switch {
	case r > later && !v.die.IsDeclaration():
		return f.operand(v.die), nil
	case r == later && (f.isStatic(v.die) || f.isCaptured(v.die)):
		return f.operand(v.die), nil
	}
	if x, ok := f.memberOfThis(name); ok {
		return x, nil
	}
	x, err := f.globalNamed(name)
	if err == nil || r != later {
		return x, err
	}
	x = f.operand(v.die)
	x.Loc.Pieces = loc.Nowhere(loc.OptimizedOut("it has no value until line %d has run", v.die.DeclLine())).Pieces
	return x, nil
}

// memberOfThis returns the member that a bare name means in a C++ method.
//
// Heuristic: implicit this. gcc and clang describe the object of a method as an artificial parameter named this. A
// variable of that name which is not artificial, as C allows, is not searched.
func (f *Frame) memberOfThis(name string) (Operand, bool) {
	this, r := f.lookup("this")
	if r != inside || !this.die.Attr(godwarf.AttrArtificial).Flag() {
		return Operand{}, false
	}
	object := f.operand(this.die).Pointee()
	m, ok := object.Type.Field(name)
	if !ok {
		return Operand{}, false
	}
	return object.Field(m), true
}

// lengthOf returns the length of a variable-length array, or nil.
//
// Heuristic: run-time bounds. clang gives a count and gcc an upper bound, each either as an expression or as a
// reference to a hidden variable. gfortran may give an empty array any upper bound below the lower one, so there a
// negative length counts as 0.
func (f *Frame) lengthOf(t *types.Type) *Operand {
	if t.Kind != types.Array || t.Count != types.Unknown || t.Descriptor {
		return nil
	}
	n := f.bound(t.Range.Own(godwarf.AttrCount))
	if upper := f.bound(t.Range.Own(godwarf.AttrUpperBound)); n == nil && upper != nil {
		if lower, constant := types.LowerBound(t.Range); constant {
			n = plan.Plus(upper, 1-lower)
		} else if lower := f.bound(t.Range.Own(godwarf.AttrLowerBound)); lower != nil {
			n = plan.Plus(plan.Combine(plan.Sub, upper, lower), 1)
		}
	}
	if n == nil {
		return nil
	}
	if t.Range.Unit().Language.IsFortran() {
		n = plan.If(plan.Combine(plan.LtS, n, plan.Const(0)), plan.Const(0), n)
	}
	return &Operand{Type: types.Integer(f.img.CPU.WordSize, false), Loc: loc.Value(n, 64)}
}

// bound returns a subrange's bound or count that is computed at run time, or nil.
func (f *Frame) bound(v dwarf.Value) plan.Expr {
	var n plan.Expr
	var why error
	switch {
	case v.Class() == dwarf.Block:
		n, why = loc.Evaluate(v.Block(), v.Unit(), f).Computed(f.img.CPU)
	case v.Ref().Valid():
		n, why = f.Locate(v.Ref()).Word(8*f.img.CPU.WordSize, false)
	}
	if why != nil {
		return nil
	}
	return n
}

// isStatic reports whether a local variable has static storage.
//
// Heuristic: static locals. Compilers describe these as they do any local, but with a fixed address. One has a value
// before its declaration has run, so it can be read from the function's entry on.
func (f *Frame) isStatic(v dwarf.DIE) bool {
	at, inMemory := f.Locate(v).Address()
	base, _ := plan.SplitOffset(at)
	return inMemory && (base == plan.Expr(plan.Reg(f.img.CPU.PC)) || tls.IsAddress(at, f.img.CPU))
}

func (f *Frame) where() string {
	if f.Row.Line == 0 || f.Row.Line == NoLine {
		return "in " + f.Fn.Name(f.Scope)
	}
	return fmt.Sprintf("at %s:%d", f.Row.File[strings.LastIndexByte(f.Row.File, '/')+1:], f.Row.Line)
}

// Type implements capture.Scope.
func (f *Frame) Type(name string) (*types.Type, error) {
	t, err := f.img.TypeNamed(name, f.Fn.Unit())
	if standard := libc.Type(name); err != nil && standard != nil {
		return standard, nil
	}
	return t, err
}

// notDeclared handles a name that no visible variable has. It may be that of an unnamed parameter, such as arg2. Otherwise
// the error says why it is not found, and suggests another.
func (f *Frame) notDeclared(name string) (Operand, error) {
	if !f.Scope.Valid() {
		return Operand{}, unknown(`%s, so %q cannot be found; build with -g, or capture "$arg1"%s`, f.img.Lacks(f.Fn), name, f.img.LookedFor(f.Fn))
	}
	var known []string
	for _, v := range f.locals() {
		if nameOf(v.die) == name {
			return Operand{}, unknown("%q, declared at line %d, is not in scope %s", name, v.die.DeclLine(), f.where())
		}
	}
	for _, n := range f.Vars() {
		if n.Field == name {
			return n.Value()
		}
		known = append(known, n.Field)
	}
	hint := suggest.Nearest(name, known)
	if hint == "" {
		var globals []string
		f.img.DWARF().Variables(func(n string) bool { globals = append(globals, n); return false })
		hint = suggest.Nearest(name, globals)
	}
	if hint == "" {
		hint = suggest.Among(name, known)
	}
	return Operand{}, unknown("no variable %q %s%s", name, f.where(), hint)
}
