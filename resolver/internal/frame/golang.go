package frame

import (
	godwarf "debug/dwarf"
	"slices"
	"strings"

	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// goSignature is where a Go function's arguments are at its entry, and its results as it returns.
type goSignature struct {
	args    map[dwarf.DIE]loc.Location
	results []Operand
}

// goSignature lays out the function's parameters. It is false if DWARF does not seem to list them all.
func (f *Frame) goSignature() (goSignature, bool) {
	var args, results []dwarf.DIE
	for _, d := range variablesOf(f.Fn.DIE) {
		switch {
		case d.Tag() != godwarf.TagFormalParameter:
		case !isResult(d):
			args = append(args, d)
		case !slices.ContainsFunc(results, func(other dwarf.DIE) bool { return other.Name() == d.Name() && d.Name() != "_" }):
			results = append(results, d) // a function that defers lists them twice
		}
	}
	// The code of a generic function serves many types, and takes a dictionary after any receiver.
	if name := f.Fn.DIE.Name(); strings.Contains(name, "[go.shape.") && !slices.ContainsFunc(args, func(d dwarf.DIE) bool { return d.Name() == ".dict" }) {
		if tail := name[strings.LastIndexByte(name, ']')+1:]; tail == "" {
			args = slices.Insert(args, 0, dwarf.DIE{})
		} else if !strings.Contains(tail, ".func") && len(args) > 0 {
			args = slices.Insert(args, 1, dwarf.DIE{})
		}
	}
	typesOf := func(list []dwarf.DIE) []*types.Type {
		all := make([]*types.Type, len(list))
		for i, d := range list {
			if all[i] = f.img.Types().Of(d); !d.Valid() {
				all[i] = types.Raw(f.img.CPU.WordSize)
			} else if strings.HasPrefix(d.Name(), "&") {
				all[i] = all[i].Elem()
			}
		}
		return all
	}
	resultTypes := typesOf(results)
	in, out := abi.Go(f.img.CPU, typesOf(args), resultTypes, f.Fn.UsesGoStackABI())
	s := goSignature{args: map[dwarf.DIE]loc.Location{}}
	agrees := true
	for i, d := range args {
		s.args[d] = in[i]
		agrees = agrees && f.mayBeAt(d, in[i])
	}
	for i, l := range out {
		s.results = append(s.results, Operand{Type: resultTypes[i], Loc: l})
	}
	return s, agrees
}

// mayBeAt is false if DWARF has an argument of one word in another register at the entry.
func (f *Frame) mayBeAt(d dwarf.DIE, l loc.Location) bool {
	said := New(Position{Fn: f.Fn, At: f.Fn.Entry, Scope: f.Fn.DIE}).Locate(d)
	if len(said.Pieces) != 1 || len(l.Pieces) != 1 {
		return true
	}
	r, inRegister := said.Pieces[0].Value.(plan.Reg)
	return !inRegister || l.Pieces[0].Value == plan.Expr(r)
}

// goArgument returns a parameter of a Go function at its entry, from the calling convention.
func (f *Frame) goArgument(v dwarf.DIE) (Operand, bool) {
	if f.At != f.Fn.Entry || f.Scope != f.Fn.DIE || v.Tag() != godwarf.TagFormalParameter || !f.Fn.IsGo() || !f.isFirstArrival() && f.Row.Line != f.Scope.DeclLine() {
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
	s, ok := f.goSignature()
	l, listed := s.args[v]
	x.Loc = l
	return x, ok && listed
}

// attrClosureOffset places a variable in the closure that has captured it.
const attrClosureOffset = 0x2907

// isCaptured reports whether v lies in the closure that is being entered.
func (f *Frame) isCaptured(v dwarf.DIE) bool {
	return f.At == f.Fn.Entry && f.Scope == f.Fn.DIE && f.Fn.IsGo() && v.Attr(attrClosureOffset).Present()
}

// goVariable corrects the location l that Go's DWARF gives a variable.
func (f *Frame) goVariable(v dwarf.DIE, t *types.Type, l loc.Location) loc.Location {
	if offset, _ := v.Attr(attrClosureOffset).Int(); f.isCaptured(v) {
		context := map[*cpu.CPU]cpu.Reg{cpu.AMD64: 1, cpu.I386: 2, cpu.ARM64: 26, cpu.ARM: 7}[f.img.CPU]
		return loc.Memory(plan.Plus(plan.Reg(context), offset))
	}
	if l.Gone() != nil || t.Size <= int64(f.img.CPU.WordSize) && len(abi.GoParts(t)) < 2 {
		return l
	}
	// If one part is all that is left of a value, it is described as the whole, in a register and then in its slot.
	for _, where := range v.Locations(godwarf.AttrLocation) {
		const opReg0, opReg31 = 0x50, 0x6f
		if len(where.Expr) == 1 && where.Expr[0] >= opReg0 && where.Expr[0] <= opReg31 {
			return loc.Nowhere(abi.ErrPartial)
		}
	}
	return abi.GoPieces(t, l)
}

// GoResults returns the results of a Go function as it returns.
func (f *Frame) GoResults() []Operand {
	s, ok := f.goSignature()
	for i, r := range s.results {
		if _, onStack := r.Loc.Address(); onStack && !ok {
			s.results[i].Loc = loc.Nowhere(loc.Unsupported("it lies after arguments that the debug information leaves out"))
		}
	}
	return s.results
}

func (f *Frame) goid() (Operand, error) {
	g, ok := Goroutine(f.Fn)
	switch {
	case !f.Fn.IsGo():
		return Operand{}, unknown("%s is not a Go function, so it has no $goid", f.Fn.Name(f.Scope))
	case !ok:
		return absentWord("this function does not keep its goroutine in a register"), nil
	}
	t, err := f.img.TypeNamed("runtime.g", nil)
	if err != nil {
		return absentWord("only debug information says where a goroutine keeps its id"), nil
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
