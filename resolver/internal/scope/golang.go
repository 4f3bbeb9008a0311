package scope

import (
	godwarf "debug/dwarf"
	"slices"
	"strings"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// goArgument returns a parameter of a Go function at its entry. It is false for any other variable or position.
//
// Heuristic: Go arguments at the entry. Go's location lists are often missing or incomplete at the entry, so arguments
// come from the calling convention; see goSignature. Results are described as parameters too, and have no value yet.
func (f *Frame) goArgument(v dwarf.DIE) (Operand, bool) {
	if f.At != f.Fn.Entry || f.Scope != f.Fn.DIE || v.Tag() != godwarf.TagFormalParameter || !f.Fn.IsGo() || !f.isEntryOnlyCalled() && f.Row.Line != f.Scope.DeclLine() {
		return Operand{}, false
	}
	x := Operand{Type: f.img.Types().Of(v)}
	if strings.HasPrefix(v.Name(), "&") {
		x.Type = x.Type.Elem()
	}
	if isResult(v) {
		x.Loc = loc.Nowhere(loc.OptimizedOut("it is a result; capture it with %%return"))
		return x, true
	}
	s := f.goSignature()
	i := slices.Index(s.args, v)
	if i < 0 { // Go 1.16 lists some parameters twice
		i = slices.IndexFunc(s.args, func(d dwarf.DIE) bool { return d.Valid() && nameOf(d) == nameOf(v) })
	}
	if i < 0 {
		return x, false
	}
	x.Loc = s.argument(i)
	return x, true
}

// attrClosureOffset is the offset of a variable in the closure that has captured it.
const attrClosureOffset = 0x2907

// isCaptured reports whether v is a variable of the closure that is being entered.
//
// Heuristic: captured variables. Go describes a captured variable by the copy that the closure's body makes, which does
// not exist at the entry. Recent releases also give its offset in the closure object, to which the context register
// points at the entry.
func (f *Frame) isCaptured(v dwarf.DIE) bool {
	return f.At == f.Fn.Entry && f.Scope == f.Fn.DIE && f.Fn.IsGo() && v.Attr(attrClosureOffset).Present()
}

// goRepeatsParts is the last release whose DWARF may list each part of an argument on the stack twice.
const goRepeatsParts = 17

// goVariable corrects the location l that Go's debug information gives a variable.
//
// Heuristic: partial Go values. Go splits a string, a slice or a struct into scalars, and leaves both padding and
// dropped scalars out of the list of pieces. If only one scalar is left, it is described as the whole value, first in a
// register and then in its stack slot. A value is used only if its pieces match its scalars one for one.
//
// Heuristic: repeated pieces. Up to Go 1.17, each piece of an argument on the stack may be listed twice. The repeats
// are dropped.
func (f *Frame) goVariable(v dwarf.DIE, t *types.Type, l loc.Location) loc.Location {
	if offset, _ := v.Attr(attrClosureOffset).Int(); f.isCaptured(v) {
		if _, known := f.img.GoRelease(); !known {
			return loc.Nowhere(errUnknownGo)
		}
		context := map[*arch.CPU]arch.Reg{arch.AMD64: 1, arch.I386: 2, arch.ARM64: 26, arch.ARM: 7}[f.img.CPU]
		return loc.Memory(plan.Plus(plan.Reg(context), offset))
	}
	if l.Gone() != nil || t.Size <= int64(f.img.CPU.WordSize) && len(abi.GoParts(t)) < 2 {
		return l
	}
	const opReg0, opReg31 = 0x50, 0x6f
	list := v.Locations(godwarf.AttrLocation)
	isSplit := func(where dwarf.Location) bool {
		return where.Kind != dwarf.Bounded || len(loc.Evaluate(where.Expr, where.Unit, f).Pieces) > 1
	}
	if len(abi.GoParts(t)) > 1 && !slices.ContainsFunc(list, isSplit) {
		return loc.Nowhere(abi.ErrPartial)
	}
	for _, where := range list {
		if len(where.Expr) == 1 && where.Expr[0] >= opReg0 && where.Expr[0] <= opReg31 {
			return loc.Nowhere(abi.ErrPartial)
		}
	}
	if release, _ := f.img.GoRelease(); release <= goRepeatsParts && v.Tag() == godwarf.TagFormalParameter {
		l.Pieces = slices.CompactFunc(slices.Clone(l.Pieces), func(a, b loc.Piece) bool { return a.Addr != nil && a.Addr == b.Addr })
	}
	return abi.GoPieces(t, l)
}

func (f *Frame) goid() (Operand, error) {
	g, ok := f.Fn.Goroutine()
	switch {
	case !f.Fn.IsGo():
		return Operand{}, unknown("%s is not a Go function, so it has no $goid", f.Fn.Name(f.Scope))
	case !ok:
		return absentWord("where this function keeps its goroutine is not known"), nil
	}
	t, err := f.img.TypeNamed("runtime.g", nil)
	if err != nil {
		return absentWord(err.Error()), nil
	}
	id, found := t.Field("goid")
	if !found {
		return absentWord("this Go's runtime.g has no goid"), nil
	}
	return Operand{Type: t, Loc: loc.Memory(plan.NonNull{X: g})}.Field(id), nil
}

func absentWord(why string) Operand {
	return Operand{Type: types.Integer(8, false), Loc: loc.Nowhere(loc.Unsupported("%s", why))}
}
