package assemble

import (
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/code"
	"probescript/resolver/internal/frame"
	"probescript/resolver/internal/image"
	"probescript/resolver/internal/place"
)

// The kernel's return probe swaps the return address, which breaks exceptions, fibers and Go. So a return is seen at
// the ret instructions instead: the function's own, and those of the functions that it jumps to. Where it jumps to
// one that is not known, it is seen at the instructions after the calls.
//
// The entry sets slotEntered for its frame, and an exit fires only if it finds that. A call that was unwound leaves
// the slot behind; whatever could meet it later by mistake clears it first.

// The limits on what is followed for one function.
const (
	maxTailCallees = 64
	maxReturnSites = 512
)

// exit is an instruction at which a call has returned, or is about to.
type exit struct {
	place.Place
	// cfa is that of the call, at this instruction.
	cfa plan.Expr
}

// exits finds the ways out of one function.
type exits struct {
	*builder
	found []exit
	// callees begins with the function itself.
	callees []*image.Func
	// reentered says that tail calls can lead back to the function.
	reentered bool
	// unknown names the first jump whose destination is not followed.
	unknown string
}

// atTop returns the key of the call whose return address is the last thing on the stack.
func (x *exits) atTop() plan.Expr { return frame.KeyOf(x.Fn, x.cfaAtTop()) }

func (x *exits) cfaAtTop() plan.Expr {
	return plan.Plus(plan.Reg(x.img.CPU.SP), int64(x.img.CPU.ReturnAddressSize))
}

func (b *builder) findExits(others []*image.Image) (*exits, error) {
	x := &exits{builder: b, callees: []*image.Func{b.Fn}}
	for n := 0; n < len(x.callees); n++ {
		if err := x.scan(x.callees[n]); err != nil {
			return nil, err
		}
	}
	if x.unknown != "" {
		if err := x.afterCalls(others); err != nil {
			return nil, err
		}
	}
	switch {
	case len(x.found) > 0:
		return x, nil
	case x.unknown != "":
		return nil, refuse("it ends by jumping %s, and no call of it was found at which to see it come back", x.unknown)
	}
	return nil, refuse("it never returns")
}

func (x *exits) scan(fn *image.Func) error {
	g, err := fn.Graph()
	if err != nil {
		return Refusal{err}
	}
	for i, in := range g.Insts {
		switch leaves := !fn.Contains(in.Target) || in.Target == fn.Entry && fn != x.Fn; {
		case in.Flow == code.Return:
			at := place.Place{Position: frame.Position{Fn: fn, At: in.At}, Rank: rankReturn}
			if fn != x.Fn {
				at.Rank++
			}
			x.found = append(x.found, exit{at, x.cfaAtTop()})
		case in.Flow != code.Jump && in.Flow != code.Branch || !leaves:
		case in.Target == 0 && (!x.isFrameless(in.At) || g.HasTable(i)):
		default:
			if err := x.follow(g, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// isFrameless reports whether a function has no frame at an instruction, as at a tail call.
func (x *exits) isFrameless(at addr.Link) bool {
	rule, known := x.img.CFARule(at)
	return !known || rule.Expr == nil && rule.Reg == x.img.CPU.SP && rule.Offset == int64(x.img.CPU.ReturnAddressSize)
}

// follow adds the function that a jump goes to. The jump sets slotJumped, so that the entry there can tell it from a call.
func (x *exits) follow(g *code.Graph, jump code.Inst) error {
	var callee *image.Func
	imported, isImport := x.img.Import(jump)
	if !isImport && jump.Target != 0 {
		callee = x.img.FuncAt(jump.Target)
	}
	known := slices.Contains(x.callees, callee)
	if callee == nil || !known && len(x.callees) == maxTailCallees {
		if x.unknown == "" {
			x.unknown = "through a pointer"
			if imported.Symbol != "" {
				x.unknown = "to " + imported.Symbol
			}
		}
		return nil
	}
	key := x.atTop()
	if !known {
		x.callees = append(x.callees, callee)
		forget := []plan.Update{{When: plan.Not(isSet(slotJumped, key)), Slot: slotEntered, Frame: key}, {Slot: slotJumped, Frame: key}}
		if x.isFrameless(callee.Entry) {
			if err := x.add(x.point(x.img, callee.Entry, rankSave, &plan.Plan{Updates: forget})); err != nil {
				return err
			}
		}
	}
	if jump.Target != callee.Entry || !x.isFrameless(jump.At) {
		return nil
	}
	x.reentered = x.reentered || callee == x.Fn
	when, ok := g.Takes(jump, jump.Target)
	if !ok {
		return refuse("there is no way to tell whether the jump at %v is taken", jump.At)
	}
	mark := plan.Update{When: plan.Both(when, isSet(slotEntered, key)), Slot: slotJumped, Frame: key, Value: plan.Const(1)}
	return x.add(x.point(x.img, jump.At, rankEdge, &plan.Plan{Updates: []plan.Update{mark}}))
}

// afterCalls adds the instructions to which calls of the function come back, in its own file and in the others.
func (x *exits) afterCalls(others []*image.Image) error {
	var calls []image.Transfer
	var direct int
	byPointer, exported := false, false
	for n, reached := 0, []*image.Func{x.Fn}; n < min(len(reached), maxTailCallees); n++ {
		fn := reached[n]
		names := fn.Image.ExportsOf(fn)
		byPointer, exported = byPointer || fn.Image.IsAddressTaken(fn), exported || len(names) > 0 && fn.Image.IsLibrary()
		transfers := fn.Image.Callers(fn.Entry, names)
		for _, other := range others {
			if other != fn.Image {
				transfers = append(transfers, other.Callers(0, names)...)
			}
		}
		for _, t := range transfers {
			if t.Flow == code.Call {
				calls = append(calls, t)
			} else if !slices.Contains(reached, t.Fn) {
				reached = append(reached, t.Fn)
			}
		}
		if n == 0 {
			direct = len(calls)
		}
	}
	seen := "in " + x.img.Path
	if exported && len(others) > 0 {
		seen += " and in the traced program"
	}
	if indirect, few := x.img.IndirectCalls(maxReturnSites - len(calls)); byPointer && few {
		calls = append(calls, indirect...)
	} else {
		seen = "by name " + seen
	}
	if len(calls) > maxReturnSites {
		return refuse("it ends by jumping %s, and has more than %d callers at which to see it come back", x.unknown, maxReturnSites)
	}
	if byPointer || exported {
		x.Warnings = append(x.Warnings, fmt.Sprintf("%s may end by jumping %s; such a return is seen only for calls made %s", x.Func, x.unknown, seen))
	}
	for n, call := range calls {
		if err := x.afterCall(call, n < direct); err != nil {
			return err
		}
	}
	return nil
}

func (x *exits) afterCall(call image.Transfer, direct bool) error {
	g, _ := call.Fn.Graph() // the call came from it
	next := call.Inst + 1
	if !slices.Contains(g.Successors(call.Inst), next) {
		return nil
	}
	sp := plan.Reg(x.img.CPU.SP)
	at := place.Place{Position: frame.Position{Fn: call.Fn, At: g.Insts[next].At}, Rank: rankSave - 2}
	if starts := g.Passes([]code.Mark{{Inst: next, Ends: true}, {Inst: next, Above: true}}, nil); len(starts) > 0 {
		at.Start = starts[0]
	}
	x.found = append(x.found, exit{at, sp})
	if direct {
		return nil
	}
	forget := plan.Update{Slot: slotEntered, Frame: frame.KeyOf(x.Fn, sp)}
	return x.add(x.point(call.Fn.Image, g.Insts[call.Inst].At, rankEdge, &plan.Plan{Updates: []plan.Update{forget}}))
}
