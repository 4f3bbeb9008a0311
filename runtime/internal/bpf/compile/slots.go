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

// key completes the key from a register that holds the slot, and leaves the map in R1 and the key in R2.
func (c *compiler) key(slot asm.Register) {
	c.emit(
		get(asm.R1, atSite),
		asm.LSh.Imm(asm.R1, 8),
		asm.Or.Reg(asm.R1, slot),
		asm.StoreMem(scratch, atKey+4, asm.R1, asm.Word),
		asm.LoadMapPtr(asm.R1, c.slots.FD()),
	)
	c.point(asm.R2, atKey)
}

// saved reads the slot of the frame in acc.
func (c *compiler) saved(slot plan.Slot, failed label) {
	// The kernel rewrites each lookup, as it does each division.
	c.emit(put(atFrame, acc), get(asm.R1, atIndex), asm.Mov.Imm(asm.R2, int32(slot)))
	c.call(routine{"saved", c.lookUp})
	c.emit(asm.Mov.Reg(why, asm.R0))
	c.ifImm(asm.JNE, why, int32(plan.OK), failed)
	c.emit(get(acc, atWord))
}

// lookUp takes the index of the scratch buffer and a slot. It returns the slot's fault, and leaves its word in atWord.
func (c *compiler) lookUp() {
	unset := c.label()
	c.emit(asm.Mov.Reg(asm.R7, asm.R2))
	c.findScratch(asm.R1, unset)
	c.key(asm.R7)
	c.emit(asm.FnMapLookupElem.Call())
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
	c.mark(done)
}

// change begins a routine that takes the index of the scratch buffer, and the plan's row above 8 bits of slot. The
// frame is in the first temp. It leaves the row in R7, and the rest as key does.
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
	c.key(asm.R8)
}

func (c *compiler) clear() {
	done := c.label()
	c.change(done)
	c.emit(asm.FnMapDeleteElem.Call())
	c.mark(done)
	c.ret(0)
}

// store sets the slot to atValue. If it cannot, that is a lost record, and the value before must not be read instead.
func (c *compiler) store() {
	done := c.label()
	c.change(done)
	c.point(asm.R3, atValue)
	c.emit(asm.Mov.Imm(asm.R4, int32(ebpf.UpdateAny)), asm.FnMapUpdateElem.Call())
	c.ifImm(asm.JEq, asm.R0, 0, done)
	c.key(asm.R8)
	c.emit(asm.FnMapDeleteElem.Call())
	c.lose(asm.R7)
	c.mark(done)
	c.ret(0)
}
