package disasm

import (
	"encoding/binary"
	"iter"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/arch/a64"
	"probescript/internal/plan"
)

// StackLoad is an instruction that gives the stack pointer a value from outside its own frame.
type StackLoad struct {
	Inst
	// Value is the new stack pointer, to a plan at the instruction.
	Value plan.Expr
}

// StackLoads yields those that can be decoded at any offset of some code. On x86, a few are really parts of other instructions.
func (t *Text) StackLoads(start addr.Link, code []byte) iter.Seq[StackLoad] {
	candidates := t.movesToSPX86
	switch t.CPU {
	case arch.ARM64:
		candidates = movesToSPARM64
	case arch.ARM:
		code = nil
	}
	return func(yield func(StackLoad) bool) {
		for offset := range candidates(code) {
			in, ok := t.Decode(start + addr.Link(offset))
			if !ok {
				continue
			}
			if value := t.stackPointerAfter(in); isKnown(value) && !t.isOwnFrame(value) && !yield(StackLoad{in, value}) {
				return
			}
		}
	}
}

// movesToSPX86 yields the offsets of each mov and xchg whose destination is the whole stack pointer.
func (t *Text) movesToSPX86(code []byte) iter.Seq[int] {
	const toRegister, fromRegister, exchange = 0x8b, 0x89, 0x87
	const rexW, rexR, rexB = 0x48, 4, 1
	return func(yield func(int) bool) {
		for i := 1; i+1 < len(code); i++ {
			op, modRM := code[i], code[i+1]
			inReg, inRM := modRM&0x38 == 0x20, modRM&0xc7 == 0xc4
			if !inReg && !inRM {
				continue
			}
			start := i
			if rex := code[i-1]; t.CPU == arch.AMD64 {
				start, inReg, inRM = i-1, inReg && rex&(0xf8|rexR) == rexW, inRM && rex&(0xf8|rexB) == rexW
			}
			if (inReg && (op == toRegister || op == exchange) || inRM && (op == fromRegister || op == exchange)) && !yield(start) {
				return
			}
		}
	}
}

// movesToSPARM64 yields those of each "mov sp, xN", and of the sum that ends gcc's __builtin_eh_return.
func movesToSPARM64(code []byte) iter.Seq[int] {
	const addX4 = 0x8b2463ff // add sp, sp, x4; that register is EH_RETURN_STACKADJ_RTX
	return func(yield func(int) bool) {
		for i := 0; i+4 <= len(code); i += 4 {
			w := a64.Word(binary.LittleEndian.Uint32(code[i:]))
			if (w == addX4 || w.IsAddImmediate() && w.SetsSP() && w.Rn() != arch.ARM64.SP) && !yield(i) {
				return
			}
		}
	}
}

// stackPointerAfter returns what an instruction sets that to, or an address near it.
func (t *Text) stackPointerAfter(in Inst) plan.Expr {
	const leave = 0xc9
	if t.CPU != arch.ARM64 && in.Bytes[0] == leave {
		return plan.Reg(t.CPU.FP)
	}
	run := t.Start(in.At)
	run.StepOver() // one that is not understood has no business with the stack
	return run.reg(t.CPU.SP)
}

// isOwnFrame reports whether a value is an address in the function's frame, or is read from there.
func (t *Text) isOwnFrame(value plan.Expr) bool {
	if load, ok := value.(plan.Load); ok {
		value = load.Addr
	}
	base, _ := plan.SplitOffset(value)
	return base == plan.Expr(plan.Reg(t.CPU.SP)) || base == plan.Expr(plan.Reg(t.CPU.FP))
}

// RestoresOwn reports whether a load only takes back a copy of the stack pointer that its function has kept in a register.
func (g *Graph) RestoresOwn(load StackLoad) bool {
	copied, inRegister := load.Value.(plan.Reg)
	at, found := g.Index(load.At)
	if !inRegister || !found {
		return false
	}
	seen := map[int]bool{Outside: true}
	for work := slices.Clone(g.Predecessors(at)); len(work) > 0; work = work[1:] {
		i := work[0]
		if seen[i] {
			continue
		}
		seen[i] = true
		run := g.Start(g.Insts[i].At)
		if run.StepOver(); run.Keeps(arch.Reg(copied)) {
			work = append(work, g.Predecessors(i)...)
		} else if base, _ := plan.SplitOffset(run.reg(arch.Reg(copied))); base == plan.Expr(plan.Reg(g.CPU.SP)) {
			return true
		}
	}
	return false
}

// Departure is a ret or an indirect jump that follows a StackLoad.
type Departure struct {
	Inst
	// Popped is what has been added to the stack pointer since the load, once it has run.
	Popped int64
}

// Departures returns those that control reaches from a load before any call, and before the stack pointer is loaded again. The
// nearest is first. If straight is set, it follows no branch.
func (t *Text) Departures(load StackLoad, straight bool) (all []Departure) {
	const farthest = 128
	type path struct {
		at     addr.Link
		popped int64
	}
	seen := map[addr.Link]bool{}
	for work := []path{{at: load.End()}}; len(work) > 0 && len(seen) < farthest; work = work[1:] {
		in, ok := t.Decode(work[0].at)
		if !ok || seen[in.At] {
			continue
		}
		seen[in.At] = true
		switch popped := work[0].popped; {
		case in.Flow == Return:
			all = append(all, Departure{in, popped + int64(t.CPU.ReturnAddressSize)})
		case in.Flow == Jump && in.Target == 0:
			all = append(all, Departure{in, popped})
		case in.Flow == Next:
			if base, more := plan.SplitOffset(t.stackPointerAfter(in)); base == plan.Expr(plan.Reg(t.CPU.SP)) {
				work = append(work, path{in.End(), popped + more})
			}
		case straight:
		case in.Flow == Jump:
			work = append(work, path{in.Target, popped})
		case in.Flow == Branch:
			work = append(work, path{in.End(), popped}, path{in.Target, popped})
		}
	}
	return all
}
