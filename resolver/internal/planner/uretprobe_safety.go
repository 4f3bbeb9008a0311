package planner

import (
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// Heuristic: provably safe uretprobe. The kernel single-steps an x86 ret, so its return probe is much cheaper than a
// uprobe on each ret. But it replaces the return address. That is harmless only if nothing reads that address, unwinds
// or switches stacks until the call returns, and if the thread has at most 64 such calls open. We offer it when the
// function's whole call graph is known and shows this.

// Past either of these limits, the kernel's return probe is not offered.
const (
	// maxCallGraph bounds the functions that are searched.
	maxCallGraph = 64
	// maxCallDepth bounds a chain of calls. It leaves room under the kernel's limit for those of signal handlers.
	maxCallDepth = 16
)

// ByKernel returns the points that see the returns of a site through the kernel's return probe, or nil if the function's own
// code could notice that. Whether a signal's handler could is for the caller to judge.
func ByKernel(entry sites.Anchor, site Site, r Request, programs []*image.Image) *plan.ReturnProbe {
	img := entry.Fn.Image
	switch {
	case r.Offline || r.Uretprobe || img.Kernel != nil || entry.Fn.IsGo() || entry.IsInlined():
		return nil
	case site.EndsEarly:
		r.jumpsByKernel = true
	case img.CPU != arch.AMD64 || len(programs) == 0 || img.MayDisturbCalls():
		return nil
	default:
		if g, err := entry.Fn.Graph(); err != nil || g.JumpsTo(entry.Fn.Entry) || !(callGraph{}).ignoresReturnAddresses(entry.Fn, 0) {
			return nil
		}
		r.Uretprobe = true
	}
	other, err := BuildReturn(entry, r, programs)
	if err != nil {
		return nil
	}
	return &plan.ReturnProbe{Points: other.Points, Fuller: site.EndsEarly}
}

// WithoutKernel returns the points that see the returns of a site without the kernel's return probe, if that was asked for and they can.
func WithoutKernel(entry sites.Anchor, r Request, programs []*image.Image) *plan.Fallback {
	if r.Offline || !r.Uretprobe || entry.Fn.Image.Kernel != nil {
		return nil
	}
	r.Uretprobe = false
	other, err := BuildReturn(entry, r, programs)
	if err != nil {
		return nil
	}
	fallback := &plan.Fallback{Points: other.Points}
	for _, caveat := range other.Caveats {
		if caveat.Bound == unseenReturns { // whose remedy is the option
			caveat.Why = "some returns that follow a tail call are not seen, since the kernel's return probe is not safe here; --backend ptrace sees them"
		}
		fallback.Bound = fallback.Bound.Join(caveat.Bound)
	}
	return fallback
}

// callGraph holds, for each function that has been met, the longest chain of calls from it; 0 while it is being searched.
type callGraph map[*image.Func]int

// ignoresReturnAddresses reports whether all that a function can run is known, has no recursion, and ignores return addresses.
func (seen callGraph) ignoresReturnAddresses(fn *image.Func, depth int) bool {
	if height, met := seen[fn]; met {
		return height > 0 && depth+height <= maxCallDepth
	}
	g, err := fn.Graph()
	if seen[fn] = 0; err != nil || len(seen) > maxCallGraph || depth == maxCallDepth {
		return false
	}
	img, height := fn.Image, 1
	for i, in := range g.Insts {
		switch {
		case in.Flow == disasm.Stop || in.Nop:
		case in.Flow == disasm.Return:
			if g.IsRetpoline(i) || len(in.Bytes) > 2 {
				return false
			}
		case in.Flow == disasm.Next:
			if rule, known := img.CFARule(in.At); !known || rule.Expr != nil || rule.Reg != img.CPU.SP && rule.Reg != img.CPU.FP ||
				!g.IgnoresReturnAddress(in, rule.Reg, rule.Offset) {
				return false
			}
		case in.Flow != disasm.Call && (fn.Contains(in.Target) && in.Target != fn.Entry || in.Target == 0 && g.HasTable(i)):
		default:
			if imported, ok := img.Import(in); ok {
				if imported.Symbol != "__stack_chk_fail" && !libcLeaves.MatchString(imported.Symbol) {
					return false
				}
				continue
			}
			callee := img.FuncAt(in.Target)
			if in.Target == 0 || callee == nil || callee.Entry != in.Target || !seen.ignoresReturnAddresses(callee, depth+1) {
				return false
			}
			height = max(height, 1+seen[callee])
		}
	}
	seen[fn] = height
	return true
}
