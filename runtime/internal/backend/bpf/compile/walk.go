package compile

import (
	"github.com/cilium/ebpf/asm"

	"probescript/internal/plan"
)

// walk takes a capture of the kind plan.Elements into the heap. It ends with why set, to OK if all is well.
func (c *compiler) walk(what plan.Capture, cell int16) {
	f := walkFrame(c.frames, what.Walk)
	c.frames = f.end // a search in From must leave the frame alone
	c.emit(get(asm.R1, atUsed), put(cell, asm.R1), put(f.start+loopResult, asm.R1))
	if what.Walk.Twice && c.env.Loops {
		c.twoPasses(what, f)
	} else {
		c.pass(what, f)
	}
	c.frames = f.start
	c.emit(get(asm.R1, atUsed), get(asm.R2, f.start+loopResult), asm.Sub.Reg(asm.R1, asm.R2), asm.StoreMem(scratch, cell+4, asm.R1, asm.Word))
}

// twoPasses is pass for a walk that is taken twice. The second overwrites the first, so their digests are compared.
func (c *compiler) twoPasses(what plan.Capture, f frame) {
	changed, done := c.label(), c.label()
	c.emit(get(asm.R1, atRounds), put(f.start+loopBudget, asm.R1))
	c.pass(what, f)
	c.emit(put(f.start+loopFault, why))
	c.digest(f.start + loopResult)
	c.emit(put(f.start+loopDigest, acc), get(asm.R1, f.start+loopBudget), put(atRounds, asm.R1))
	c.dropElements(f)
	c.forgetMemo()
	c.pass(what, f)
	c.emit(get(asm.R1, f.start+loopFault))
	c.ifReg(asm.JNE, why, asm.R1, changed)
	c.digest(f.start + loopResult)
	c.emit(get(asm.R1, f.start+loopDigest), get(why, f.start+loopFault))
	c.ifReg(asm.JEq, acc, asm.R1, done)
	c.mark(changed)
	c.dropElements(f)
	c.emit(asm.Mov.Imm(why, int32(plan.Damaged)))
	c.mark(done)
}

// pass goes through a walk's loop once, and ends with why set.
func (c *compiler) pass(what plan.Capture, f frame) {
	failed, kept := c.label(), c.label()
	c.eval(what.From, 0, failed)
	c.zero(f.start+loopElements, 8)
	c.iterate(&what.Walk.Loop, f, what, 0, failed, func(stop label) { c.element(what, f, stop) })
	c.emit(asm.Mov.Reg(asm.R1, why))
	c.failIf(asm.JEq, asm.R1, int32(plan.Ended), plan.OK, kept)
	c.failIf(asm.JEq, asm.R1, int32(plan.Unfinished), plan.Truncated, kept)
	c.emit(asm.Mov.Reg(why, asm.R1))
	c.mark(failed)
	c.dropElements(f)
	c.mark(kept)
}

// dropElements gives back the part of the heap that a walk has taken.
func (c *compiler) dropElements(f frame) {
	c.emit(get(asm.R1, f.start+loopResult), put(atUsed, asm.R1))
}

// element adds one element of a walk to the heap. Its cells are filled in the frame, where their offsets are constants, and
// then copied to the room that was kept for them.
func (c *compiler) element(what plan.Capture, f frame, stop label) {
	w := what.Walk
	fixed, last := int16(w.HeapStart()), int32(c.recordSize-w.HeapStart())
	c.emit(get(asm.R1, f.start+loopElements))
	c.failIf(asm.JGE, asm.R1, int32(w.MaxElements), plan.Unfinished, stop)
	c.emit(asm.Add.Imm(asm.R1, 1), put(f.start+loopElements, asm.R1), get(asm.R1, atUsed))
	c.ifImm(asm.JGT, asm.R1, last, stop)
	c.emit(get(asm.R3, f.start+loopResult), asm.Mov.Reg(asm.R2, asm.R1), asm.Sub.Reg(asm.R2, asm.R3))
	c.ifImm(asm.JGE, asm.R2, int32(what.Max), stop)
	c.emit(put(f.start+loopElement, asm.R1), asm.Add.Imm(asm.R1, int32(fixed)), put(atUsed, asm.R1))
	c.fill(w.Captures, f.cells+8)
	c.emit(get(asm.R1, atUsed), put(f.cells, asm.R1), get(asm.R1, f.start+loopElement))
	c.failIf(asm.JGT, asm.R1, last, plan.Unfinished, stop) // for the verifier
	c.point(asm.R2, c.data())
	c.emit(asm.Add.Reg(asm.R2, asm.R1))
	for at := int16(0); at < fixed; at += 8 {
		c.emit(get(asm.R1, f.cells+at), asm.StoreMem(asm.R2, at, asm.R1, asm.DWord))
	}
}
