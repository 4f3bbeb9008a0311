package planner

import (
	"slices"

	"probescript/internal/arch"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// The bounds of a return whose tail calls are not all followed.
var (
	earlyReturns  = bound.Bound{Kind: bound.About, Why: "a tail call is taken for the return, though an exception or a longjmp may still end the call"}
	unseenReturns = bound.Bound{Kind: bound.AtLeast, Why: "some returns that follow a tail call are not seen, except with the option uretprobe"}
)

// callers is the call instructions that may lead to a function: directly, through a pointer, or through tail calls.
type callers struct {
	// calls begins with the direct calls, and direct is their number.
	calls  []image.Transfer
	direct int
	// byPointer and exported say that code in other files may call it too.
	byPointer, exported bool
	// indirect says that calls includes all the indirect calls in its file.
	indirect bool
}

func findCallers(fn *image.Func, others []*image.Image) callers {
	var c callers
	reached := []*image.Func{fn}
	take := func(transfers []image.Transfer) {
		for _, t := range transfers {
			if t.Flow == disasm.Call {
				c.calls = append(c.calls, t)
			} else if !slices.Contains(reached, t.Fn) {
				reached = append(reached, t.Fn)
			}
		}
	}
	for n := 0; n < len(reached) && len(c.calls) <= maxReturnSites; n++ {
		next := reached[n]
		names := next.Image.ExportsOf(next)
		take(next.Image.Callers(next.Entry, names))
		for _, other := range others {
			if other != next.Image {
				take(other.Callers(0, names))
			}
		}
		if c.exported = c.exported || len(names) > 0 && next.Image.IsLibrary(); n == 0 {
			c.direct = len(c.calls)
		}
		if !c.byPointer && next.Image.IsAddressTaken(next) {
			var transfers []image.Transfer
			c.byPointer = true
			transfers, c.indirect = fn.Image.Indirect(maxIndirect)
			take(transfers)
		}
	}
	return c
}

// exitAtReturnAddresses adds exits for a function that ends in a tail call which cannot be followed.
//
// Heuristic: return seen in the caller. The ret of an unknown callee cannot be probed, but control comes back to the
// instruction after the call. So we probe the return address of every call that may lead to the function, in its own
// file and in the others. If some callers may be unknown, the count gets a caveat. We report the return at the jump
// instead when there are too many callers or none, or when some are unknown and the target is only a libc leaf.
func (x *exits) exitAtReturnAddresses(others []*image.Image) error {
	c := findCallers(x.Fn, others)
	tooMany, unbounded := len(c.calls) > maxReturnSites, c.byPointer || c.exported
	switch {
	case x.effect == leaf && (unbounded || tooMany), !x.hasRetpoline && (tooMany || unbounded && len(c.calls) == 0):
		return x.exitAtJumps(nil)
	case !x.hasRetpoline && c.byPointer && !c.indirect && x.canTellApart(c.calls):
		if err := x.exitAtJumps(c.calls); err != nil {
			return err
		}
	case tooMany:
		return refuse("it ends by jumping %s, and has more than %d callers at which to see it come back; "+
			"if nothing is thrown through it, the option uretprobe will do", x.unknown, maxReturnSites)
	case unbounded:
		seen := "in " + x.img.Name
		if c.exported && len(others) > 0 {
			seen += " and in the traced program"
		}
		if c.byPointer && !c.indirect {
			seen = "by name " + seen
		}
		x.AddCaveat(sites.Caveatf(unseenReturns, "%s may end by jumping %s; such a return is seen only for calls made %s. "+
			"If nothing is thrown through it, the option uretprobe sees them all", x.Func, x.unknown, seen))
	default:
		x.allAfterCalls = true
		x.found = slices.DeleteFunc(x.found, func(e exit) bool { return e.Fn != x.Fn })
	}
	for n, call := range c.calls {
		if err := x.afterCall(call, n < c.direct); err != nil {
			return err
		}
	}
	return nil
}

// canTellApart reports whether a plan can tell from the return address that the current call is one of these.
func (x *exits) canTellApart(calls []image.Transfer) bool {
	return len(calls) <= maxCompared && x.img.CPU == arch.AMD64 &&
		!slices.ContainsFunc(calls, func(call image.Transfer) bool { return call.Fn.Image != x.img })
}

// exitAtJumps makes an exit of each tail call that is not followed. It does not fire during the watched calls, whose
// return addresses are probed.
func (x *exits) exitAtJumps(watched []image.Transfer) error {
	x.endsAtJumps, x.EndsEarly, x.MayUnwind = true, true, x.effect > unlocks
	if x.effect == anything {
		x.AddCaveat(sites.Caveatf(earlyReturns, "%s may end by jumping %s, and its calls cannot all be watched", x.Func, x.unknown))
	}
	for _, at := range x.unfollowed {
		if x.jumpsByKernel {
			x.byKernel(at, 0)
			continue
		}
		if jump, _ := x.img.Text.Decode(at.At); jump.Flow == disasm.Branch { // it came from a graph
			var known bool
			if at.When, known = x.img.Text.Takes(jump, jump.Target); !known {
				return refuse("there is no way to tell whether the jump at %v is taken", jump.At)
			}
		}
		for _, call := range watched {
			g, _ := call.Fn.Graph() // the call came from it
			back := disasm.Here(x.img.CPU, at.At, g.Insts[call.Inst].End())
			at.When = plan.Both(at.When, plan.Combine(plan.Ne, plan.Load{Addr: plan.Reg(x.img.CPU.SP), Size: uint8(x.img.CPU.WordSize)}, back))
		}
		x.found = append(x.found, exit{Anchor: at, cfa: x.cfaAtRet(), early: true})
	}
	return nil
}

// afterCall adds the exit at the return address of one call. A call that is not direct may go elsewhere, so it first
// clears what an unwound call may have left in the slots.
func (x *exits) afterCall(call image.Transfer, direct bool) error {
	g, _ := call.Fn.Graph() // the call came from it
	next := call.Inst + 1
	if !slices.Contains(g.Successors(call.Inst), next) {
		return nil
	}
	sp := plan.Reg(x.img.CPU.SP)
	at := sites.Anchor{Position: scope.Position{Fn: call.Fn, At: g.Insts[next].At}, Rank: rankSave - 2}
	if starts := g.Passes([]disasm.Boundary{{Inst: next, Ends: true}, {Inst: next, BeforeLabel: true}}, nil); len(starts) > 0 {
		at.Start = starts[0]
	}
	x.found = append(x.found, exit{Anchor: at, cfa: sp, afterCall: true})
	if direct {
		return nil
	}
	return x.add(x.point(call.Fn.Image, g.Insts[call.Inst].At, rankEdge, &plan.Plan{Updates: x.forget(nil, scope.KeyOf(x.Fn, sp))}))
}
