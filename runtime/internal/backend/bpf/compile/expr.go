package compile

import (
	"fmt"

	"github.com/cilium/ebpf/asm"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

var (
	arithmetic = map[plan.Op]asm.ALUOp{
		plan.Add: asm.Add, plan.Sub: asm.Sub, plan.Mul: asm.Mul, plan.And: asm.And, plan.Or: asm.Or, plan.Xor: asm.Xor,
	}
	shifts      = map[plan.Op]asm.ALUOp{plan.Shl: asm.LSh, plan.ShrU: asm.RSh, plan.ShrS: asm.ArSh}
	comparisons = map[plan.Op]asm.JumpOp{
		plan.Eq: asm.JEq, plan.Ne: asm.JNE, plan.LtU: asm.JLT, plan.LtS: asm.JSLT, plan.LeU: asm.JLE, plan.LeS: asm.JSLE,
	}
	opposites = map[plan.Op]asm.JumpOp{
		plan.Eq: asm.JNE, plan.Ne: asm.JEq, plan.LtU: asm.JGE, plan.LtS: asm.JSGE, plan.LeU: asm.JGT, plan.LeS: asm.JSGT,
	}
	sizes = map[uint8]asm.Size{1: asm.Byte, 2: asm.Half, 4: asm.Word, 8: asm.DWord}
)

// temp is where a value waits while others are computed.
func temp(i int) int16 { return atTemps + 8*int16(i) }

// fail goes to a label with why set.
func (c *compiler) fail(fault plan.Fault, to label) {
	c.emit(asm.Mov.Imm(why, int32(fault)))
	c.jump(to)
}

// failIf sets why, and goes to a label if r op value.
func (c *compiler) failIf(op asm.JumpOp, r asm.Register, value int32, fault plan.Fault, to label) {
	c.emit(asm.Mov.Imm(why, int32(fault)))
	c.ifImm(op, r, value, to)
}

// eval leaves the value of e in acc, or goes to failed with its fault in why. It keeps the first busy temps.
func (c *compiler) eval(e plan.Expr, busy int, failed label) {
	c.cut()
	if cell, ok := c.memo.find(e); ok {
		c.once(cell, failed, func(failed label) { c.compute(e, busy, failed) })
	} else {
		c.compute(e, busy, failed)
	}
	c.cut()
}

func (c *compiler) compute(e plan.Expr, busy int, failed label) {
	if ins, ok := c.leaf(e, acc); ok {
		c.emit(ins)
		return
	}
	switch e := e.(type) {
	case plan.Fail:
		c.fail(plan.Fault(e), failed)
	case plan.Fact:
		c.fact(e)
	case plan.Reg:
		c.threadState(arch.Reg(e), failed)
	case plan.Load:
		c.load(e, busy, failed)
	case plan.Binary:
		c.operands(e, busy, failed)
		c.apply(e.Op, failed)
	case plan.Extract:
		c.eval(e.X, busy, failed)
		down := asm.RSh
		if e.Signed {
			down = asm.ArSh
		}
		c.emit(asm.LSh.Imm(acc, int32(64-e.Shift-e.Bits)), down.Imm(acc, int32(64-e.Bits)))
	case plan.Select:
		otherwise := c.label()
		c.unless(e.If, busy, failed, otherwise)
		c.perhaps(func() { c.eval(e.Then, busy, failed) })
		c.orElse(otherwise, e.Else, busy, failed)
	case plan.NonNull:
		c.eval(e.X, busy, failed)
		c.failIf(asm.JEq, acc, 0, plan.Null, failed)
	case plan.Try:
		otherwise := c.label()
		c.perhaps(func() { c.eval(e.X, busy, otherwise) })
		c.orElse(otherwise, e.Else, busy, failed)
	case plan.Find:
		c.find(e, busy, failed)
	case plan.StackKey:
		copied, done := c.label(), c.label()
		c.stackKey(e, copied)
		c.jump(done)
		c.mark(copied)
		c.fail(plan.Unsupported, failed)
		c.mark(done)
	case plan.Saved:
		c.eval(e.Frame, busy, failed)
		c.saved(e.Slot, failed)
	default:
		c.fail(plan.Unsupported, failed)
	}
}

// unless goes to otherwise if a condition is 0.
func (c *compiler) unless(condition plan.Expr, busy int, failed, otherwise label) {
	comparison, _ := condition.(plan.Binary)
	if opposite, ok := opposites[comparison.Op]; ok {
		c.operands(comparison, busy, failed)
		c.ifReg(opposite, acc, asm.R1, otherwise)
		return
	}
	c.eval(condition, busy, failed)
	c.ifImm(asm.JEq, acc, 0, otherwise)
}

// load leaves the word at an address in acc.
func (c *compiler) load(e plan.Load, busy int, failed label) {
	done := c.label()
	c.eval(e.Addr, busy, failed)
	c.failIf(asm.JLT, acc, plan.NullPage, plan.Null, failed)
	if c.hasWindows() && c.ahead.Covers(e.Addr) {
		missed := c.label()
		c.emit(asm.Mov.Reg(asm.R7, acc))
		c.emit(asm.LoadMem(acc, asm.R1, c.inWindow(int32(e.Size), missed), sizes[e.Size]))
		c.jump(done)
		c.mark(missed)
		c.emit(asm.Mov.Reg(acc, asm.R7))
	}
	c.emit(asm.Mov.Reg(asm.R3, acc))
	c.readWord(int32(e.Size), failed)
	c.emit(asm.LoadMem(acc, scratch, atWord, sizes[e.Size]))
	c.mark(done)
}

// orElse evaluates e for the jumps to otherwise, and joins them with the code before.
func (c *compiler) orElse(otherwise label, e plan.Expr, busy int, failed label) {
	if !c.wanted[otherwise-1] {
		return
	}
	done := c.label()
	c.jump(done)
	c.mark(otherwise)
	c.perhaps(func() { c.eval(e, busy, failed) })
	c.mark(done)
}

// leaf returns the one instruction that puts e in r, if there is one.
func (c *compiler) leaf(e plan.Expr, r asm.Register) (asm.Instruction, bool) {
	switch e := e.(type) {
	case plan.Const:
		if int64(e) == int64(int32(e)) {
			return asm.Mov.Imm(r, int32(e)), true
		}
		return asm.LoadImm(r, int64(e), asm.DWord), true
	case plan.Reg:
		row, _ := c.cpu.Register(arch.Reg(e))
		return get(r, atRegisters+int16(row.Saved)), c.shows(arch.Reg(e))
	case plan.Payload:
		return get(r, atPayload), c.env.Hook == Tracepoint
	case plan.Cursor:
		return get(r, c.cursors+8*int16(e)), true
	case plan.Var:
		return get(r, c.variable(e)), true
	case plan.Now:
		return get(r, c.header+headerTime), true
	}
	return asm.Instruction{}, false
}

// operands leaves X in acc and Y in R1.
func (c *compiler) operands(e plan.Binary, busy int, failed label) {
	c.eval(e.X, busy, failed)
	if ins, ok := c.leaf(e.Y, asm.R1); ok {
		c.emit(ins)
		return
	}
	c.emit(put(temp(busy), acc))
	c.eval(e.Y, busy+1, failed)
	c.emit(asm.Mov.Reg(asm.R1, acc), get(acc, temp(busy)))
}

// apply computes acc op R1.
func (c *compiler) apply(op plan.Op, failed label) {
	if alu, ok := arithmetic[op]; ok {
		c.emit(alu.Reg(acc, asm.R1))
	} else if alu, ok := shifts[op]; ok {
		c.emit(asm.And.Imm(asm.R1, 63), alu.Reg(acc, asm.R1))
	} else if test, ok := comparisons[op]; ok {
		holds := c.label()
		c.emit(asm.Mov.Reg(asm.R2, acc), asm.Mov.Imm(acc, 1))
		c.ifReg(test, asm.R2, asm.R1, holds)
		c.emit(asm.Mov.Imm(acc, 0))
		c.mark(holds)
	} else {
		// The kernel rewrites each division, in time that grows with the whole program, so they share a routine.
		c.failIf(asm.JEq, asm.R1, 0, plan.Undefined, failed)
		c.emit(asm.Mov.Reg(asm.R2, asm.R1), asm.Mov.Reg(asm.R1, acc))
		if c.inRound { // which may have no frame to spare
			c.divide(op)
			return
		}
		c.call(routine{fmt.Sprint("divide", op), func() {
			c.divide(op)
			c.exit()
		}})
	}
}

// divide leaves R1 op R2 in acc. BPF has signed division only from Linux 6.6, so magnitudes are divided.
func (c *compiler) divide(op plan.Op) {
	// negate changes the sign of r if the mask is all ones.
	negate := func(r, mask asm.Register) { c.emit(asm.Xor.Reg(r, mask), asm.Sub.Reg(r, mask)) }
	signed := op == plan.DivS || op == plan.ModS
	c.emit(asm.Mov.Reg(asm.R0, asm.R1))
	if signed {
		c.emit(asm.ArSh.Imm(asm.R1, 63), asm.Mov.Reg(asm.R3, asm.R2), asm.ArSh.Imm(asm.R3, 63))
		negate(asm.R0, asm.R1)
		negate(asm.R2, asm.R3)
	}
	if op == plan.DivU || op == plan.DivS {
		c.emit(asm.Div.Reg(asm.R0, asm.R2))
	} else {
		c.emit(asm.Mod.Reg(asm.R0, asm.R2))
	}
	if op == plan.DivS {
		c.emit(asm.Xor.Reg(asm.R1, asm.R3))
	}
	if signed {
		negate(asm.R0, asm.R1)
	}
}
