package scope

import (
	godwarf "debug/dwarf"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/sdt"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/types"
)

// Register implements capture.Scope. For a probe on a function it gives the register's value at the entry, even if the
// probe was moved past the prologue.
func (f *Frame) Register(r arch.Reg) Operand {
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
	case "polls":
		return Operand{}, fmt.Errorf("$polls exists only at the return of a Rust async fn; add %%return to the spec")
	case "params", "vars", "stack":
		return Operand{}, fmt.Errorf("$%s stands alone, as a whole expression", name)
	}
	return Operand{}, fmt.Errorf("there is no $%s; there are $params, $vars, $arg1 and up, $retval, $polls, $stack, $frame and $goid", name)
}

func (f *Frame) nthArgument(i int) (Operand, error) {
	if m := f.Marker; m != nil {
		if i >= len(m.Operands) {
			return Operand{}, unknown("%v has %d arguments, so no $arg%d", m, len(m.Operands), i+1)
		}
		t, l := sdt.Operand(m.Operands[i], f.img.CPU, f.operandSymbol)
		return Operand{Type: t, Loc: l}, nil
	}
	if f.GoCall != nil || f.Row.Line != 0 && f.Fn.IsInGoCall(f.At) {
		return absentWord("only debug information says where an inlined call has its arguments"), nil
	}
	params := f.params()
	if f.Scope.Valid() && f.Fn.IsGo() && !f.listsGoParameters() {
		return absentWord("the debug information may leave out blank and unnamed parameters here; capture it by name"), nil
	}
	if i < len(params) {
		return f.operand(params[i]), nil
	}
	described := len(params) > 0 || f.Scope.Attr(godwarf.AttrPrototyped).Flag()
	if described && !f.IsVariadic() || f.Scope != f.Fn.DIE {
		return Operand{}, unknown("%s has %d parameters, so no $arg%d", f.Fn.Name(f.Scope), len(params), i+1)
	}
	return f.untypedArgument(i, params), nil
}

// untypedArgument returns argument i of a function that does not describe it. The function describes only params, which
// may be empty.
//
// Heuristic: untyped arguments. Without debug information, and in the variable part of a call, an argument is taken to
// be a word in the usual register or stack slot. It is absent where that may be false: in a clone such as f.isra.0,
// whose arguments gcc has changed, after a parameter that is not a word, and under a release of Go whose convention is
// not known.
func (f *Frame) untypedArgument(i int, params []dwarf.DIE) Operand {
	f.UsedRaw = true
	x := Operand{Type: types.Raw(f.img.CPU.WordSize)}
	isWord := func(d dwarf.DIE) bool {
		t := f.img.Types().Of(d)
		return t.Size <= x.Type.Size && (t.Kind == types.Int || t.Kind == types.Pointer || t.Kind == types.Reference)
	}
	switch _, knownGo := f.img.GoRelease(); {
	case f.Fn.IsGo() && !knownGo:
		x.Loc = loc.Nowhere(errUnknownGo)
	case names.HasOwnConvention(f.Fn.Symbol):
		x.Loc = loc.Nowhere(loc.OptimizedOut("the compiler may have moved the arguments of %s", f.Fn.Symbol))
	case len(slices.DeleteFunc(params, isWord)) > 0:
		x.Loc = loc.Nowhere(loc.Unsupported("it follows parameters that are not words; name its register"))
	default:
		x.Loc = f.fromEntry(f.rawArgument(i))
	}
	return x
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
