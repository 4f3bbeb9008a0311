package compile

import (
	"fmt"

	"github.com/cilium/ebpf/asm"
)

// One program may serve many instructions whose code differs, since each link or event that a program needs takes tens of
// milliseconds to remove. It finds the row of the instruction that was hit, and runs the variant that the row names.

// Uprobes has the offsets that lead from a task to the uprobe of tracefs that it has just hit. The kernel leaves that
// trail for its own fetch arguments (uprobe_dispatcher in kernel/trace/trace_uprobe.c).
type Uprobes struct {
	// Task is that of task_struct.utask, Dispatch of uprobe_task.vaddr, Probe of uprobe_dispatch_data.tu, and Offset of
	// trace_uprobe.offset.
	Task, Dispatch, Probe, Offset int32
}

// stackRow is where the main function keeps the index of the instruction's first row.
const stackRow = -32

// findInstruction sets stackRow, or goes to unknown. R9 is the context. It keeps that and R8.
func (c *compiler) findInstruction(unknown label) {
	switch u := c.env.Uprobes; {
	case c.env.Alone:
		c.emit(asm.Mov.Imm(asm.R0, int32(c.env.FirstRow)))
	case c.env.ByOffset == nil:
		c.emit(asm.Mov.Reg(asm.R1, asm.R9), asm.FnGetAttachCookie.Call())
	default:
		c.emit(
			asm.FnGetCurrentTaskBtf.Call(),
			asm.LoadMem(asm.R0, asm.R0, int16(u.Task), asm.DWord),
			asm.LoadMem(asm.R0, asm.R0, int16(u.Dispatch), asm.DWord),
		)
		c.peek(u.Probe, asm.DWord)
		c.peek(u.Offset, asm.DWord)
		c.emit(asm.LoadMapPtr(asm.R1, c.env.ByOffset.FD()), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, stackPeeked), asm.FnMapLookupElem.Call())
		c.ifImm(asm.JEq, asm.R0, 0, unknown)
		c.emit(asm.LoadMem(asm.R0, asm.R0, 0, asm.Word))
	}
	c.emit(asm.StoreMem(asm.RFP, stackRow, asm.R0, asm.DWord))
}

// chunk is the code of some variants in a row, each of which tests whether it is the one to run.
type chunk struct {
	body []item
	// end is the number of the variant after its last.
	end int32
}

// variants compiles the variants, in chunks of about one part.
func (c *compiler) variants(all []Variant, memos []memo) (chunks []chunk) {
	size := partSize
	for n, v := range all {
		other := c.label()
		if c.cut(); len(all) > 1 {
			c.emit(get(asm.R1, atVariant))
			c.ifImm(asm.JNE, asm.R1, int32(n), other)
		}
		for i, p := range v.Plans {
			c.row, c.cells, c.memo, memos = int32(i), v.Cells, memos[0], memos[1:]
			c.plan(p)
		}
		c.mark(other)
		body := c.take()
		if size += len(body); size > partSize {
			chunks, size = append(chunks, chunk{}), len(body)
		}
		last := &chunks[len(chunks)-1]
		last.body, last.end = append(last.body, body...), int32(n+1)
	}
	return chunks
}

// dispatch runs the variant of the instruction that was hit.
func (c *compiler) dispatch(chunks []chunk) {
	if chunks[len(chunks)-1].end > 1 {
		c.emit(get(asm.R2, atCookie))
		c.rowAt(asm.R1, asm.R2)
		c.emit(asm.LoadMem(asm.R7, asm.R1, rowVariant, asm.Word), put(atVariant, asm.R7))
	}
	if parts := split(chunks[0].body); len(chunks) == 1 && len(parts) == 1 {
		c.items = append(c.items, parts[0]...)
		return
	}
	done := c.label()
	for i, ch := range chunks {
		later := c.label()
		if i < len(chunks)-1 {
			c.ifImm(asm.JGE, asm.R7, ch.end, later)
		}
		c.callParts(fmt.Sprintf("part%d_", i), split(ch.body))
		c.jump(done)
		c.mark(later)
	}
	c.mark(done)
}
