package abi

import (
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// KernelArguments locates the arguments of a C function of an x86-64 or arm64 kernel, at its first instruction (System
// V x86-64 psABI, section 3.2.3; AAPCS64, "Parameter passing"). An argument that holds a float or a 128-bit integer is
// absent, and so are all after it. The kernel has almost none of these, so their rules of alignment are left out.
func KernelArguments(c *arch.CPU, result *types.Type, args []*types.Type) []loc.Location {
	all := slices.Repeat([]loc.Location{loc.Nowhere(loc.Unsupported("where the calling convention puts it is not known"))}, len(args))
	if i := slices.IndexFunc(args, func(t *types.Type) bool { return !isPlain(t) }); i >= 0 {
		args = args[:i]
	}
	passed := make([]loc.Location, len(args))
	if c == arch.AMD64 {
		passed = RegisterArguments(result, args)
	}
	regs, stack := c.Args, int64(c.ReturnAddressSize)
	for i, l := range passed {
		words := (args[i].Size + 7) / 8
		indirect := c == arch.ARM64 && words > 2
		if indirect {
			words = 1
		}
		if c == arch.ARM64 {
			if int(words) <= len(regs) {
				for _, r := range regs[:words] {
					l.Pieces = append(l.Pieces, loc.Register(c, r).Pieces...)
				}
			}
			regs = regs[min(int(words), len(regs)):]
		}
		if l.Pieces == nil {
			l, stack = loc.Memory(plan.Plus(plan.Reg(c.SP), stack)), stack+8*words
		}
		if all[i] = l; indirect {
			pointer, _ := l.Word(64, false)
			all[i] = loc.Memory(pointer)
		}
	}
	return all
}

func isPlain(t *types.Type) bool {
	parts, ok := leaves(t, 0, newWalk())
	return ok && t.Size >= 0 && !slices.ContainsFunc(parts, func(l leaf) bool { return l.t.Kind == types.Float || l.bits > 64 })
}
