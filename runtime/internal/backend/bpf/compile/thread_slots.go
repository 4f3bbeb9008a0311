package compile

import (
	"cmp"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"probescript/internal/plan"
)

// ThreadSlots has the words of a thread's slots, by the address of its task. A word of 0 is unset. A thread takes an entry when
// it first sets a slot, and keeps it. So the owner of the map must attach InheritThreadSlots and DropThreadSlots.
var ThreadSlots = MapSpec{"ps_thread_slots", ebpf.Hash, 8, threadSlotsSize, 1 << 15, 0}

const threadSlotsSize = 8 * plan.SharedSlots

// noThreadSlots is the value of a new entry. Nothing writes it.
var noThreadSlots = MapSpec{"ps_zeros", ebpf.Array, 4, threadSlotsSize, 1, 0}

// stackTask is where a key of ThreadSlots lies.
const stackTask = -24

// withTask calls a helper with the map and the key.
func (c *code) withTask(slots *ebpf.Map, helper asm.BuiltinFunc) {
	c.emit(asm.LoadMapPtr(asm.R1, slots.FD()), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, stackTask), helper.Call())
}

func (c *code) keyOwnTask() {
	c.emit(asm.FnGetCurrentTask.Call(), asm.StoreMem(asm.RFP, stackTask, asm.R0, asm.DWord))
}

// threadRoutine returns a routine that needs the map of ThreadSlots, and that of noThreadSlots.
func (c *compiler) threadRoutine(name string, body func(slots, zeros *ebpf.Map)) routine {
	slots, errSlots := c.env.Map(ThreadSlots)
	zeros, errZeros := c.env.Map(noThreadSlots)
	c.err = cmp.Or(c.err, errSlots, errZeros)
	return routine{name, func() { body(slots, zeros) }}
}

// findThreadWord turns the entry in R0 into the address of the word of the slot in R8.
func (c *compiler) findThreadWord() {
	c.emit(asm.And.Imm(asm.R8, plan.SharedSlots-1), asm.LSh.Imm(asm.R8, 3), asm.Add.Reg(asm.R0, asm.R8))
}

// lookUpInThread is lookUp for a thread's slot.
func (c *compiler) lookUpInThread(slots, _ *ebpf.Map) {
	unset := c.label()
	c.emit(asm.Mov.Reg(asm.R8, asm.R2))
	c.findScratch(asm.R1, unset)
	c.keyOwnTask()
	c.withTask(slots, asm.FnMapLookupElem)
	c.ifImm(asm.JEq, asm.R0, 0, unset)
	c.findThreadWord()
	c.emit(asm.LoadMem(asm.R1, asm.R0, 0, asm.DWord))
	c.ifImm(asm.JEq, asm.R1, 0, unset)
	c.emit(put(atWord, asm.R1))
	c.ret(int32(plan.OK))
	c.mark(unset)
	c.ret(int32(plan.Unset))
}

// updateThread makes an update of a thread's slot whose condition has held.
func (c *compiler) updateThread(u plan.Update) {
	faulted := c.label()
	c.eval(cmp.Or[plan.Expr](u.Value, plan.Const(0)), 0, faulted)
	c.orElse(faulted, plan.Const(0), 0, faulted)
	c.emit(put(atValue, acc), get(asm.R1, atIndex), asm.Mov.Imm(asm.R2, c.row<<8|int32(u.Slot)))
	c.call(c.threadRoutine("store_in_thread", c.storeInThread))
}

// storeInThread takes what change does, and stores atValue. If the map is full, that is a lost record.
func (c *compiler) storeInThread(slots, zeros *ebpf.Map) {
	found, done := c.label(), c.label()
	c.emit(asm.Mov.Reg(asm.R7, asm.R2), asm.RSh.Imm(asm.R7, 8), asm.Mov.Reg(asm.R8, asm.R2))
	c.findScratch(asm.R1, done)
	c.keyOwnTask()
	c.withTask(slots, asm.FnMapLookupElem)
	c.ifImm(asm.JNE, asm.R0, 0, found)
	c.emit(asm.LoadMapValue(asm.R3, zeros.FD(), 0), asm.Mov.Imm(asm.R4, int32(ebpf.UpdateNoExist)))
	c.withTask(slots, asm.FnMapUpdateElem)
	c.withTask(slots, asm.FnMapLookupElem)
	c.ifImm(asm.JNE, asm.R0, 0, found)
	c.lose(asm.R7, rowFailed)
	c.jump(done)
	c.mark(found)
	c.findThreadWord()
	c.emit(get(asm.R1, atValue), asm.StoreMem(asm.R0, 0, asm.R1, asm.DWord))
	c.mark(done)
	c.ret(0)
}

// InheritThreadSlots returns the program for the raw tracepoint sched_process_fork. It gives a new process the slots of the
// thread that has made it, and any other new task none.
func InheritThreadSlots(t Tasks, slots *ebpf.Map) asm.Instructions {
	const child = 8 // in the context
	var c code
	none, done := c.label(), c.label()
	c.emit(asm.LoadMem(asm.R6, asm.R1, child, asm.DWord))
	c.keyOwnTask()
	c.withTask(slots, asm.FnMapLookupElem)
	c.emit(asm.StoreMem(asm.RFP, stackTask, asm.R6, asm.DWord))
	c.ifImm(asm.JEq, asm.R0, 0, none)
	c.emit(asm.Mov.Reg(asm.R7, asm.R0), asm.Mov.Reg(asm.R0, asm.R6))
	c.peek(t.GroupLeader, asm.DWord)
	c.ifReg(asm.JNE, asm.R0, asm.R6, none)
	c.emit(asm.Mov.Reg(asm.R3, asm.R7), asm.Mov.Imm(asm.R4, int32(ebpf.UpdateAny)))
	c.withTask(slots, asm.FnMapUpdateElem)
	c.jump(done)
	c.mark(none)
	c.withTask(slots, asm.FnMapDeleteElem)
	c.mark(done)
	c.ret(0)
	return assemble(c.take())
}

// DropThreadSlots returns the program for the raw tracepoints sched_process_exec and sched_process_exit.
func DropThreadSlots(slots *ebpf.Map) asm.Instructions {
	var c code
	c.keyOwnTask()
	c.withTask(slots, asm.FnMapDeleteElem)
	c.ret(0)
	return assemble(c.take())
}
