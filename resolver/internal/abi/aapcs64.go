package abi

import (
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// homogeneous reports whether the parts of a value go in vector registers, one in each (AAPCS64, "Homogeneous Aggregates").
func homogeneous(all []leaf) bool {
	return hasOnlyFloats(all) && len(all) <= 4
}

// mayNotBeHomogeneous reports whether a value whose scalars are all floats has something that may keep it from being a
// homogeneous aggregate: a union, an atomic, an array of no length, or a gap that may hold an unnamed bit-field.
func mayNotBeHomogeneous(t *types.Type, w walk) bool {
	if t.Kind == types.Array {
		return t.Count <= 0 || mayNotBeHomogeneous(t.Elem(), w.inner())
	}
	if w.isExhausted() || t.Union || t.Atomic && t.Kind == types.Struct {
		return true
	}
	all, _ := leaves(t, 0, newWalk())
	if t.Kind == types.Struct && len(all) > 0 && int64(len(all))*all[0].bits != 8*t.Size {
		return true
	}
	return slices.ContainsFunc(t.Layout().Members, func(m types.Member) bool { return m.Type.Atomic || mayNotBeHomogeneous(m.Type, w.inner()) })
}

// hasOnlyFloats reports whether all the scalars of a value are floats of one size.
func hasOnlyFloats(all []leaf) bool {
	return len(all) > 0 && !slices.ContainsFunc(all, func(l leaf) bool { return l.t.Kind != types.Float || l.bits != all[0].bits })
}

// resultARM64 follows the AAPCS64, "Result return".
func resultARM64(t *types.Type, atEntry AtEntry) loc.Location {
	c := arch.ARM64
	all, ok := leaves(t, 0, newWalk())
	switch {
	case !ok && t.Size <= 64, hasOnlyFloats(all) && t.Size <= 64 && mayNotBeHomogeneous(t, newWalk()):
		return unknown(t)
	case homogeneous(all) && t.Size <= 64:
		var a pieceList
		for i, l := range all {
			a.put(l.bit, l.bits, loc.Register(c, c.Go.FirstFloat+arch.Reg(i)))
		}
		return a.Location
	case t.Size > 16:
		return inMemory(c, atEntry)
	}
	return words(c)
}

// GeneralArgumentsARM64 locates the arguments that a C or C++ function takes in general registers, or through one
// (AAPCS64, "Parameter passing"). Any other has no pieces, and the list ends before the first whose passing is not certain.
func GeneralArgumentsARM64(args []*types.Type) []loc.Location {
	var passed []loc.Location
	c, next := arch.ARM64, 0
	for _, t := range args {
		all, ok := leaves(t, 0, newWalk())
		size := int(t.Size+7) / 8
		var l loc.Location
		switch indirect := byReference(t) || size > 2 && !homogeneous(all); {
		case !byReference(t) && (!ok && t.Size <= 64 || t.Size <= 0 || hasOnlyFloats(all) && mayNotBeHomogeneous(t, newWalk()) || t.Passing() == types.Undecided):
			return passed
		case indirect && next < len(c.Args):
			l, next = loc.Memory(plan.Reg(c.Args[next])), next+1
		case indirect, homogeneous(all):
		case size == 2 && next%2 == 1 && (len(all) < 2 || all[len(all)-1].bit < 64): // it may be aligned to 16 bytes
			return passed
		case next+size > len(c.Args):
			next = len(c.Args)
		default:
			for _, r := range c.Args[next : next+size] {
				l.Pieces = append(l.Pieces, loc.Register(c, r).Pieces...)
			}
			next += size
		}
		passed = append(passed, l)
	}
	return passed
}
