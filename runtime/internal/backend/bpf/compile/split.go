package compile

import (
	"fmt"

	"github.com/cilium/ebpf/asm"
)

// partSize is the length after which code is cut. It keeps the branches of a function, loops unrolled, under the 8192
// that the verifier will hold (BPF_COMPLEXITY_LIMIT_JMP_SEQ), and a million instructions in its 256 functions.
const partSize = 4000

// callParts runs the parts of a long body, as routines whose names have a prefix.
//
// A part takes the index of the scratch buffer and a label, and returns a label: where the code goes on, or 0 for the
// start of the next part. It passes on a label that is not its own.
func (c *compiler) callParts(prefix string, parts [][]item) {
	c.emit(asm.Mov.Imm(asm.R0, 0))
	leaving := map[label]bool{}
	for i, part := range parts {
		c.emit(asm.Mov.Reg(asm.R2, asm.R0), get(asm.R1, atIndex))
		c.call(routine{fmt.Sprint(prefix, i), func() { c.part(part, leaving) }})
	}
}

func split(body []item) [][]item {
	var parts [][]item
	start, size := 0, 0
	for i, it := range body {
		if size += it.slots(); it.kind == cut && size >= partSize {
			parts = append(parts, body[start:i])
			start, size = i, 0
		}
	}
	return append(parts, body[start:])
}

// part emits one part as a function. Leaving has the labels that earlier parts return, and gets those of this one.
func (c *compiler) part(items []item, leaving map[label]bool) {
	start, leave, pass := c.label(), c.label(), c.label()
	c.emit(asm.Mov.Reg(asm.R7, asm.R2))
	c.findScratch(asm.R1, pass)
	c.emit(get(acc, atAcc), get(why, atWhy))
	own := map[label]bool{}
	for _, it := range items {
		if it.kind != mark {
			continue
		}
		if own[it.label] = true; leaving[it.label] {
			c.ifImm(asm.JEq, asm.R7, int32(it.label), it.label)
		}
	}
	c.ifImm(asm.JEq, asm.R7, 0, start)
	c.mark(pass)
	c.emit(asm.Mov.Reg(asm.R0, asm.R7))
	c.exit()

	c.mark(start)
	c.items = append(c.items, items...)
	c.emit(asm.Mov.Imm(asm.R1, 0))
	c.jump(leave)
	for _, it := range items {
		if it.label != 0 && !own[it.label] {
			own[it.label], leaving[it.label] = true, true
			c.mark(it.label)
			c.emit(asm.Mov.Imm(asm.R1, int32(it.label)))
			c.jump(leave)
		}
	}
	c.mark(leave)
	c.emit(put(atAcc, acc), put(atWhy, why), asm.Mov.Reg(asm.R0, asm.R1))
	c.exit()
}
