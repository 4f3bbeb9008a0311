package compile

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"probescript/internal/plan"
)

// MaxSlots is how many slots can be set at once. Past it, to set one counts as a lost record.
const MaxSlots = 1 << 21

// Slots is the map of slots, by SlotKey. Programs never forget one, so its owner must sweep out those that nothing
// will clear, such as those of a process that exited inside a function.
var Slots = MapSpec{"ps_slots", ebpf.Hash, 16, SlotValueSize, MaxSlots, unix.BPF_F_NO_PREALLOC}

// SlotValueSize is the size of a value in Slots.
const SlotValueSize = 16

// SlotKey is a key in Slots.
type SlotKey struct {
	PID int32
	// SiteAndSlot has the plan.Slot in its low 8 bits.
	SiteAndSlot uint32
	Frame       uint64
}

// A slot's value holds the birth time of its process, so that a later process of that id does not take it for its own.
const atBirth = atFault + 4

// Most slots are set and soon cleared, for which a map is slow. So each has a line that it takes if that is free: a hash of
// 64 bits of its key and its process's birth, and then its value. A line stays taken if nothing clears its slot.
const (
	lineTag    int16 = 8 * iota
	lineValue        // the word
	lineState        // 0 until there is a value, and then its fault plus 1
	lineShared       // not 0 once a slot has found the line taken, and gone to the map

	lineBits, lineSize = 13, 64
)

// SlotLines is how many slots may be set besides those in a map.
const SlotLines = 1 << lineBits

var slotLines = MapSpec{"ps_slot_lines", ebpf.Array, 4, SlotLines * lineSize, 1, 0}

// line holds the slot's line in the routines here.
const line = asm.R9

// findLine completes the key from a register that holds the slot. It sets line, and leaves the slot's tag in R2.
func (c *compiler) findLine(slot asm.Register) {
	const odd = -0x61c8864680b583eb // 2^64 over the golden ratio
	mix := func() {
		c.emit(asm.Mul.Reg(asm.R2, asm.R3), asm.Mov.Reg(asm.R1, asm.R2), asm.RSh.Imm(asm.R1, 32), asm.Xor.Reg(asm.R2, asm.R1))
	}
	shared := c.label()
	c.emit(asm.Mov.Imm(asm.R2, 0))
	c.ifImm(asm.JGE, slot, int32(plan.FirstProcessSlot), shared)
	c.emit(get(asm.R2, atSite))
	c.mark(shared)
	c.emit(
		asm.LSh.Imm(asm.R2, 8),
		asm.Or.Reg(asm.R2, slot),
		asm.StoreMem(scratch, atKey+4, asm.R2, asm.Word),
		asm.LSh.Imm(asm.R2, 32),
		asm.LoadMem(asm.R1, scratch, atKey, asm.Word),
		asm.Or.Reg(asm.R2, asm.R1),
		asm.LoadImm(asm.R3, odd, asm.DWord),
	)
	mix()
	c.emit(asm.LoadMem(asm.R1, scratch, atBirth, asm.Word), asm.Add.Reg(asm.R2, asm.R1))
	mix()
	mix()
	c.emit(
		get(asm.R1, atFrame),
		asm.Add.Reg(asm.R2, asm.R1),
		asm.Mul.Reg(asm.R3, asm.R2),
		asm.RSh.Imm(asm.R3, 64-lineBits),
		asm.Mul.Imm(asm.R3, lineSize),
		asm.LoadMapValue(line, c.lines.FD(), 0),
		asm.Add.Reg(line, asm.R3),
	)
}

// prepareSlots fills in the parts of keys and values that name the process. R8 is its id.
func (c *compiler) prepareSlots() {
	c.emit(
		asm.StoreMem(scratch, atKey, asm.R8, asm.Word),
		asm.FnGetCurrentTaskBtf.Call(),
		asm.LoadMem(asm.R0, asm.R0, int16(c.env.Tasks.GroupLeader), asm.DWord),
		asm.LoadMem(asm.R0, asm.R0, int16(c.env.Tasks.StartTime), asm.DWord),
		asm.StoreMem(scratch, atBirth, asm.R0, asm.Word),
	)
}

// inMap calls a helper with the map and the key.
func (c *compiler) inMap(helper asm.BuiltinFunc) {
	c.emit(asm.LoadMapPtr(asm.R1, c.slots.FD()))
	c.point(asm.R2, atKey)
	c.emit(helper.Call())
}

// saved reads the slot of the frame in acc.
func (c *compiler) saved(slot plan.Slot, failed label) {
	// The kernel rewrites each lookup, as it does each division.
	c.emit(put(atFrame, acc), get(asm.R1, atIndex), asm.Mov.Imm(asm.R2, int32(slot)))
	if slot.OfThread() {
		c.call(c.threadRoutine("saved_in_thread", c.lookUpInThread))
	} else {
		c.call(routine{"saved", c.lookUp})
	}
	c.emit(asm.Mov.Reg(why, asm.R0))
	c.ifImm(asm.JNE, why, int32(plan.OK), failed)
	c.emit(get(acc, atWord))
}

// lookUp takes the index of the scratch buffer and a slot. It returns the slot's fault, and leaves its word in atWord.
func (c *compiler) lookUp() {
	unset, elsewhere := c.label(), c.label()
	c.emit(asm.Mov.Reg(asm.R7, asm.R2))
	c.findScratch(asm.R1, unset)
	c.findLine(asm.R7)
	c.emit(asm.LoadMem(asm.R1, line, lineTag, asm.DWord))
	c.ifReg(asm.JNE, asm.R1, asm.R2, elsewhere)
	c.emit(asm.LoadMem(asm.R0, line, lineState, asm.DWord))
	c.ifImm(asm.JEq, asm.R0, 0, unset)
	c.emit(asm.LoadMem(asm.R1, line, lineValue, asm.DWord), put(atWord, asm.R1), asm.Sub.Imm(asm.R0, 1))
	c.exit()
	c.mark(elsewhere)
	c.emit(asm.LoadMem(asm.R1, line, lineShared, asm.DWord))
	c.ifImm(asm.JEq, asm.R1, 0, unset)
	c.inMap(asm.FnMapLookupElem)
	c.ifImm(asm.JEq, asm.R0, 0, unset)
	c.emit(asm.LoadMem(asm.R1, asm.R0, atBirth-atValue, asm.Word), asm.LoadMem(asm.R2, scratch, atBirth, asm.Word))
	c.ifReg(asm.JNE, asm.R1, asm.R2, unset)
	c.emit(
		asm.LoadMem(asm.R1, asm.R0, 0, asm.DWord),
		put(atWord, asm.R1),
		asm.LoadMem(asm.R0, asm.R0, atFault-atValue, asm.Word),
	)
	c.exit()
	c.mark(unset)
	c.ret(int32(plan.Unset))
}

func (c *compiler) update(u plan.Update) {
	done := c.label()
	c.require(u.When, done)
	c.eval(u.Frame, 0, done)
	switch {
	case u.Slot == plan.SlotCounter:
		c.emit(asm.Mov.Imm(asm.R2, c.row))
		c.lose(asm.R2, rowCounted)
	case u.Slot.OfThread():
		c.updateThread(u)
	default:
		c.updateFrame(u)
	}
	c.mark(done)
}

// updateFrame makes an update of the slot of the frame in acc.
func (c *compiler) updateFrame(u plan.Update) {
	c.emit(put(temp(0), acc))
	change := routine{"clear", c.clear}
	if u.Value != nil {
		change = routine{"store", c.store}
		evaluated := c.label()
		c.eval(u.Value, 1, evaluated)
		c.emit(put(atValue, acc), asm.Mov.Imm(why, int32(plan.OK)))
		c.mark(evaluated)
		c.emit(asm.StoreMem(scratch, atFault, why, asm.Word))
	}
	c.emit(get(asm.R1, atIndex), asm.Mov.Imm(asm.R2, c.row<<8|int32(u.Slot)))
	c.call(change)
}

// change begins a routine that takes the index of the scratch buffer, and the plan's row above 8 bits of slot. The
// frame is in the first temp. It leaves the row in R7, and the rest as findLine does.
func (c *compiler) change(done label) {
	c.emit(asm.Mov.Reg(asm.R7, asm.R2))
	c.findScratch(asm.R1, done)
	c.emit(
		get(asm.R1, temp(0)),
		put(atFrame, asm.R1),
		asm.Mov.Reg(asm.R8, asm.R7),
		asm.And.Imm(asm.R8, 0xff),
		asm.RSh.Imm(asm.R7, 8),
	)
	c.findLine(asm.R8)
}

func (c *compiler) clear() {
	elsewhere, done := c.label(), c.label()
	c.change(done)
	c.emit(asm.LoadMem(asm.R1, line, lineTag, asm.DWord))
	c.ifReg(asm.JNE, asm.R1, asm.R2, elsewhere)
	c.emit(asm.Mov.Imm(asm.R1, 0), asm.StoreMem(line, lineState, asm.R1, asm.DWord), Atomic(asm.Xchg, line, asm.R1, asm.DWord, lineTag))
	c.mark(elsewhere) // the line may have hidden an older value there
	c.emit(asm.LoadMem(asm.R1, line, lineShared, asm.DWord))
	c.ifImm(asm.JEq, asm.R1, 0, done)
	c.inMap(asm.FnMapDeleteElem)
	c.mark(done)
	c.ret(0)
}

// store sets the slot to atValue. If it cannot, that is a lost record, and the value before must not be read instead.
func (c *compiler) store() {
	own, taken, done := c.label(), c.label(), c.label()
	c.change(done)
	c.emit(asm.Mov.Imm(asm.R0, 0), Atomic(asm.CmpXchg, line, asm.R2, asm.DWord, lineTag))
	c.ifImm(asm.JEq, asm.R0, 0, own)
	c.ifReg(asm.JNE, asm.R0, asm.R2, taken)
	c.mark(own)
	c.emit(
		get(asm.R1, atValue),
		asm.StoreMem(line, lineValue, asm.R1, asm.DWord),
		asm.LoadMem(asm.R1, scratch, atFault, asm.Word),
		asm.Add.Imm(asm.R1, 1),
		Atomic(asm.Xchg, line, asm.R1, asm.DWord, lineState),
	)
	c.jump(done)
	c.mark(taken)
	c.emit(asm.StoreImm(line, lineShared, 1, asm.Word), asm.Mov.Imm(asm.R4, int32(ebpf.UpdateAny)))
	c.point(asm.R3, atValue)
	c.inMap(asm.FnMapUpdateElem)
	c.ifImm(asm.JEq, asm.R0, 0, done)
	c.inMap(asm.FnMapDeleteElem)
	c.lose(asm.R7, rowFailed)
	c.mark(done)
	c.ret(0)
}
