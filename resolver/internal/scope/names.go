package scope

import (
	godwarf "debug/dwarf"
	"fmt"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/suggest"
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
	x.Loc, x.Length = f.mended(v, x.Type), f.lengthOf(x.Type)
	if strings.HasPrefix(v.Name(), "&") {
		return x.Pointee()
	}
	return x
}

// Variable implements capture.Scope.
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

// memberOfThis returns the member that a name means in a C++ method.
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

// lengthOf returns the length of a variable-length array, which DWARF gives as a variable or as an expression.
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
	if t.Range.Unit().Language.IsFortran() { // an empty array may have any upper bound below its lower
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

func (f *Frame) isStatic(v dwarf.DIE) bool {
	at, inMemory := f.Locate(v).Address()
	base, _ := plan.SplitOffset(at)
	return inMemory && base == plan.Expr(plan.Reg(f.img.CPU.PC))
}

func (f *Frame) globalNamed(name string) (Operand, error) {
	if v, err := f.globalDIE(name); err != nil || v.Valid() {
		return Operand{Type: f.img.Types().Of(v), Loc: f.global(v)}, err
	}
	if symbol, ok := f.img.Data(name, f.At); ok {
		at, _ := f.symbol(name, symbol.Addr)
		t := types.Raw(f.img.CPU.WordSize)
		if symbol.Size == 1 || symbol.Size == 2 || symbol.Size == 4 {
			t = types.Raw(int(symbol.Size))
		}
		f.UsedRaw = true
		return Operand{Type: t, Loc: loc.Memory(at)}, nil
	}
	if f.Marker != nil && strings.HasPrefix(name, "arg") {
		return f.Special(name)
	}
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
		if n.Field == name { // a parameter without a name of its own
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

func (f *Frame) where() string {
	if f.Row.Line == 0 || f.Row.Line == NoLine {
		return "in " + f.Fn.Name(f.Scope)
	}
	return fmt.Sprintf("at %s:%d", f.Row.File[strings.LastIndexByte(f.Row.File, '/')+1:], f.Row.Line)
}

// globalDIE finds a variable outside functions as the language would: in the nearest namespace, and in this unit
// before any other. It returns no DIE if there is none.
func (f *Frame) globalDIE(name string) (dwarf.DIE, error) {
	data := f.img.DWARF()
	if data == nil {
		return dwarf.DIE{}, nil
	}
	name = strings.TrimPrefix(name, "::")
	function := f.Scope.QualifiedName()
	pkg := function[:len(function)-len(strings.TrimLeft(function[strings.LastIndexByte(function, '/')+1:], "abcdefghijklmnopqrstuvwxyz0123456789_"))]
	var best []dwarf.DIE
	most := 0
	for _, v := range data.Variables(func(n string) bool { return strings.HasSuffix(n, name) || strings.HasSuffix(name, "::"+n) }) {
		full := strings.ReplaceAll(v.QualifiedName(), "(anonymous namespace)::", "")
		scope, ok := strings.CutSuffix(full, name)
		score := 1
		switch {
		case !ok:
			continue
		case scope == "" || scope == pkg+"." || strings.HasSuffix(scope, "::") && strings.HasPrefix(function, scope):
			score += 8 * (1 + len(scope))
		case !strings.HasSuffix(scope, "::") && !strings.HasSuffix(scope, "/"):
			continue
		}
		if f.Scope.Valid() && v.Origin().Unit() == f.Scope.Origin().Unit() && !v.Attr(godwarf.AttrExternal).Flag() {
			score += 4
		} else if v.Attr(godwarf.AttrExternal).Flag() {
			score += 2
		}
		if v.Locations(godwarf.AttrLocation) != nil || v.Attr(godwarf.AttrConstValue).Present() {
			score++
		}
		if score > most {
			best, most = nil, score
		}
		if score == most {
			best = append(best, v)
		}
	}
	if len(best) == 0 {
		return dwarf.DIE{}, nil
	}
	for _, other := range best[1:] {
		if !other.Attr(godwarf.AttrExternal).Flag() && other.Origin() != best[0].Origin() || other.QualifiedName() != best[0].QualifiedName() {
			return best[0], unknown("%q is not in scope %s, and there are several elsewhere: in %s and in %s", name, f.where(), best[0].DeclFile(), other.DeclFile())
		}
	}
	return best[0], nil
}

// Type implements capture.Scope.
func (f *Frame) Type(name string) (*types.Type, error) {
	return f.img.TypeNamed(name, f.Fn.Unit())
}
