package abi

import (
	"probescript/internal/arch"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// ResultARM is Result for 32-bit ARM (AAPCS32, "Result Return"). Floats are located only for a function that is known
// to follow the VFP variant, as one with fixed arguments does in a hard-float file.
func ResultARM(t *types.Type, vfp bool, atEntry AtEntry) loc.Location {
	const s0, d0 arch.Reg = 64, 256
	c := arch.ARM
	all, ok := leaves(t, 0, newWalk())
	switch floats := ok && homogeneous(all); {
	case t.Kind == types.Int, t.Kind == types.Bool, t.Kind == types.Pointer, t.Kind == types.Reference:
		return words(c)
	case byReference(t):
		return inMemory(c, atEntry)
	case hasOnlyFloats(all) && t.Size <= 32 && mayNotBeHomogeneous(t, newWalk()):
		return unknown(t)
	case floats && t.Size <= 32 && vfp && all[0].bits >= 32:
		var a pieceList
		first := map[int64]arch.Reg{32: s0, 64: d0}[all[0].bits]
		for i, l := range all {
			a.put(l.bit, l.bits, loc.Register(c, first+arch.Reg(i)))
		}
		return a.Location
	case floats, !ok && t.Size <= 64, t.Passing() == types.Undecided && t.Size <= 32:
		return unknown(t)
	case t.Size > 4:
		return inMemory(c, atEntry)
	}
	return words(c)
}
