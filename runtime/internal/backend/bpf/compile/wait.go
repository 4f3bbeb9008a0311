package compile

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf/asm"
)

// A program with Env.Waits makes its thread wait where a record would otherwise be lost. BPF cannot sleep at will, so it spins.
// That is invisible to the thread, where a stop by a signal, ptrace or the freezer would interrupt its neighbours' system
// calls.

// Flow is what the ring's reader and its writers tell each other.
type Flow struct {
	// Asleep is set by the reader. A program that finds the ring an eighth full clears it, and wakes the reader.
	Asleep atomic.Uint32
	// Crowded is 0, or a time at which the reader was behind. A program with Env.Waits sets it on finding the ring half full.
	Crowded atomic.Uint64
}

const (
	flowAsleep  = int16(unsafe.Offsetof(Flow{}.Asleep))
	flowCrowded = int16(unsafe.Offsetof(Flow{}.Crowded))

	// maxWait bounds the wait of one hit, which then takes of the ring's other half. A kernel that does not preempt itself
	// gives the reader this CPU only after the hit.
	maxWait = 2 * time.Millisecond
	// maxStall is how long a reader may show no sign of life, and still be waited for.
	maxStall = 2 * time.Second
	// maxRounds is the most that bpf_loop allows: some tens of milliseconds of a CPU.
	maxRounds = 1 << 23
)

// stackLoop is the word that the body of a loop is given.
const stackLoop = -8

// loop calls a routine with a count and the address of stackLoop, until it returns 1 or for maxRounds. It keeps R6 to R9.
func (c *compiler) loop(body routine) {
	c.emit(
		asm.Mov.Imm(asm.R1, maxRounds),
		address(asm.R2, body.name),
		asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, stackLoop),
		asm.Mov.Imm(asm.R4, 0),
		asm.FnLoop.Call(),
	)
	c.callbacks = append(c.callbacks, body)
}

func (c *compiler) loadCrowded(r asm.Register) {
	c.emit(asm.LoadMapValue(r, c.env.Flow.FD(), 0), asm.LoadMem(r, r, flowCrowded, asm.DWord))
}

// awaitReader waits for a while if the reader is behind. It keeps R8 and R9.
func (c *compiler) awaitReader() {
	done := c.label()
	c.loadCrowded(asm.R7)
	c.ifImm(asm.JEq, asm.R7, 0, done)
	c.emit(asm.FnKtimeGetNs.Call(), asm.Add.Imm(asm.R7, int32(maxStall)))
	c.ifReg(asm.JGT, asm.R0, asm.R7, done)
	c.emit(asm.Add.Imm(asm.R0, int32(maxWait)), asm.StoreMem(asm.RFP, stackLoop, asm.R0, asm.DWord))
	c.loop(routine{"await_reader", func() {
		over := c.label()
		c.emit(asm.LoadMem(asm.R6, asm.R2, 0, asm.DWord), asm.FnKtimeGetNs.Call())
		c.ifReg(asm.JGT, asm.R0, asm.R6, over)
		c.loadCrowded(asm.R1)
		c.ifImm(asm.JEq, asm.R1, 0, over)
		c.ret(0)
		c.mark(over)
		c.ret(1)
	}})
	c.mark(done)
}

// noteLevel sets Crowded if the ring's level, in R0, is past its half. It keeps R0.
func (c *compiler) noteLevel() {
	done := c.label()
	c.ifImm(asm.JLT, asm.R0, int32(c.env.Ring.MaxEntries()/2), done)
	c.loadCrowded(asm.R1)
	c.ifImm(asm.JNE, asm.R1, 0, done)
	c.emit(get(asm.R2, c.header+headerTime), asm.LoadMapValue(asm.R1, c.env.Flow.FD(), 0), asm.StoreMem(asm.R1, flowCrowded, asm.R2, asm.DWord))
	c.mark(done)
}

// awaitScratch goes round the pool until it has taken a buffer, as claim does, or else goes to starved. Threads that were
// preempted hold the others, so this one can be preempted too.
func (c *compiler) awaitScratch(starved label) {
	c.emit(asm.Mov.Imm(asm.R1, -1), asm.StoreMem(asm.RFP, stackLoop, asm.R1, asm.DWord))
	c.loop(routine{"await_scratch", func() {
		busy := c.label()
		c.emit(asm.Mov.Reg(asm.R7, asm.R1), asm.And.Imm(asm.R7, int32(c.pool.MaxEntries()-1)), asm.Mov.Reg(asm.R8, asm.R2))
		c.findScratch(asm.R7, busy)
		c.takeScratch()
		c.ifImm(asm.JNE, asm.R1, 0, busy)
		c.emit(asm.StoreMem(asm.R8, 0, asm.R7, asm.DWord))
		c.ret(1)
		c.mark(busy)
		c.ret(0)
	}})
	c.emit(asm.LoadMem(asm.R0, asm.RFP, stackLoop, asm.DWord))
	c.findScratch(asm.R0, starved)
}
