package compile

import (
	"github.com/cilium/ebpf/asm"

	"probescript/internal/plan"
)

// pageSize divides the page size of every supported kernel.
const pageSize = 4096

// fill takes captures, given where their cells lie. Their faults follow those.
func (c *compiler) fill(captures []plan.Capture, cells int16) {
	n := int16(len(captures))
	c.zero(cells+8*n, (n+7)&^7)
	for i, capture := range captures {
		c.perhaps(func() { c.capture(capture, cells+8*int16(i), cells+8*n+int16(i)) })
	}
}

// capture fills one cell and its fault, which is OK so far.
func (c *compiler) capture(what plan.Capture, cell, fault int16) {
	failed, done := c.label(), c.label()
	if what.Fresh {
		c.forgetMemo()
	}
	switch what.Kind {
	case plan.Word:
		c.eval(what.From, 0, failed)
		c.emit(put(cell, acc))
		c.jump(done)
		c.mark(failed)
		c.zero(cell, 8)
	case plan.Elements:
		c.walk(what, cell)
	default:
		c.copy(what, cell, failed)
		c.mark(failed)
	}
	c.emit(asm.StoreMem(scratch, fault, why, asm.Byte))
	c.mark(done)
}

// copy takes a capture of bytes into the heap. It ends with why set, to OK if all is well.
//
// The steps for each kind start with the address in R7 and the free heap in R8. They end with the length in acc.
func (c *compiler) copy(what plan.Capture, cell int16, failed label) {
	c.cut()
	c.emit(get(asm.R1, atUsed), put(cell, asm.R1))
	switch what.Kind {
	case plan.Stack:
		what.From = plan.Reg(c.cpu.SP)
	case plan.Callers:
		what.From = c.callersOrigin()
	}
	c.eval(what.From, 0, failed)
	c.emit(put(temp(0), acc))
	if what.Kind == plan.Bytes {
		c.eval(what.Len, 1, failed)
	}
	c.emit(get(asm.R7, temp(0)), get(asm.R1, atUsed))
	c.failIf(asm.JGT, asm.R1, int32(c.recordSize-what.Max), plan.Truncated, failed)
	c.point(asm.R8, c.data())
	c.emit(asm.Add.Reg(asm.R8, asm.R1))
	copied := c.label()
	if c.hasWindows() && c.ahead.CoversBytes(what) {
		c.copyFromWindow(int32(what.Max), copied)
		c.emit(asm.Mov.Imm(acc, int32(what.Max)))
	}
	c.copyBytes(what, failed)
	c.mark(copied)
	c.emit(
		asm.StoreMem(scratch, cell+4, acc, asm.Word),
		get(asm.R1, atUsed),
		asm.Add.Reg(asm.R1, acc),
		put(atUsed, asm.R1),
	)
}

func (c *compiler) copyBytes(what plan.Capture, failed label) {
	switch limit := int32(what.Max); what.Kind {
	case plan.Bytes:
		c.bytes(limit, failed)
	case plan.CString:
		c.cString(limit, failed)
	case plan.Callers:
		c.copyCallers(int32(callersLimit(what)), failed)
	default:
		done := c.label()
		c.unwoundStack(what, done)
		c.stack(limit)
		c.mark(done)
	}
}

// read copies R2 bytes from the address R3 to R1, and leaves 0 in R0 if it could.
//
// A page that is not in memory is fetched as a debugger would, from outside. An ordinary fault would wait for the handler
// of a userfaultfd, which may be this very thread, and would show that handler an access that the program never made.
func (c *compiler) read() {
	if !c.env.MaySleep || c.env.Hook != Uprobe {
		c.readEither(asm.FnProbeReadUser, asm.FnProbeReadKernel)
		return
	}
	const to, size, from = -8, -16, -24 // on the stack, where the verifier keeps their bounds
	done := c.label()
	c.sleeps = true
	c.emit(
		asm.StoreMem(asm.RFP, to, asm.R1, asm.DWord), asm.StoreMem(asm.RFP, size, asm.R2, asm.DWord), asm.StoreMem(asm.RFP, from, asm.R3, asm.DWord),
		asm.FnProbeReadUser.Call(),
	)
	c.ifImm(asm.JEq, asm.R0, 0, done)
	c.emit(
		asm.FnGetCurrentTaskBtf.Call(), asm.Mov.Reg(asm.R4, asm.R0), asm.Mov.Imm(asm.R5, 0),
		asm.LoadMem(asm.R1, asm.RFP, to, asm.DWord), asm.LoadMem(asm.R2, asm.RFP, size, asm.DWord), asm.LoadMem(asm.R3, asm.RFP, from, asm.DWord),
		asm.FnCopyFromUserTask.Call(),
	)
	c.mark(done)
}

// readWord reads size bytes from the address R3 into atWord.
func (c *compiler) readWord(size int32, failed label) {
	c.point(asm.R1, atWord)
	c.emit(asm.Mov.Imm(asm.R2, size))
	c.read()
	c.failIf(asm.JNE, asm.R0, 0, plan.Unreadable, failed)
}

// bytes copies as many bytes as acc says, up to limit.
func (c *compiler) bytes(limit int32, failed label) {
	fits, copied, done := c.label(), c.label(), c.label()
	c.emit(put(temp(1), acc), asm.Mov.Reg(asm.R2, acc))
	c.ifImm(asm.JLE, asm.R2, limit, fits)
	c.emit(asm.Mov.Imm(asm.R2, limit))
	c.mark(fits)
	c.ifImm(asm.JEq, asm.R2, 0, copied)
	c.failIf(asm.JLT, asm.R7, plan.NullPage, plan.Null, failed)
	c.emit(asm.Mov.Reg(asm.R1, asm.R8), asm.Mov.Reg(asm.R3, asm.R7))
	c.read()
	c.failIf(asm.JNE, asm.R0, 0, plan.Unreadable, failed)
	c.mark(copied)
	c.emit(get(acc, temp(1)))
	c.failIf(asm.JLE, acc, limit, plan.OK, done)
	c.emit(asm.Mov.Imm(acc, limit), asm.Mov.Imm(why, int32(plan.Truncated)))
	c.mark(done)
}

// cString copies a string. The helper that stops at a NUL takes no page faults, so each time that it fails one more
// page is touched. No page past the string's end is.
func (c *compiler) cString(limit int32, failed label) {
	try, copied, done := c.label(), c.label(), c.label()
	const left = asm.R9 // pages; why is set on every way out
	next := temp(1)
	c.failIf(asm.JLT, asm.R7, plan.NullPage, plan.Null, failed)
	c.emit(put(next, asm.R7), asm.Mov.Imm(left, pagesOf(limit+1)))
	c.mark(try)
	c.emit(
		asm.Mov.Reg(asm.R1, asm.R8),
		asm.Mov.Imm(asm.R2, limit+1),
		asm.Mov.Reg(asm.R3, asm.R7),
	)
	c.readEither(asm.FnProbeReadUserStr, asm.FnProbeReadKernelStr)
	c.ifImm(asm.JSGE, asm.R0, 0, copied)
	unreadable := c.label()
	c.ifImm(asm.JEq, left, 0, unreadable)
	c.emit(
		asm.Sub.Imm(left, 1),
		get(asm.R3, next),
		asm.Mov.Reg(asm.R1, asm.R3),
		asm.Add.Imm(asm.R1, pageSize),
		asm.And.Imm(asm.R1, -pageSize),
		put(next, asm.R1),
		asm.Mov.Imm(asm.R2, 1),
	)
	c.point(asm.R1, atWord)
	c.read()
	c.ifImm(asm.JEq, asm.R0, 0, try)
	c.mark(unreadable)
	c.fail(plan.Unreadable, failed)

	// The helper counts a NUL, and puts one in the last byte whatever was there. Linux 6.1 gives 0 for an empty string.
	c.mark(copied)
	c.failIf(asm.JEq, acc, 0, plan.OK, done)
	c.emit(asm.Sub.Imm(acc, 1))
	c.failIf(asm.JLT, acc, limit, plan.OK, done)
	c.emit(asm.Mov.Reg(asm.R3, asm.R7), asm.Add.Imm(asm.R3, limit))
	c.readWord(1, failed)
	c.emit(asm.Mov.Imm(acc, limit), asm.LoadMem(asm.R1, scratch, atWord, asm.Byte))
	c.failIf(asm.JEq, asm.R1, 0, plan.OK, done)
	c.emit(asm.Mov.Imm(why, int32(plan.Truncated)))
	c.mark(done)
}

// stack copies limit bytes, or those before the first page that cannot be read. It looks for that from the near end,
// since a read that fails is a page fault, and costs more than all the others.
func (c *compiler) stack(limit int32) {
	try, whole, measured, none, done := c.label(), c.label(), c.label(), c.label(), c.label()
	const left = asm.R9
	length := temp(1)
	c.zero(length, 8)
	c.emit(asm.Mov.Imm(left, pagesOf(limit)))
	c.mark(try)
	c.point(asm.R1, atWord)
	c.emit(asm.Mov.Imm(asm.R2, 1), get(asm.R3, length), asm.Add.Reg(asm.R3, asm.R7))
	c.read()
	c.ifImm(asm.JNE, asm.R0, 0, measured)
	c.emit(
		get(asm.R2, length),
		asm.Add.Reg(asm.R2, asm.R7),
		asm.Or.Imm(asm.R2, pageSize-1),
		asm.Add.Imm(asm.R2, 1),
		asm.Sub.Reg(asm.R2, asm.R7),
		put(length, asm.R2),
		asm.Sub.Imm(left, 1),
	)
	c.ifImm(asm.JGE, asm.R2, limit, whole)
	c.ifImm(asm.JSGT, left, 0, try)
	c.mark(whole)
	c.emit(asm.Mov.Imm(asm.R2, limit), put(length, asm.R2))
	c.mark(measured)
	c.emit(get(asm.R2, length))
	c.ifImm(asm.JGT, asm.R2, limit, none)
	c.emit(asm.Mov.Reg(asm.R1, asm.R8), asm.Mov.Reg(asm.R3, asm.R7))
	c.read()
	c.ifImm(asm.JEq, asm.R0, 0, done)
	c.mark(none)
	c.zero(length, 8)
	c.mark(done)
	c.emit(get(acc, length), asm.Mov.Imm(why, int32(plan.OK)))
}

// pagesOf is the greatest number of pages that size bytes can lie in.
func pagesOf(size int32) int32 { return (size+pageSize-2)/pageSize + 1 }
