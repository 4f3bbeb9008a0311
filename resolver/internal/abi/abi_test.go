package abi

import (
	"strings"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

var s8, s32, s64, f32, f64 = types.Integer(1, true), types.Integer(4, true), types.Integer(8, true), types.Floating(4), types.Floating(8)

// structOf lays out scalars as C does.
func structOf(fields ...*types.Type) *types.Type {
	var members []types.Member
	size, align := int64(0), int64(1)
	for _, t := range fields {
		size, align = alignUp(size, t.Size), max(align, t.Size)
		members = append(members, types.Member{Name: "m", Type: t, Bit: 8 * size})
		size += t.Size
	}
	return types.StructOf("s", alignUp(size, align), members...)
}

// registersOf names the register that holds each scalar of a value, or in brackets the one that points to it.
func registersOf(c *arch.CPU, t *types.Type, l loc.Location) string {
	if l.Gone() != nil {
		return "none"
	}
	if at, ok := l.Address(); ok {
		base, _ := plan.SplitOffset(at)
		return "[" + c.RegName(arch.Reg(base.(plan.Reg))) + "]"
	}
	var names []string
	all, _ := leaves(t, 0, newWalk())
	for _, part := range all {
		names = append(names, c.RegName(arch.Reg(l.Part(part.bit, part.bits).Pieces[0].Value.(plan.Reg))))
	}
	return strings.Join(names, " ")
}

func TestResult(t *testing.T) {
	for _, c := range []struct {
		cpu  *arch.CPU
		t    *types.Type
		want string
	}{
		{arch.AMD64, structOf(f32, s32, f64), "%ax %ax %xmm0"},
		{arch.AMD64, structOf(f64, s8), "%xmm0 %ax"},
		{arch.AMD64, structOf(f32, f32, f64), "%xmm0 %xmm0 %xmm1"},
		{arch.AMD64, structOf(s64, s64, s8), "[%di]"},
		{arch.I386, structOf(s8), "[%ax]"},
		{arch.ARM64, structOf(f64, s8), "%x0 %x1"},
		{arch.ARM64, structOf(f64, f64, f64), "%v0 %v1 %v2"},
		{arch.ARM64, structOf(f32, f64), "%x0 %x1"},
		{arch.ARM64, structOf(s64, s64, s8), "[%x8]"},
	} {
		if got := registersOf(c.cpu, c.t, Result(c.cpu, c.t, func(e plan.Expr) plan.Expr { return e })); got != c.want {
			t.Errorf("%s: got %s, want %s", c.cpu.Name, got, c.want)
		}
	}
}

// A struct that does not fit in the registers that are left goes on the stack, and leaves them to later arguments.
func TestRegisterArguments(t *testing.T) {
	pair := structOf(s64, s64)
	args := []*types.Type{pair, f64, pair, pair, s32}
	want := []string{"%si %dx", "%xmm0", "%cx %r8", "none", "%r9"}
	got := RegisterArguments(structOf(s64, s64, s64), args)
	for i := range want {
		if regs := registersOf(arch.AMD64, args[i], got[i]); regs != want[i] {
			t.Errorf("argument %d: got %s, want %s", i+1, regs, want[i])
		}
	}
}

func TestGoPieces(t *testing.T) {
	in := func(bits ...int) (l loc.Location) {
		for r, n := range bits {
			l.Pieces = append(l.Pieces, loc.Value(plan.Reg(r), n).Pieces...)
		}
		return l
	}
	padded, slice := structOf(s8, s64), structOf(s64, s64, s64)
	if got := registersOf(arch.AMD64, padded, GoPieces(padded, in(8, 64))); got != "%ax %dx" {
		t.Errorf("pieces without their padding are in %s", got)
	}
	if got := registersOf(arch.AMD64, slice, GoPieces(slice, in(64, 64))); got != "none" {
		t.Errorf("two pieces of three are in %s", got)
	}
}

func TestRustReleases(t *testing.T) {
	big := structOf(s32, s32, s32, s32, s32)
	for name, want := range map[string]string{
		"clang LLVM (rustc version 1.95.0 (59807616e 2026-04-14))": "[%di]",
		"clang LLVM (rustc version 1.60.0)":                        "none",
		"clang LLVM (rustc version 1.200.0)":                       "none",
	} {
		candidates := RustOf(producer.Of(name)).Results(arch.AMD64, big, func(e plan.Expr) plan.Expr { return e })
		if got := registersOf(arch.AMD64, big, Agreed(big, candidates, ErrPartial)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// Only a damaged file has these types. A panic or a hang fails this test by itself.
func TestImpossibleTypesAreNotInRegisters(t *testing.T) {
	one := types.Member{Name: "n", Type: types.Integer(1, false)}
	sizeless := types.StructOf("sizeless", 16, types.Member{Name: "all", Type: types.ArrayOf(types.StructOf("elem", types.Unknown, one), 16)})
	var itself *types.Type
	itself = types.Described("itself", types.Type{Kind: types.Struct, Size: 8}, nil, func() *types.Layout {
		return &types.Layout{Members: []types.Member{{Name: "a", Type: itself}, {Name: "b", Type: itself}, {Name: "c", Type: itself}}}
	})
	for _, typ := range []*types.Type{sizeless, itself} {
		if l := Result(arch.AMD64, typ, nil); l.Gone() == nil {
			t.Errorf("C returns %v in %v", typ, l)
		}
		in := Go(arch.AMD64, []*types.Type{typ}, nil, false).In
		if _, onStack := in[0].Address(); !onStack {
			t.Errorf("Go passes %v in %v", typ, in[0])
		}
	}
}
