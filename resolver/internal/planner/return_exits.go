package planner

import (
	"cmp"
	"encoding/binary"

	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// Heuristic: probing each ret. The kernel's return probe replaces the return address, which breaks exceptions, fibers
// and Go. So we probe the ret instructions instead: the function's own, and those of the functions that it tail-calls.
// The ret of a retpoline is an indirect jump and not a return, and an indirect jump is a tail call only if the frame is
// gone and it uses no jump table.
//
// The entry sets slotEntered for its frame, and an exit fires only if it finds that slot set. A call that was unwound
// leaves the slot behind, so anything that could later find it by mistake clears it first.

// The limits on what is followed for one function.
const (
	// maxTailCallees bounds the functions whose rets are probed. A tail call of any other is not followed.
	maxTailCallees = 64
	// maxReturnSites bounds the calls whose return addresses are probed. Past it the tail call is taken for the return.
	maxReturnSites = 512
	// maxIndirect bounds the indirect calls in a file that count as possible callers. Past it none does.
	maxIndirect = 128
	// maxCompared bounds the addresses that one plan compares a return address or a jump's target with. Past it, a
	// tail call is not taken for the return, and an indirect jump to a further callee looks like a new call.
	maxCompared = 8
)

// exit is an instruction at which a call has returned, or is about to.
type exit struct {
	sites.Anchor
	// cfa computes the CFA of the call at this instruction.
	cfa plan.Expr
	// byKernel says that the kernel's return probe is set here, and fires later.
	byKernel bool
	// afterCall says that it lies in a caller, so that another exit may have seen the same return.
	afterCall bool
	// early says that it is a tail call that is taken for the return, so the result and the duration are unknown.
	early bool
	// inlined says that the call was inlined, so its result has no known location.
	inlined bool
}

// exits finds the exits of one function.
type exits struct {
	*builder
	found []exit
	// callees begins with the function itself.
	callees []*image.Func
	// jumps counts the tail calls that lead to each callee, so that the innermost call returns first.
	jumps map[*image.Func]int
	// reentered says that tail calls can lead back to the function.
	reentered bool
	// unknown names the first jump whose destination is not followed.
	unknown string
	// unfollowed lists those jumps, except for retpolines. effect is the most that any of their targets may do.
	unfollowed   []sites.Anchor
	effect       calleeEffect
	hasRetpoline bool
	// allAfterCalls says that the return address of every call is probed, so the callees' rets need not be.
	allAfterCalls bool
	// endsAtJumps says that each unfollowed jump is an exit.
	endsAtJumps bool
}

// keyAtRet returns the slot key of the call whose return address is on top of the stack.
func (x *exits) keyAtRet() plan.Expr { return scope.KeyOf(x.Fn, x.cfaAtRet()) }

func (x *exits) cfaAtRet() plan.Expr {
	return plan.Plus(plan.Reg(x.img.CPU.SP), int64(x.img.CPU.ReturnAddressSize))
}

func (b *builder) findExits(others []*image.Image) (*exits, error) {
	x := &exits{builder: b, callees: []*image.Func{b.Fn}, jumps: map[*image.Func]int{}}
	if b.Uretprobe || b.img.Kernel != nil {
		x.byKernel(sites.Anchor{Position: scope.Position{Fn: b.Fn, At: b.Fn.Entry}}, poppedBy(b.Fn))
		return x, nil
	}
	if b.IsInlined() {
		return x, x.findInlinedExits()
	}
	for n := 0; n < len(x.callees); n++ {
		if err := x.scan(x.callees[n]); err != nil {
			return nil, err
		}
	}
	if x.unknown != "" {
		if err := x.exitAtReturnAddresses(others); err != nil {
			return nil, err
		}
	}
	if err := x.guardCallees(); err != nil {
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

// byKernel adds an exit that the kernel's return probe sees. By then the return address has been popped, along with
// popped more bytes.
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

// scan adds the rets of a function as exits, and follows its tail calls.
func (x *exits) scan(fn *image.Func) error {
	g, err := fn.Graph()
	if err != nil {
		return Refusal{err}
	}
	for i, in := range g.Insts {
		switch goesOut := !fn.Contains(in.Target) || in.Target == fn.Entry && fn != x.Fn; {
		case in.Flow == disasm.Return && g.IsRetpoline(i):
			x.effect, x.hasRetpoline, x.unknown = anything, true, cmp.Or(x.unknown, "through a pointer")
		case in.Flow == disasm.Return:
			at := sites.Anchor{Position: scope.Position{Fn: fn, At: in.At}, Rank: rankReturn + x.jumps[fn]}
			x.found = append(x.found, exit{Anchor: at, cfa: x.cfaAtRet()})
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
