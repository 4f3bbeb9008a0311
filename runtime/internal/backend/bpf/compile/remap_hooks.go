package compile

import (
	"math"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"probescript/internal/arch"
)

// RemapHooks returns the programs that report each Act, by their raw tracepoints. Unlike sys_enter, those cost the machine's
// other system calls nothing.
func RemapHooks(env RemapEnv) map[string]asm.Instructions {
	return map[string]asm.Instructions{
		// This fires as a call begins to change the mappings, when no other can.
		"mmap_lock_acquire_returned": inSyscall(env, (*compiler).watchMappings),
		// By then a new mapping has its breakpoints, which may be the first of its process.
		"mmap_lock_released": inSyscall(env, (*compiler).watchReaders),
		// A recent kernel takes no mmap_lock for madvise.
		"rss_stat":       inSyscall(env, (*compiler).watchAdvice),
		"signal_deliver": watchFaults(env),
	}
}

// syscallABI is how the calls that change mappings look in the pt_regs of one kind of program.
type syscallABI struct {
	number, pc int32 // their offsets
	args       [6]int32
	// offsetUnit is that of the last argument of mmap.
	offsetUnit                                                   int32
	mmap, mremap, munmap, madvise, shmat, mprotect, pkeyMprotect int32
	write, pwrite                                                int32
	// writev has the three calls that write from an iovec.
	writev [3]int32
}

// sysProcessMadvise has one number on all CPUs.
const sysProcessMadvise = 440

var (
	amd64Syscalls = syscallABI{120, 128, [6]int32{112, 104, 96, 56, 72, 64}, 1, 9, 25, 11, 28, 30, 10, 329, 1, 18, [3]int32{20, 296, 328}}
	i386Syscalls  = syscallABI{120, 128, [6]int32{40, 88, 96, 104, 112, 32}, 4096, 192, 163, 91, 219, 397, 125, 380, 4, 181, [3]int32{146, 334, 379}}
	arm64Syscalls = syscallABI{280, 256, [6]int32{0, 8, 16, 24, 32, 40}, 1, 222, 216, 215, 233, 196, 226, 288, 64, 68, [3]int32{66, 70, 287}}
)

// withUprobes jumps to done unless the current process has had uprobes, and otherwise leaves its registers in R9.
func (c *compiler) withUprobes(m Memory, done label) {
	const hasUprobes = 1 << 19 // MMF_HAS_UPROBES
	c.emit(asm.FnGetCurrentTask.Call())
	c.peek(m.Space, asm.DWord)
	c.peek(m.SpaceFlags, asm.DWord)
	c.emit(asm.And.Imm(asm.R0, hasUprobes))
	c.ifImm(asm.JEq, asm.R0, 0, done)
	c.emit(asm.FnGetCurrentTaskBtf.Call(), asm.Mov.Reg(asm.R1, asm.R0), asm.FnTaskPtRegs.Call(), asm.Mov.Reg(asm.R9, asm.R0))
}

// inSyscall returns a program that runs watch in a process with uprobes. That gets the registers in R9 and the number of the
// system call in R0, and ends at done.
func inSyscall(env RemapEnv, watch func(c *compiler, env RemapEnv, abi syscallABI, done label)) asm.Instructions {
	c := &compiler{}
	done := c.label()
	run := func(abi syscallABI) {
		c.emit(asm.LoadMem(asm.R0, asm.R9, int16(abi.number), asm.Word))
		watch(c, env, abi, done)
		c.jump(done)
	}
	if c.withUprobes(env.Memory, done); env.CPU == arch.ARM64 {
		run(arm64Syscalls)
	} else {
		compat := c.label()
		c.emit(asm.FnGetCurrentTask.Call())
		c.peek(env.Tasks.Compat, asm.Word)
		c.ifImm(asm.JSet, asm.R0, env.Tasks.CompatMask, compat)
		run(amd64Syscalls)
		c.mark(compat)
		run(i386Syscalls)
	}
	c.mark(done)
	c.ret(0)
	return c.link()
}

func (c *compiler) syscallArg(abi syscallABI, r asm.Register, n int) {
	c.emit(asm.LoadMem(r, asm.R9, int16(abi.args[n]), asm.DWord))
}

// unlessFlag jumps to a label unless an argument of the current system call has a flag.
func (c *compiler) unlessFlag(abi syscallABI, n int, flag int32, to label) {
	c.syscallArg(abi, asm.R1, n)
	c.emit(asm.And.Imm(asm.R1, flag))
	c.ifImm(asm.JEq, asm.R1, 0, to)
}

// checkArgs checks the range that two arguments of the current system call give.
func (c *compiler) checkArgs(env RemapEnv, abi syscallABI, start, length int, act Act) {
	c.syscallArg(abi, asm.R1, start)
	c.syscallArg(abi, asm.R2, length)
	c.check(env, act)
}

// watchMappings checks the ranges that the current system call is to map anew, move, unmap, protect or write to.
func (c *compiler) watchMappings(env RemapEnv, abi syscallABI, done label) {
	mremap, munmap, shmat, mprotect, unwritten, other := c.label(), c.label(), c.label(), c.label(), c.label(), c.label()
	c.ifImm(asm.JEq, asm.R0, abi.mremap, mremap)
	c.ifImm(asm.JEq, asm.R0, abi.munmap, munmap)
	c.ifImm(asm.JEq, asm.R0, abi.shmat, shmat)
	c.ifImm(asm.JEq, asm.R0, abi.mprotect, mprotect)
	c.ifImm(asm.JEq, asm.R0, abi.pkeyMprotect, mprotect)
	c.ifImm(asm.JNE, asm.R0, abi.mmap, other)
	c.unlessFlag(abi, 3, unix.MAP_FIXED, done)
	c.checkArgs(env, abi, 0, 1, Replaces)
	c.jump(done)

	c.mark(other)
	c.watchWrites(env, abi, done)
	c.jump(done)

	c.mark(mremap)
	c.checkArgs(env, abi, 0, 1, Moves)
	c.checkArgs(env, abi, 0, 1, Replaces)
	c.unlessFlag(abi, 3, unix.MREMAP_FIXED, done)
	c.checkArgs(env, abi, 4, 2, Replaces)
	c.jump(done)

	c.mark(munmap)
	c.checkArgs(env, abi, 0, 1, unmaps)
	c.jump(done)

	c.mark(shmat)
	const shmRemap = 0o40000
	c.unlessFlag(abi, 2, shmRemap, done)
	c.syscallArg(abi, asm.R1, 1)
	c.emit(asm.Mov.Imm(asm.R2, math.MaxInt32)) // no argument gives the length
	c.check(env, Replaces)
	c.jump(done)

	c.mark(mprotect)
	c.unlessFlag(abi, 2, unix.PROT_WRITE, unwritten)
	c.checkArgs(env, abi, 0, 1, Unprotects)
	c.mark(unwritten)
	c.unlessFlag(abi, 2, unix.PROT_EXEC, done)
	c.checkArgs(env, abi, 0, 1, Enables)
}

// watchWrites checks the range that the current system call writes to, if its descriptor is /proc/self/mem. Such a file holds
// the process's mm_struct as its private data.
func (c *compiler) watchWrites(env RemapEnv, abi syscallABI, done label) {
	const number, file, space = asm.R8, asm.R7, asm.R6
	m, writes, atPosition, fromVector, check := env.Memory, c.label(), c.label(), c.label(), c.label()
	c.emit(asm.Mov.Reg(number, asm.R0))
	for _, call := range append(abi.writev[:], abi.write, abi.pwrite) {
		c.ifImm(asm.JEq, number, call, writes)
	}
	c.jump(done)
	c.mark(writes)
	c.emit(asm.FnGetCurrentTask.Call())
	c.peek(m.Space, asm.DWord)
	c.emit(asm.Mov.Reg(space, asm.R0))
	c.fileOfArg(m, abi, 0)
	c.emit(asm.Mov.Reg(file, asm.R0))
	c.peek(m.FileData, asm.DWord)
	c.ifReg(asm.JNE, asm.R0, space, done)
	c.ifImm(asm.JEq, number, abi.write, atPosition)
	c.ifImm(asm.JNE, number, abi.pwrite, fromVector)
	c.syscallArg(abi, asm.R1, 3)
	c.jump(check)

	c.mark(fromVector)
	c.reportMayAlter(env, done)
	c.jump(done)

	c.mark(atPosition)
	c.emit(asm.Mov.Reg(asm.R0, file))
	c.peek(m.FilePosition, asm.DWord)
	c.emit(asm.Mov.Reg(asm.R1, asm.R0))
	c.mark(check)
	c.syscallArg(abi, asm.R2, 2)
	c.check(env, Writes)
}

// fileOfArg leaves in R0 the struct file of a descriptor that the current system call has taken, and checked, as an argument.
func (c *compiler) fileOfArg(m Memory, abi syscallABI, n int) {
	c.emit(asm.FnGetCurrentTask.Call())
	c.peek(m.Files, asm.DWord)
	c.peek(m.FileTable, asm.DWord)
	c.peek(m.Descriptors, asm.DWord)
	c.syscallArg(abi, asm.R1, n)
	c.emit(asm.Mov.Reg32(asm.R1, asm.R1), asm.LSh.Imm(asm.R1, 3), asm.Add.Reg(asm.R0, asm.R1))
	c.peek(0, asm.DWord)
}

// reportMayAlter does not read the iovec. Its hook fires for each of the ranges, so that would take quadratic time.
func (c *compiler) reportMayAlter(env RemapEnv, done label) {
	c.clearRemap()
	c.setRemap(remapAct, asm.Word, int32(MayAlter))
	c.report(env, done)
}

// watchAdvice checks the range whose pages the current system call drops.
func (c *compiler) watchAdvice(env RemapEnv, abi syscallABI, done label) {
	unlessDiscards := func(advice int) {
		discards := c.label()
		c.syscallArg(abi, asm.R1, advice)
		c.ifImm(asm.JEq, asm.R1, unix.MADV_DONTNEED, discards)
		c.ifImm(asm.JNE, asm.R1, unix.MADV_DONTNEED_LOCKED, done)
		c.mark(discards)
	}
	fromVector := c.label()
	c.ifImm(asm.JEq, asm.R0, sysProcessMadvise, fromVector)
	c.ifImm(asm.JNE, asm.R0, abi.madvise, done)
	unlessDiscards(2)
	c.checkArgs(env, abi, 0, 1, Discards)
	c.jump(done)
	c.mark(fromVector)
	unlessDiscards(3)
	c.reportMayAlter(env, done)
}

// watchReaders reports a process that has mapped a probed file privately, only to read it. A loader's reservation is no such
// mapping: glibc's has MAP_DENYWRITE, and musl's the length of the image. A process that runs the file is most likely after its own
// symbols, so it is not stopped.
func (c *compiler) watchReaders(env RemapEnv, abi syscallABI, done label) {
	const remap, found = asm.R7, -1
	m := env.Memory
	c.ifImm(asm.JNE, asm.R0, abi.mmap, done)
	c.syscallArg(abi, asm.R1, 2)
	c.ifImm(asm.JSet, asm.R1, unix.PROT_WRITE|unix.PROT_EXEC, done)
	c.syscallArg(abi, asm.R1, 3)
	c.ifImm(asm.JSet, asm.R1, unix.MAP_SHARED|unix.MAP_ANONYMOUS|unix.MAP_FIXED|unix.MAP_DENYWRITE, done)
	c.clearRemap()
	c.syscallArg(abi, asm.R8, 1)
	c.syscallArg(abi, asm.R1, 5)
	c.emit(
		asm.StoreMem(remap, remapEnd, asm.R8, asm.DWord), asm.Mul.Imm(asm.R1, abi.offsetUnit), asm.StoreMem(remap, remapOffset, asm.R1, asm.DWord),
	)
	c.fileOfArg(m, abi, 4)
	c.findSpan(env, done)
	c.ifReg(asm.JEq, asm.R1, asm.R8, done)
	c.setRemap(remapAct, asm.Word, int32(Reads))
	c.emit(asm.Mov.Imm(asm.R1, 0), asm.Mov.Imm(asm.R2, found), asm.LoadMem(asm.R3, remap, remapInode, asm.DWord))
	c.eachMapping(c.visitor(m, "find_code", func(next label) {
		c.ofMapping(m.Flags)
		c.emit(asm.And.Imm(asm.R0, vmExec))
		c.ifImm(asm.JEq, asm.R0, 0, next)
		c.ofMapping(m.File)
		c.inodeNumber(m)
		c.emit(asm.LoadMem(asm.R1, asm.RFP, visitWord, asm.DWord))
		c.ifReg(asm.JNE, asm.R0, asm.R1, next)
		c.ret(found)
	}))
	runs := c.label()
	c.ifImm(asm.JEq, asm.R0, found, runs)
	c.setRemap(remapStops, asm.DWord, 1)
	c.mark(runs)
	c.report(env, done)
}

// watchFaults returns a program that checks the instruction of a fault for which the process has a handler. When that
// returns the instruction runs again, and the kernel takes that for another hit.
func watchFaults(env RemapEnv) asm.Instructions {
	const faults = 1<<unix.SIGSEGV | 1<<unix.SIGBUS | 1<<unix.SIGILL | 1<<unix.SIGFPE
	const signal, info, action, siCode = 0, 8, 16, 8 // the tracepoint's arguments, and the offset in a siginfo
	c := &compiler{}
	done := c.label()
	c.emit(asm.Mov.Reg(asm.R6, asm.R1), asm.LoadMem(asm.R1, asm.R6, signal, asm.DWord))
	c.ifImm(asm.JGT, asm.R1, int32(unix.SIGSEGV), done)
	c.emit(asm.Mov.Imm(asm.R0, faults), asm.RSh.Reg(asm.R0, asm.R1), asm.And.Imm(asm.R0, 1))
	c.ifImm(asm.JEq, asm.R0, 0, done)
	c.emit(asm.LoadMem(asm.R0, asm.R6, info, asm.DWord))
	c.peek(siCode, asm.Word)
	c.emit(asm.Sub.Imm(asm.R0, 1))
	c.ifImm(asm.JGT, asm.R0, math.MaxInt16, done) // a process has sent it
	c.emit(asm.LoadMem(asm.R0, asm.R6, action, asm.DWord))
	c.peek(0, asm.DWord)
	c.ifImm(asm.JEq, asm.R0, 0, done) // SIG_DFL
	c.withUprobes(env.Memory, done)
	abi := amd64Syscalls
	if env.CPU == arch.ARM64 {
		abi = arm64Syscalls
	}
	c.emit(asm.LoadMem(asm.R1, asm.R9, int16(abi.pc), asm.DWord), asm.Mov.Imm(asm.R2, 1))
	c.check(env, Faults)
	c.mark(done)
	c.ret(0)
	return c.link()
}
