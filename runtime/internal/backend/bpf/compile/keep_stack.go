package compile

import (
	"cmp"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"probescript/internal/plan"
)

// A plan.KeepStack sends its record the first time that a point meets a plan.StackKey, and at each hit whose stack has none.
// The record is in the ring before any map has its number.

// KeepsStack is set in the Point of such a record's Header, whose CPU is the number.
const KeepsStack = 1 << 30

// maxUntaken bounds StoreControl.Untaken.
const maxUntaken = 32 << 20

// stackNumbers has the number for a hash of a point and a plan.StackKey. A stack that finds no room gets a new one at each hit.
var stackNumbers = MapSpec{"ps_stacks", ebpf.Hash, 8, 8, 1 << 18, unix.BPF_F_NO_PREALLOC}

const (
	storeStacks  = controlStore + uint32(unsafe.Offsetof(StoreControl{}.Stacks))
	storeUntaken = controlStore + uint32(unsafe.Offsetof(StoreControl{}.Untaken))
)

// unnumbered is in the first variable of a plan.TakeStack whose record waits in the scratch buffer. The second has its key in
// stackNumbers, or 0.
const unnumbered = -1

// inStackNumbers calls a helper with that map and the key of a plan.TakeStack.
func (c steps) inStackNumbers(taken plan.Var, helper asm.BuiltinFunc) {
	numbers, err := c.env.Map(stackNumbers)
	c.err = cmp.Or(c.err, err)
	c.emit(asm.LoadMapPtr(asm.R1, numbers.FD()))
	c.point(asm.R2, c.variable(taken+1))
	c.emit(helper.Call())
}

// takeStack finds the stack's number, or else makes its record.
func (c steps) takeStack(t *plan.TakeStack) {
	number, key := c.variable(t.Into), c.variable(t.Into+1)
	unknown, done := c.label(), c.label()
	c.zero(key, 8)
	c.eval(t.Key, 0, unknown)
	c.emit(asm.LoadMem(asm.R1, scratch, c.header+headerPoint, asm.Word))
	c.mix()
	c.emit(put(key, acc))
	c.inStackNumbers(t.Into, asm.FnMapLookupElem)
	c.ifImm(asm.JEq, asm.R0, 0, unknown)
	c.emit(asm.LoadMem(asm.R1, asm.R0, 0, asm.DWord))
	c.jump(done)
	c.mark(unknown)
	c.takeAll(t.Captures)
	c.emit(asm.Mov.Imm(asm.R1, unnumbered))
	c.mark(done)
	c.emit(put(number, asm.R1))
}

// keepStack numbers a stack that has no number yet, and sends its record, or goes to send.
func (c steps) keepStack(k *plan.KeepStack, send label) {
	number, key := c.variable(k.Taken), c.variable(k.Taken+1)
	lost, done := c.label(), c.label()
	flipKind := func() {
		c.emit(asm.LoadMem(asm.R1, scratch, c.header+headerPoint, asm.Word), asm.Xor.Imm(asm.R1, KeepsStack))
		c.emit(asm.StoreMem(scratch, c.header+headerPoint, asm.R1, asm.Word))
	}
	c.emit(get(asm.R1, number))
	c.ifImm(asm.JNE, asm.R1, unnumbered, done)
	c.emit(asm.Mov.Imm(asm.R1, 1))
	c.addToStore(storeStacks)
	c.ifImm(asm.JGE, asm.R1, plan.MaxStacks, send)
	c.emit(put(number, asm.R1), asm.StoreMem(scratch, c.header+headerCPU, asm.R1, asm.Word), get(asm.R1, atUsed))
	c.addToStore(storeUntaken)
	c.ifImm(asm.JGT, asm.R1, maxUntaken, send)
	flipKind()
	c.output(c.recordSize, lost)
	flipKind()
	c.emit(get(asm.R1, key))
	c.ifImm(asm.JEq, asm.R1, 0, done)
	c.point(asm.R3, number)
	c.emit(asm.Mov.Imm(asm.R4, int32(ebpf.UpdateNoExist)))
	c.inStackNumbers(k.Taken, asm.FnMapUpdateElem)
	c.jump(done)
	c.mark(lost)
	flipKind()
	c.jump(send)
	c.mark(done)
}
