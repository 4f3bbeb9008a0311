package frame

import (
	godwarf "debug/dwarf"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/names"
	"probescript/resolver/internal/sdt"
	"probescript/resolver/internal/suggest"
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
		return capture.Pointee(x)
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
	object := capture.Pointee(f.operand(this.die))
	m, ok := object.Type.Field(name)
	if !ok {
		return Operand{}, false
	}
	return object.Field(m), true
}

// lengthOf returns the length of a variable-length array, which DWARF gives as a variable or as an expression.
func (f *Frame) lengthOf(t *types.Type) *Operand {
	if t.Kind != types.Array || t.Count != types.Unknown {
		return nil
	}
	for extra, attr := range []dwarf.Attr{godwarf.AttrCount, godwarf.AttrUpperBound} {
		var n plan.Expr
		var why error
		switch bound := t.Range.Own(attr); {
		case bound.Class() == dwarf.Block:
			n, why = loc.Evaluate(bound.Block(), bound.Unit(), f).Computed(f.img.CPU)
		case bound.Ref().Valid():
			n, why = f.Locate(bound.Ref()).Word(8*f.img.CPU.WordSize, false)
		}
		if n != nil && why == nil {
			return &Operand{Type: types.Integer(f.img.CPU.WordSize, false), Loc: loc.Value(plan.Plus(n, int64(extra)), 64)}
		}
	}
	return nil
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

// Register implements capture.Scope. At a function's entry it is the register there, wherever the probe lies.
func (f *Frame) Register(r cpu.Reg) Operand {
	c := f.img.CPU
	x := Operand{Type: types.Raw(c.WordSize), Loc: loc.Register(c, r)}
	if !c.KernelShows(r) {
		x.Type = types.Raw(8)
	} else if f.Moved {
		x.Loc = f.fromEntry(plan.Reg(r))
	}
	return x
}

// fromEntry locates the word that e gives at the function's entry.
func (f *Frame) fromEntry(e plan.Expr) loc.Location {
	if e == plan.Expr(plan.Reg(f.img.CPU.PC)) {
		return loc.Value(f.Address(f.Fn.Entry), 64)
	}
	e, err := f.AtEntry(e)
	if err != nil {
		return loc.Nowhere(err)
	}
	return loc.Value(e, 8*f.img.CPU.WordSize)
}

// Type implements capture.Scope.
func (f *Frame) Type(name string) (*types.Type, error) {
	return f.img.TypeNamed(name, f.Fn.Unit())
}

// Special implements capture.Scope.
func (f *Frame) Special(name string) (Operand, error) {
	if digits, ok := strings.CutPrefix(name, "arg"); ok {
		if n, err := strconv.ParseUint(digits, 10, 8); err == nil && n > 0 {
			return f.nthArgument(int(n) - 1)
		}
	}
	switch name {
	case "goid":
		return f.goid()
	case "frame":
		key, err := f.Key()
		if err != nil {
			return Operand{Type: types.Raw(8), Loc: loc.Nowhere(err)}, nil
		}
		return Operand{Type: types.Raw(8), Loc: loc.Value(key, 64)}, nil
	case "retval":
		return Operand{}, fmt.Errorf("$retval exists only at a return; add %%return to the spec")
	case "params", "vars", "stack":
		return Operand{}, fmt.Errorf("$%s stands alone, as a whole expression", name)
	}
	return Operand{}, fmt.Errorf("there is no $%s; there are $params, $vars, $arg1 and up, $retval, $stack, $frame and $goid", name)
}

func (f *Frame) nthArgument(i int) (Operand, error) {
	if m := f.Marker; m != nil {
		if i >= len(m.Operands) {
			return Operand{}, unknown("%v has %d arguments, so no $arg%d", m, len(m.Operands), i+1)
		}
		t, l := sdt.Operand(m.Operands[i], f.img.CPU, f.operandSymbol)
		return Operand{Type: t, Loc: l}, nil
	}
	params := f.params()
	if i < len(params) {
		return f.operand(params[i]), nil
	}
	described := len(params) > 0 || f.Scope.Attr(godwarf.AttrPrototyped).Flag()
	if described && !f.IsVariadic() || f.Scope != f.Fn.DIE {
		return Operand{}, unknown("%s has %d parameters, so no $arg%d", f.Fn.Name(f.Scope), len(params), i+1)
	}
	f.UsedRaw = true
	x := Operand{Type: types.Raw(f.img.CPU.WordSize)}
	isWord := func(d dwarf.DIE) bool {
		t := f.img.Types().Of(d)
		return t.Size <= x.Type.Size && (t.Kind == types.Int || t.Kind == types.Pointer || t.Kind == types.Reference)
	}
	switch {
	case names.HasOwnConvention(f.Fn.Symbol):
		x.Loc = loc.Nowhere(loc.OptimizedOut("the compiler may have moved the arguments of %s", f.Fn.Symbol))
	case len(slices.DeleteFunc(params, isWord)) > 0:
		x.Loc = loc.Nowhere(loc.Unsupported("it follows parameters that are not words; name its register"))
	default:
		x.Loc = f.fromEntry(f.rawArgument(i))
	}
	return x, nil
}

// rawArgument returns the word in which the calling convention passes integer argument i.
func (f *Frame) rawArgument(i int) plan.Expr {
	c := f.img.CPU
	registers, stack := c.Args, c.ReturnAddressSize
	if f.Fn.IsGo() {
		if registers, stack = c.Go.Ints, c.WordSize; f.Fn.UsesGoStackABI() {
			registers = nil
		}
	}
	if i < len(registers) {
		return plan.Reg(registers[i])
	}
	return plan.Load{Addr: plan.Plus(plan.Reg(c.SP), int64(stack+(i-len(registers))*c.WordSize)), Size: uint8(c.WordSize)}
}

func (f *Frame) operandSymbol(name string) (plan.Expr, error) {
	at := addr.Link(0)
	if symbol, ok := f.img.Data(name, f.At); ok {
		at = symbol.Addr
	} else if name == "_GLOBAL_OFFSET_TABLE_" {
		at = f.img.Text.GOT
	}
	if at == 0 {
		return nil, fmt.Errorf("the file has no symbol %s, or has several", name)
	}
	return f.Address(at), nil
}

// IsVariadic reports whether the function of the scope takes further arguments after its parameters.
func (f *Frame) IsVariadic() bool {
	return slices.ContainsFunc(slices.Collect(f.Scope.Origin().Children()), func(d dwarf.DIE) bool {
		return d.Tag() == godwarf.TagUnspecifiedParameters
	})
}
