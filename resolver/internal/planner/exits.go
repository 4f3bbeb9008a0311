package planner

import (
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// The kernel's return probe swaps the return address, which breaks exceptions, fibers and Go. So a return is seen at
// the ret instructions instead: the function's own, and those of the functions that it jumps to. Where it jumps to
// one that is not known, it is seen at the instructions after the calls, or if those cannot all be found at the jump.
//
// The entry sets slotEntered for its frame, and an exit fires only if it finds that. A call that was unwound leaves
// the slot behind; whatever could meet it later by mistake clears it first.

// The limits on what is followed for one function.
const (
	maxTailCallees = 64
	maxReturnSites = 512
	maxIndirect    = 128
	maxWatched     = 8
)

// exit is an instruction at which a call has returned, or is about to.
type exit struct {
	sites.Anchor
	// cfa is that of the call, at this instruction.
	cfa plan.Expr
	// byKernel says that the kernel's return probe is set here, and fires later.
	byKernel bool
	// afterCall says that it lies in a caller, so that another exit may have seen the same return.
	afterCall bool
	// early says that it is a tail call, and is taken for the return, so that only the count is known.
	early bool
	// inlined says that the call is, so that it leaves its result in no known place.
	inlined bool
}

// exits finds the ways out of one function.
type exits struct {
	*builder
	found []exit
	// callees begins with the function itself.
	callees []*image.Func
	// jumps counts the tail calls on the way to each, so that a call that is further in returns first.
	jumps map[*image.Func]int
	// reentered says that tail calls can lead back to the function.
	reentered bool
	// unknown names the first jump whose destination is not followed.
	unknown string
	// unfollowed are those jumps, but for retpolines, and reach is the most that they and those may do.
	unfollowed   []sites.Anchor
	reach        reach
	hasRetpoline bool
	// allAfterCalls says that every call of the function is seen to come back, so its callees need no watching.
	allAfterCalls bool
	// endsAtJumps says that each unfollowed jump is an exit.
	endsAtJumps bool
}

// atTop returns the key of the call whose return address is the last thing on the stack.
func (x *exits) atTop() plan.Expr { return scope.KeyOf(x.Fn, x.cfaAtTop()) }

func (x *exits) cfaAtTop() plan.Expr {
	return plan.Plus(plan.Reg(x.img.CPU.SP), int64(x.img.CPU.ReturnAddressSize))
}

func (b *builder) findExits(others []*image.Image) (*exits, error) {
	x := &exits{builder: b, callees: []*image.Func{b.Fn}, jumps: map[*image.Func]int{}}
	if b.Uretprobe || b.img.Kernel != nil {
		x.byKernel(sites.Anchor{Position: scope.Position{Fn: b.Fn, At: b.Fn.Entry}}, poppedBy(b.Fn))
		return x, nil
	}
	if b.IsInlined() {
		return x, x.leaveInlined()
	}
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
	if err := x.watchCallees(); err != nil {
		return nil, err
	}
	switch {
	case len(x.found) > 0:
		return x, nil
	case x.unknown != "":
		return nil, refuse("it ends by jumping %s, and no call of it was found at which to see it come back; "+
			"if nothing is thrown through it, the option uretprobe will do", x.unknown)
	}
	return nil, refuse("it never returns")
}

// byKernel adds an exit that the kernel's return probe sees. By then the call's address is off the stack, and
// as many more bytes as the function pops.
func (x *exits) byKernel(at sites.Anchor, popped int64) {
	x.found = append(x.found, exit{Anchor: at, cfa: plan.Plus(plan.Reg(x.img.CPU.SP), -popped), byKernel: true})
}

// poppedBy returns the operand of a function's ret, as an i386 function that returns a struct has.
func poppedBy(fn *image.Func) int64 {
	if g, err := fn.Graph(); err == nil {
		for _, in := range g.Insts {
			if in.Flow == disasm.Return && len(in.Bytes) == 3 {
				return int64(binary.LittleEndian.Uint16(in.Bytes[1:]))
			}
		}
	}
	return 0
}

// leaves are the functions of libc that call nothing which could unwind or switch the stack.
var leaves = regexp.MustCompile(`^(__)?(mem(chr|cmp|cpy|mem|move|pcpy|rchr|set)|bcmp|st[pr]n?cpy|` +
	`str(n?(case)?cmp|n?cat|n?len|r?chr|c?spn|pbrk|str)|wcs(cmp|len))(_chk)?$`)

// reach is what the destination of a tail call may do. A later one promises less.
type reach int

const (
	leaf          reach = iota
	unlocks             // it is as harmless as a leaf, but may take long enough for its duration to matter
	alwaysReturns       // though it may look at the stack, as an allocator's profiler does
	anything
)

var (
	unlockers = regexp.MustCompile(`^(pthread_((mutex|rwlock|spin)_unlock|cond_(signal|broadcast))|sem_post)$`)
	freers    = regexp.MustCompile(`^(free|_Zd[la]Pv\w*)$`)
)

// reachOf judges an imported function by its symbol, which is "" for any other destination.
func reachOf(symbol string) reach {
	switch {
	case leaves.MatchString(symbol):
		return leaf
	case unlockers.MatchString(symbol):
		return unlocks
	case freers.MatchString(symbol):
		return alwaysReturns
	}
	return anything
}

func (x *exits) scan(fn *image.Func) error {
	g, err := fn.Graph()
	if err != nil {
		return Refusal{err}
	}
	for i, in := range g.Insts {
		switch goesOut := !fn.Contains(in.Target) || in.Target == fn.Entry && fn != x.Fn; {
		case in.Flow == disasm.Return && g.IsRetpoline(i):
			x.reach, x.hasRetpoline, x.unknown = anything, true, cmp.Or(x.unknown, "through a pointer")
		case in.Flow == disasm.Return:
			at := sites.Anchor{Position: scope.Position{Fn: fn, At: in.At}, Rank: rankReturn + x.jumps[fn]}
			x.found = append(x.found, exit{Anchor: at, cfa: x.cfaAtTop()})
		case in.Flow != disasm.Jump && in.Flow != disasm.Branch || !goesOut:
		case in.Target == 0 && (!x.isFrameless(fn, in.At) || g.HasTable(i)):
		default:
			if err := x.follow(fn, g, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// isFrameless reports whether a function has no frame at an instruction, as at a tail call.
func (x *exits) isFrameless(fn *image.Func, at addr.Link) bool {
	rule, known := scope.CFARule(fn, at)
	return !known || rule.Expr == nil && rule.Reg == x.img.CPU.SP && rule.Offset == int64(x.img.CPU.ReturnAddressSize)
}

// follow adds the function that a jump goes to. The jump sets slotJumped, so that the entry there can tell it from a call.
func (x *exits) follow(fn *image.Func, g *disasm.Graph, jump disasm.Inst) error {
	var callee *image.Func
	imported, isImport := x.img.Import(jump)
	if !isImport && jump.Target != 0 {
		callee = x.img.FuncAt(jump.Target)
	}
	known := slices.Contains(x.callees, callee)
	if callee == nil || !known && len(x.callees) == maxTailCallees {
		if x.reach = max(x.reach, reachOf(imported.Symbol)); jump.Flow != disasm.Jump {
			x.reach = max(x.reach, alwaysReturns)
		}
		x.unfollowed = append(x.unfollowed, sites.Anchor{Position: scope.Position{Fn: fn, At: jump.At}, Rank: rankReturn})
		if x.unknown == "" {
			x.unknown = "through a pointer"
			if imported.Symbol != "" {
				x.unknown = "to " + imported.Symbol
			}
		}
		return nil
	}
	if !known {
		x.callees, x.jumps[callee] = append(x.callees, callee), x.jumps[fn]+1
	}
	// The callee says whether there is a frame: after an inline return thunk, gcc's table for the jump is wrong.
	if jump.Target != callee.Entry || !x.isFrameless(callee, callee.Entry) {
		return nil
	}
	x.reentered = x.reentered || callee == x.Fn
	when, ok := g.Takes(jump, jump.Target)
	if !ok {
		return refuse("there is no way to tell whether the jump at %v is taken", jump.At)
	}
	return x.markJump(jump.At, when)
}

func (x *exits) markJump(at addr.Link, when plan.Expr) error {
	key := x.atTop()
	mark := plan.Update{When: plan.Both(when, x.inProgress(key)), Slot: slotJumped, Frame: key, Value: plan.Const(1)}
	return x.add(x.point(x.img, at, rankEdge, &plan.Plan{Updates: []plan.Update{mark}}))
}

// watchCallees keeps a call of a callee from passing for the rest of one that was unwound, and a jump through a
// pointer to it from passing for a call.
func (x *exits) watchCallees() error {
	key := x.atTop()
	for _, callee := range x.callees[1:] {
		forget := []plan.Update{{Slot: slotJumped, Frame: key}}
		if !x.allAfterCalls {
			forget = append(x.forget(plan.Not(isSet(slotJumped, key)), key), forget...)
		}
		if x.isFrameless(callee, callee.Entry) {
			if err := x.add(x.point(x.img, callee.Entry, rankSave, &plan.Plan{Updates: forget})); err != nil {
				return err
			}
		}
	}
	if x.Fn.IsGo() || x.reach == leaf || x.endsAtJumps {
		return nil
	}
	watched := x.callees
	if x.allAfterCalls {
		watched = watched[:1]
	}
	watched = slices.DeleteFunc(slices.Clone(watched), func(fn *image.Func) bool { return !x.img.IsAddressTaken(fn) })
	for _, at := range x.unfollowed {
		if err := x.markArrival(at.At, watched[:min(len(watched), maxWatched)]); err != nil {
			return err
		}
	}
	return nil
}

// markArrival makes a jump through a pointer set slotJumped when it goes to one of some functions.
func (x *exits) markArrival(at addr.Link, watched []*image.Func) error {
	jump, _ := x.img.Text.Decode(at) // it came from a graph
	if _, isImport := x.img.Import(jump); isImport || jump.Target != 0 || len(watched) == 0 || x.img.Text.Unprobeable(jump) != "" {
		return nil
	}
	arrives := plan.Expr(plan.Const(0))
	for _, fn := range watched {
		when, ok := x.img.Text.Takes(jump, fn.Entry)
		if !ok {
			return nil
		}
		arrives = plan.Combine(plan.Or, arrives, when)
	}
	x.reentered = x.reentered || watched[0] == x.Fn
	return x.markJump(at, arrives)
}
