package abi

import (
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// ResultWin64 locates a struct as a function with the attribute ms_abi returns it: in %rax if it has the size of an
// integer, and otherwise in the memory that %rax points to.
func ResultWin64(t *types.Type) loc.Location {
	s, rax := classifier{}, arch.AMD64.Results[0]
	switch fits := t.Size == 1 || t.Size == 2 || t.Size == 4 || t.Size == 8; {
	case t.Kind != types.Struct || t.Size <= 0:
	case byReference(t):
		return loc.Memory(plan.Reg(rax))
	case !s.add(t, 0, newWalk()) || s.disputed || s.covered == [2]uint64{} && t.Size <= 16 || s.widest == t.Size && !fits:
	case !fits:
		return loc.Memory(plan.Reg(rax))
	case t.Passing() == types.ByValue:
		return loc.Register(arch.AMD64, rax)
	}
	return unknown(t)
}
