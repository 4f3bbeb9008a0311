package compile

import (
	"slices"
	"unsafe"

	"github.com/cilium/ebpf/asm"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// A stack is unwound with the rules that unwind_table.go finds and unwind_recent.go keeps, into a chain as plan.MaxChain
// describes it. At the least doubt the code gives up, and the stack is copied.

const (
	// stackWindow is how much of the stack is read at a time.
	stackWindow = 1024
	// framesPerCall is how many frames one call of the loop's callback unwinds.
	framesPerCall = 8
)

// The words that unwinding has in the scratch buffer, from compiler.unwinding on.
const (
	unwindSP      int16 = 8 * iota
	unwindFP            // 0 if it is not known
	unwindPC            // at first the link register
	unwindRule          // the plan.FrameRule of the frame in hand
	unwindBase          // the stack pointer at the hit
	unwindReach         // how far above that the last word of a copy would lie
	unwindNext          // the offset in the scratch buffer of the chain's next word
	unwindEnd           // and that after its last possible one
	unwindFailed        // 0 once the chain is whole
	unwindStart         // the address of the window
	unwindHeld          // at how many of the window's bytes a whole word starts
	unwindSpace         // a hash of the process, and of how often its mappings have changed
	unwindAddress       // a hash of that and unwindPC
	unwindFile          // the fingerprint of the file at unwindPC
	unwindOffset        // the position in it of the byte before unwindPC
	unwindPlace         // a hash of those two
	unwindHash          // a hash of the chain so far, and of its places
	unwindLow           // the row that a search has come to
	unwindLeft          // and how many are left from that on
	unwindKey           // a key for a map
	unwindAsk           // a Header and a TableRequest
	unwindMapped  = unwindAsk + int16(HeaderSize) + int16(unsafe.Sizeof(TableRequest{}))
	unwindWindow  = unwindMapped + keptMappings*mappingSize
	unwindingSize = unwindWindow + stackWindow
)

const (
	ruleCFA    = unwindRule + int16(unsafe.Offsetof(plan.FrameRule{}.CFA))
	ruleReturn = unwindRule + int16(unsafe.Offsetof(plan.FrameRule{}.Return))
	ruleFP     = unwindRule + int16(unsafe.Offsetof(plan.FrameRule{}.FP))
	ruleFlags  = unwindRule + int16(unsafe.Offsetof(plan.FrameRule{}.Flags))
)

// Unwinds reports whether a plan has a stack that a program with Env.Unwinding would unwind.
func Unwinds(p *plan.Plan) bool { return slices.ContainsFunc(p.Captures, isUnwindable) }

func isUnwindable(what plan.Capture) bool {
	return what.Kind == plan.Stack && what.Innermost != plan.FrameRule{} && what.Max >= 8*plan.MaxChain && what.Max <= plan.MaxReach
}

// unwindingNeeds returns the room in the scratch buffer, and the registers besides the stack pointer, that unwinding takes.
func (c *compiler) unwindingNeeds() (size int16, registers []arch.Reg) {
	if c.env.Unwinding == nil {
		return 0, nil
	}
	if link, has := c.cpu.Named("lr"); has {
		registers = append(registers, link.Reg)
	}
	return unwindingSize, append(registers, c.cpu.FP)
}

func (c *compiler) getUnwinding(r asm.Register, at int16) asm.Instruction {
	return get(r, c.unwinding+at)
}
func (c *compiler) putUnwinding(at int16, r asm.Register) asm.Instruction {
	return put(c.unwinding+at, r)
}

// unwoundStack is a step of copy. It goes to done if it could make a chain, and otherwise keeps R7 and R8.
func (c *compiler) unwoundStack(what plan.Capture, done label) {
	if c.env.Unwinding == nil || !isUnwindable(what) {
		return
	}
	failed := c.label()
	c.emit(get(asm.R1, atUsed), asm.Add.Imm(asm.R1, int32(c.data())))
	c.unwind(what.Innermost, what.Max, failed)
	c.emit(c.getUnwinding(acc, unwindNext), get(asm.R1, atUsed), asm.Sub.Reg(acc, asm.R1), asm.Sub.Imm(acc, int32(c.data())))
	c.fail(plan.Unwound, done)
	c.mark(failed)
}

// unwind writes a chain at the offset R1 of the scratch buffer, or goes to failed. It reaches as far as a copy of size bytes.
func (c *compiler) unwind(innermost plan.FrameRule, size int, failed label) {
	c.emit(c.putUnwinding(unwindNext, asm.R1), asm.Add.Imm(asm.R1, 8*plan.MaxChain), c.putUnwinding(unwindEnd, asm.R1))
	c.emit(asm.LoadImm(asm.R1, int64(innermost.Word()), asm.DWord), c.putUnwinding(unwindRule, asm.R1))
	c.emit(asm.Mov.Imm(asm.R1, int32(size-8)), c.putUnwinding(unwindReach, asm.R1))
	c.callWithScratch(routine{"unwind", c.unwindAll})
	c.ifImm(asm.JNE, asm.R0, 0, failed)
}

// unwindAll is a routine that takes the index of the scratch buffer, and returns 0 if the chain is whole.
func (c *compiler) unwindAll() {
	lost := c.label()
	c.findScratch(asm.R1, lost)
	take := func(r arch.Reg, to int16) {
		row, _ := c.cpu.Register(r)
		c.emit(get(asm.R1, atRegisters+int16(row.Saved)), c.putUnwinding(to, asm.R1))
	}
	take(c.cpu.SP, unwindSP)
	take(c.cpu.SP, unwindBase)
	take(c.cpu.FP, unwindFP)
	if link, has := c.cpu.Named("lr"); has {
		take(link.Reg, unwindPC)
	}
	c.zero(c.unwinding+unwindHeld, 8)
	c.forgetMappings()
	c.identifySpace(lost)
	c.emit(asm.Mov.Imm(asm.R1, plan.MaxChain/framesPerCall+1), c.putUnwinding(unwindFailed, asm.R1))
	c.callLoop("unwind_loop")
	c.emit(c.getUnwinding(asm.R0, unwindFailed))
	c.exit()
	c.mark(lost)
	c.ret(1)

	c.callbacks = append(c.callbacks, routine{"unwind_loop", func() {
		stop := c.label()
		c.emit(asm.LoadMem(asm.R1, asm.R2, 0, asm.DWord), asm.Mov.Imm(asm.R2, 0))
		c.call(routine{"unwind_frames", c.unwindFrames})
		c.ifImm(asm.JNE, asm.R0, 0, stop)
		c.ret(0)
		c.mark(stop)
		c.ret(1)
	}})
}

// unwindFrames is a routine that takes the index of the scratch buffer, unwinds a few frames, and returns 0 if there are more.
func (c *compiler) unwindFrames() {
	const left = asm.R9
	next, whole, failed := c.label(), c.label(), c.label()
	c.findScratch(asm.R1, failed)
	c.emit(asm.Mov.Imm(left, framesPerCall))
	c.mark(next)
	c.emit(c.getUnwinding(asm.R1, unwindNext), c.getUnwinding(asm.R2, unwindEnd))
	c.ifReg(asm.JGE, asm.R1, asm.R2, whole)
	c.leaveFrame(whole, failed)
	c.recallRule(failed)
	c.appendCaller(failed)
	c.ifRule(plan.FrameEnds, whole)
	c.unlessRule(plan.FrameSteps, failed)
	c.emit(asm.Sub.Imm(left, 1))
	c.ifImm(asm.JNE, left, 0, next)
	c.ret(0)
	c.mark(whole)
	c.zero(c.unwinding+unwindFailed, 8)
	c.mark(failed)
	c.ret(1)
}

// ifRule and unlessRule test the rule in hand. They overwrite R1.
func (c *compiler) ifRule(flag plan.FrameFlags, to label) {
	c.emit(asm.LoadMem(asm.R1, scratch, c.unwinding+ruleFlags, asm.Half))
	c.ifImm(asm.JSet, asm.R1, int32(flag), to)
}

func (c *compiler) unlessRule(flag plan.FrameFlags, to label) {
	c.emit(asm.LoadMem(asm.R1, scratch, c.unwinding+ruleFlags, asm.Half), asm.And.Imm(asm.R1, int32(flag)))
	c.ifImm(asm.JEq, asm.R1, 0, to)
}

// leaveFrame gives unwindSP, unwindFP and unwindPC the values of the caller. It goes to beyond if a copy would not have the last.
func (c *compiler) leaveFrame(beyond, failed label) {
	const cfa = asm.R8
	based, grown, lose, keep, done := c.label(), c.label(), c.label(), c.label(), c.label()
	c.emit(c.getUnwinding(cfa, unwindSP))
	c.unlessRule(plan.FrameFromFP, based)
	c.emit(c.getUnwinding(cfa, unwindFP))
	c.ifImm(asm.JEq, cfa, 0, failed)
	c.mark(based)
	c.emit(asm.LoadMem(asm.R1, scratch, c.unwinding+ruleCFA, asm.Half), asm.Add.Reg(cfa, asm.R1))
	c.emit(c.getUnwinding(asm.R1, unwindSP), c.putUnwinding(unwindSP, cfa))
	c.ifReg(asm.JGT, cfa, asm.R1, grown)
	c.ifReg(asm.JLT, cfa, asm.R1, failed)
	c.unlessRule(plan.FrameInLink, failed)
	c.mark(grown)

	c.ifRule(plan.FrameLosesFP, lose)
	c.unlessRule(plan.FrameSavesFP, keep)
	c.loadSlot(ruleFP, lose, failed)
	c.emit(c.putUnwinding(unwindFP, asm.R0))
	c.jump(keep)
	c.mark(lose)
	c.zero(c.unwinding+unwindFP, 8)
	c.mark(keep)

	c.ifRule(plan.FrameInLink, done)
	c.loadSlot(ruleReturn, beyond, failed)
	c.emit(c.putUnwinding(unwindPC, asm.R0))
	c.mark(done)
	if c.cpu == arch.ARM64 {
		plain := c.label()
		c.unlessRule(plan.FrameSigned, plain)
		c.emit(asm.StoreImm(scratch, c.unwinding+unwindPC+plan.ChainAddressBits/8, 0, asm.Half))
		c.mark(plain)
	}
}

// loadSlot leaves in R0 the word whose distance from the CFA, in R8, is a field of the rule. It overwrites R7. It reads no
// further than the word's page, and fails where that is not in memory.
func (c *compiler) loadSlot(field int16, beyond, failed label) {
	const slot = asm.R7
	clipped, held := c.label(), c.label()
	c.emit(asm.LoadMem(slot, scratch, c.unwinding+field, asm.Half), asm.LSh.Imm(slot, 48), asm.ArSh.Imm(slot, 48), asm.Add.Reg(slot, asm.R8))
	c.emit(c.getUnwinding(asm.R2, unwindBase))
	c.ifReg(asm.JLT, slot, asm.R2, failed)
	c.emit(asm.Mov.Reg(asm.R1, slot), asm.Sub.Reg(asm.R1, asm.R2), c.getUnwinding(asm.R2, unwindReach))
	c.ifReg(asm.JGT, asm.R1, asm.R2, beyond)
	c.emit(asm.Mov.Reg(asm.R1, slot), c.getUnwinding(asm.R2, unwindStart), asm.Sub.Reg(asm.R1, asm.R2), c.getUnwinding(asm.R2, unwindHeld))
	c.ifReg(asm.JLT, asm.R1, asm.R2, held)

	c.emit(c.putUnwinding(unwindStart, slot), asm.Mov.Reg(asm.R1, slot), asm.And.Imm(asm.R1, pageSize-1), asm.Mov.Imm(asm.R2, pageSize), asm.Sub.Reg(asm.R2, asm.R1))
	c.ifImm(asm.JLE, asm.R2, stackWindow, clipped)
	c.emit(asm.Mov.Imm(asm.R2, stackWindow))
	c.mark(clipped)
	c.ifImm(asm.JLT, asm.R2, 8, failed)
	c.emit(asm.Mov.Reg(asm.R1, asm.R2), asm.Sub.Imm(asm.R1, 7), c.putUnwinding(unwindHeld, asm.R1))
	c.point(asm.R1, c.unwinding+unwindWindow)
	c.emit(asm.Mov.Reg(asm.R3, slot), asm.FnProbeReadUser.Call())
	c.ifImm(asm.JNE, asm.R0, 0, failed)
	c.emit(asm.Mov.Imm(asm.R1, 0))

	c.mark(held)
	c.ifImm(asm.JGT, asm.R1, stackWindow-8, failed)
	c.emit(asm.Add.Reg(asm.R1, scratch), asm.LoadMem(asm.R0, asm.R1, c.unwinding+unwindWindow, asm.DWord))
}

// appendCaller adds unwindPC and its rule to the chain.
func (c *compiler) appendCaller(failed label) {
	c.emit(c.getUnwinding(asm.R0, unwindPC), asm.Mov.Reg(asm.R1, asm.R0), asm.RSh.Imm(asm.R1, plan.ChainAddressBits))
	c.ifImm(asm.JNE, asm.R1, 0, failed)
	c.emit(c.getUnwinding(asm.R1, unwindRule), loadScatter(asm.R2), asm.Mul.Reg(asm.R1, asm.R2))
	c.emit(asm.RSh.Imm(asm.R1, plan.ChainAddressBits), asm.LSh.Imm(asm.R1, plan.ChainAddressBits), asm.Or.Reg(asm.R0, asm.R1))
	c.emit(c.getUnwinding(asm.R1, unwindNext))
	c.ifImm(asm.JGT, asm.R1, int32(c.pool.ValueSize()-8), failed)
	c.emit(asm.Mov.Reg(asm.R2, scratch), asm.Add.Reg(asm.R2, asm.R1), asm.StoreMem(asm.R2, 0, asm.R0, asm.DWord))
	c.emit(asm.Add.Imm(asm.R1, 8), c.putUnwinding(unwindNext, asm.R1))
	// Chains with one hash are named from one's addresses and another's time, so both the address and the file must count.
	c.emit(c.getUnwinding(asm.R1, unwindPlace), asm.Add.Reg(asm.R1, asm.R0), c.getUnwinding(asm.R0, unwindHash))
	c.mix()
	c.emit(c.putUnwinding(unwindHash, asm.R0))
}

func loadScatter(r asm.Register) asm.Instruction {
	return asm.LoadImm(r, plan.Scatter-1<<64, asm.DWord)
}

// mix enters R1 in the hash in R0. It overwrites R1. For any one R0, different words give different hashes.
func (c *code) mix() {
	c.emit(asm.Xor.Reg(asm.R0, asm.R1), loadScatter(asm.R1), asm.Mul.Reg(asm.R0, asm.R1))
	c.emit(asm.Mov.Reg(asm.R1, asm.R0), asm.RSh.Imm(asm.R1, 32), asm.Xor.Reg(asm.R0, asm.R1))
}
