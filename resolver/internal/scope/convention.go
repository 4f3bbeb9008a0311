package scope

import (
	godwarf "debug/dwarf"
	"iter"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/types"
)

// Each compiler describes some values of several parts badly. Its calling convention says where they are.

// mended locates a variable of type t.
func (f *Frame) mended(v dwarf.DIE, t *types.Type) loc.Location {
	l := f.Locate(v)
	at, inMemory := l.Address()
	switch {
	case f.Fn.IsGo():
		return f.goVariable(v, t, l)
	case f.Fn.IsOptimized() && isPromotedFloat(v, t) && l.Gone() == nil:
		return loc.Nowhere(loc.OptimizedOut("without a prototype it is passed as a double, which the compiler describes as a float"))
	case inMemory && f.isHomeSlot(v, t, at):
		return loc.Nowhere(loc.OptimizedOut("the compiler describes it by a stack slot that the function need not fill"))
	case t.Kind != types.Struct && t.Kind != types.Array && t.Size <= 8 && !f.isUndescribed(v):
		return l
	case inMemory && f.isStackArgument(at) && t.Lang == types.Rust:
		return f.rustOnStack(v, t, at)
	case inMemory && f.isStackArgument(at) && f.img.CPU == arch.AMD64 && f.Fn.IsOptimized() && f.convention() == ccWin64 && f.compiler() == abi.Clang && t.Kind == types.Struct && t.Size > 8:
		return loc.Memory(plan.Load{Addr: at, Size: 8}) // ms_abi passes a pointer, which LLVM describes as the value
	case inMemory && f.isStackArgument(at) && f.img.CPU == arch.AMD64 && f.Fn.IsOptimized() && !f.passesAsSystemV():
		return loc.Nowhere(f.errOwnConvention()) // the slot may hold the value, or a pointer to it
	case inMemory && f.isStackArgument(at) && t.Passing() == types.ByReference && f.compiler() == abi.Clang: // LLVM describes the pointer as the value itself
		return loc.Memory(plan.Load{Addr: at, Size: uint8(f.img.CPU.WordSize)})
	case inMemory && f.isStackArgument(at) && t.Passing() != types.ByValue && !f.Fn.ByGCC():
		return loc.Nowhere(loc.Unsupported("its stack slot may hold the value or a pointer to it, and this compiler does not say which"))
	case t.Lang == types.C:
		return f.inRegisters(v, t, l)
	}
	return l
}

// isPromotedFloat reports whether v is a float parameter of an old-style C definition, whose callers pass a double.
func isPromotedFloat(v dwarf.DIE, t *types.Type) bool {
	if t.Kind != types.Float || t.Size != 4 || v.Tag() != godwarf.TagFormalParameter {
		return false
	}
	function := v.Origin().Parent()
	return function.Valid() && function.Unit().Language.IsC() && !function.Attr(godwarf.AttrPrototyped).Flag()
}

// isStackArgument reports whether an address lies where the caller puts arguments.
func (f *Frame) isStackArgument(at plan.Expr) bool {
	offset, ok := f.fromCFA(at)
	return ok && offset >= 0
}

// fromCFA returns how far an address lies above the CFA, if that is a constant.
func (f *Frame) fromCFA(at plan.Expr) (int64, bool) {
	cfa, err := f.CFA()
	base, offset := plan.SplitOffset(at)
	cfaBase, cfaOffset := plan.SplitOffset(cfa)
	return offset - cfaOffset, err == nil && base == cfaBase
}

// stackAccesses yields, for each x86 instruction with an operand in the frame, how far that lies above the CFA, and its
// size. The size is 0 where the instruction only takes the address, or adds an index to it.
func (f *Frame) stackAccesses() iter.Seq2[int64, int64] {
	return func(yield func(offset, size int64) bool) {
		g, err := f.Fn.Graph()
		if err != nil {
			return
		}
		for _, in := range g.Insts {
			m, ok := f.img.Text.MemoryOperand(in)
			if !ok {
				continue
			}
			if rule, known := CFARule(f.Fn, in.At); known && rule.Expr == nil && rule.Reg == m.Base && !yield(m.Offset-rule.Offset, int64(m.Size)) {
				return
			}
		}
	}
}

// inRegisters locates, at the entry, a C or C++ parameter that has several parts, or no location. LLVM describes each part
// only from where the function has shifted it out of its register, and gcc may give the registers to which it is about
// to be moved.
func (f *Frame) inRegisters(v dwarf.DIE, t *types.Type, said loc.Location) loc.Location {
	params := f.params()
	i := slices.Index(params, v)
	if i < 0 || f.At != f.Fn.Entry || f.Scope != f.Fn.DIE || !f.isFirstArrival() || !f.Fn.IsOptimized() || !f.FollowsABI() {
		return said
	}
	list := v.Locations(godwarf.AttrLocation)
	whole := !slices.ContainsFunc(said.Part(0, 8*t.Size).Pieces, func(p loc.Piece) bool { return p.Why != nil })
	if whole && (len(list) != 1 || list[0].Kind != dwarf.Single) {
		return said
	}
	var l loc.Location
	if f.img.CPU == arch.AMD64 {
		l = f.argumentAMD64(i)
	} else {
		l = f.argumentARM64(params, i)
	}
	if l.Pieces == nil || f.LacksVectors(l) {
		return said
	}
	for half := range l.Pieces { // LLVM's callers do not set a register that the function ignores
		described := func(where dwarf.Location) bool {
			return loc.Evaluate(where.Expr, where.Unit, New(f.Position)).Part(64*int64(half), 64).Gone() == nil
		}
		if !f.Fn.Compiler().Is(producer.GCC) && !slices.ContainsFunc(list, described) && !f.uses(l.Pieces[half]) {
			l.Pieces[half] = loc.Piece{Bits: 64, Why: loc.OptimizedOut("the compiler did not keep this part of it")}
		}
	}
	return l
}

// argumentARM64 locates parameter i at the entry, if it is in general registers or behind one. Otherwise it has no pieces.
func (f *Frame) argumentARM64(params []dwarf.DIE, i int) loc.Location {
	args := f.typesOf(params)
	passed := abi.GeneralArgumentsARM64(args)
	for i, l := range passed {
		if args[i].Kind != types.Struct && !f.mayBeAt(params[i], l) {
			return loc.Location{}
		}
	}
	if i >= len(passed) {
		return loc.Location{}
	}
	return passed[i]
}

func (f *Frame) typesOf(params []dwarf.DIE) []*types.Type {
	all := make([]*types.Type, len(params))
	for i, d := range params {
		all[i] = f.img.Types().Of(d)
	}
	return all
}

// FollowsABI reports whether the function is one for x86-64 or arm64 whose calling convention no optimizer has changed.
func (f *Frame) FollowsABI() bool {
	return (f.img.CPU == arch.AMD64 || f.img.CPU == arch.ARM64) && f.passesAsSystemV() && f.convention() != ccNoCall && !names.HasOwnConvention(f.Fn.Symbol) &&
		(f.Fn.Compiler().Is(producer.GCC) || !f.img.IsLocal(f.Fn))
}

// The values of DW_AT_calling_convention: DWARF 5, section 7.15, and LLVM's.
const (
	ccNormal       = 0x01
	ccNoCall       = 0x03
	ccVectorcall   = 0xc0
	ccWin64        = 0xc1
	ccSystemV      = 0xc2
	ccPreserveMost = 0xc9
	ccPreserveAll  = 0xca
)

// convention returns the calling convention that the debug information states for the function.
func (f *Frame) convention() uint64 {
	if convention, stated := f.Fn.DIE.Attr(godwarf.AttrCalling).Uint(); stated {
		return convention
	}
	return ccNormal
}

func (f *Frame) errOwnConvention() error {
	return loc.Unsupported("%s has a calling convention of its own", f.Fn.Name(f.Fn.DIE))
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
