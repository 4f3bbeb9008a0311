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
		"mmap_lock_start_locking": spaceHook{inException: (*compiler).watchTraps}.program(env),
		// This fires as a call begins to change the mappings, when no other can.
		"mmap_lock_acquire_returned": spaceHook{
			inSyscall: (*compiler).watchMappings, inException: (*compiler).watchTrapsInMove, inWorker: (*compiler).watchQueuedWrites, everywhere: true,
		}.program(env),
		// By then a new mapping has its breakpoints, which may be the first of its process.
		"mmap_lock_released": spaceHook{inSyscall: (*compiler).watchReaders}.program(env),
		// A recent kernel takes no mmap_lock for madvise.
		"rss_stat":       spaceHook{inSyscall: (*compiler).watchAdvice, inWorker: (*compiler).watchQueuedAdvice}.program(env),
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
	write, pwrite, ptrace                                        int32
	// writev has the three calls that write from an iovec.
	writev [3]int32
}

// sysProcessMadvise has one number on all CPUs.
const sysProcessMadvise = 440

var (
	amd64Syscalls = syscallABI{120, 128, [6]int32{112, 104, 96, 56, 72, 64}, 1, 9, 25, 11, 28, 30, 10, 329, 1, 18, 101, [3]int32{20, 296, 328}}
	i386Syscalls  = syscallABI{120, 128, [6]int32{40, 88, 96, 104, 112, 32}, 4096, 192, 163, 91, 219, 397, 125, 380, 4, 181, 26, [3]int32{146, 334, 379}}
	arm64Syscalls = syscallABI{280, 256, [6]int32{0, 8, 16, 24, 32, 40}, 1, 222, 216, 215, 233, 196, 226, 288, 64, 68, 117, [3]int32{66, 70, 287}}
)

func nativeABI(cpu *arch.CPU) syscallABI {
	if cpu == arch.ARM64 {
		return arm64Syscalls
	}
	return amd64Syscalls
}

// stackSpace is where a hook keeps the mm_struct that it is about. Only a visitor uses that word otherwise.
const stackSpace = visitAddress

// withUprobes jumps to done unless that has had uprobes.
func (c *compiler) withUprobes(m Memory, done label) {
	const hasUprobes = 1 << 19 // MMF_HAS_UPROBES
	c.emit(asm.LoadMem(asm.R0, asm.RFP, stackSpace, asm.DWord))
	c.peek(m.SpaceFlags, asm.DWord)
	c.emit(asm.And.Imm(asm.R0, hasUprobes))
	c.ifImm(asm.JEq, asm.R0, 0, done)
}

// userRegisters leaves the current task in R8, and its pt_regs in R9.
func (c *compiler) userRegisters() {
	c.emit(
		asm.FnGetCurrentTaskBtf.Call(), asm.Mov.Reg(asm.R8, asm.R0),
		asm.Mov.Reg(asm.R1, asm.R0), asm.FnTaskPtRegs.Call(), asm.Mov.Reg(asm.R9, asm.R0),
	)
}

// syscallNumber leaves that of the current system call in R0. Outside one it is -1, in 32 bits.
func (c *compiler) syscallNumber(abi syscallABI) {
	c.emit(asm.LoadMem(asm.R0, asm.R9, int16(abi.number), asm.Word))
}

// spaceHook is a program for a tracepoint whose first argument is an mm_struct. Each of its parts may be nil, and ends at done.
type spaceHook struct {
	// inSyscall gets the registers in R9 and the number of the system call in R0.
	inSyscall func(c *compiler, env RemapEnv, abi syscallABI, done label)
	// inException gets the registers in R9, of a thread that is in the kernel for any other reason.
	inException func(c *compiler, env RemapEnv, done label)
	// inWorker gets the request that a worker thread of io_uring is running in R8, and its opcode in R0.
	inWorker func(c *compiler, env RemapEnv, done label)
	// everywhere says that inSyscall and inException also run for an mm_struct without uprobes.
	everywhere bool
}

func (h spaceHook) program(env RemapEnv) asm.Instructions {
	c := &compiler{}
	m, exception, worker, done := env.Memory, c.label(), c.label(), c.label()
	run := func(abi syscallABI) {
		c.syscallNumber(abi)
		h.inSyscall(c, env, abi, done)
		c.jump(done)
	}
	c.emit(asm.LoadMem(asm.R0, asm.R1, 0, asm.DWord), asm.StoreMem(asm.RFP, stackSpace, asm.R0, asm.DWord))
	if !h.everywhere {
		c.withUprobes(m, done)
	}
	c.userRegisters()
	if m.Workers != nil { // its registers are a stale copy of those of the thread that started it
		c.emit(asm.LoadMem(asm.R0, asm.R8, int16(m.Workers.TaskFlags), asm.Word))
		c.ifImm(asm.JSet, asm.R0, ioWorker, worker)
	}
	c.syscallNumber(nativeABI(env.CPU))
	c.ifImm(asm.JGT, asm.R0, math.MaxInt32, exception)
	switch {
	case h.inSyscall == nil:
		c.jump(done)
	case env.CPU == arch.ARM64:
		run(arm64Syscalls)
	default:
		compat := c.label()
		c.emit(asm.LoadMem(asm.R0, asm.R8, int16(env.Tasks.Compat), asm.Word))
		c.ifImm(asm.JSet, asm.R0, env.Tasks.CompatMask, compat)
		run(amd64Syscalls)
		c.mark(compat)
		run(i386Syscalls)
	}
	c.mark(exception)
	if h.inException != nil {
		h.inException(c, env, done)
	}
	c.jump(done)
	c.mark(worker)
	if m.Workers != nil && h.inWorker != nil {
		c.withUprobes(m, done)
		c.currentRequest(*m.Workers)
		h.inWorker(c, env, done)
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
	c.withUprobes(env.Memory, done)
	c.syscallNumber(abi)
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
	c.withUprobes(env.Memory, done)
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

// watchWrites checks the range that the current system call writes to, if it forces its way into memory that is not writable. Only
// ptrace and the files /proc/PID/mem do that (FOLL_FORCE).
func (c *compiler) watchWrites(env RemapEnv, abi syscallABI, done label) {
	const number, file = asm.R8, asm.R7
	m, writes, pokes, atPosition, fromVector, sized, check := env.Memory, c.label(), c.label(), c.label(), c.label(), c.label(), c.label()
	c.emit(asm.Mov.Reg(number, asm.R0))
	for _, call := range append(abi.writev[:], abi.write, abi.pwrite) {
		c.ifImm(asm.JEq, number, call, writes)
	}
	c.ifImm(asm.JNE, number, abi.ptrace, done)
	c.syscallArg(abi, asm.R1, 0)
	c.ifImm(asm.JEq, asm.R1, unix.PTRACE_POKETEXT, pokes)
	c.ifImm(asm.JNE, asm.R1, unix.PTRACE_POKEDATA, done)
	c.mark(pokes)
	c.syscallArg(abi, asm.R1, 2)
	c.emit(asm.Mov.Imm(asm.R2, 8))
	c.jump(check)

	c.mark(writes)
	c.fileOfArg(m, abi, 0)
	c.emit(asm.Mov.Reg(file, asm.R0))
	c.ifMemoryFile(m, done)
	c.ifImm(asm.JEq, number, abi.write, atPosition)
	c.ifImm(asm.JNE, number, abi.pwrite, fromVector)
	c.syscallArg(abi, asm.R1, 3)
	c.jump(sized)

	c.mark(fromVector)
	c.reportMayAlter(env, done)
	c.jump(done)

	c.mark(atPosition)
	c.emit(asm.Mov.Reg(asm.R0, file))
	c.peek(m.FilePosition, asm.DWord)
	c.emit(asm.Mov.Reg(asm.R1, asm.R0))
	c.mark(sized)
	c.syscallArg(abi, asm.R2, 2)
	c.mark(check)
	c.check(env, Writes)
}

// ifMemoryFile jumps to otherwise unless the struct file in R0 is the /proc/PID/mem of the hook's mm_struct. Such a file holds that as
// its private data.
func (c *compiler) ifMemoryFile(m Memory, otherwise label) {
	c.peek(m.FileData, asm.DWord)
	c.emit(asm.LoadMem(asm.R1, asm.RFP, stackSpace, asm.DWord))
	c.ifReg(asm.JNE, asm.R0, asm.R1, otherwise)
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
	c.emit(asm.LoadMem(asm.R0, asm.RFP, stackSpace, asm.DWord))
	c.nameOwner(env, done)
	c.report(env, done)
}

// ifDiscards jumps to otherwise unless the advice in R1 may drop private pages. Any that is newer than MADV_COLLAPSE is taken to, as
// MADV_GUARD_INSTALL does.
func (c *compiler) ifDiscards(otherwise label) {
	discards := c.label()
	c.emit(asm.Mov.Reg32(asm.R1, asm.R1))
	c.ifImm(asm.JEq, asm.R1, unix.MADV_DONTNEED, discards)
	c.ifImm(asm.JEq, asm.R1, unix.MADV_DONTNEED_LOCKED, discards)
	c.ifImm(asm.JLE, asm.R1, unix.MADV_COLLAPSE, otherwise)
	c.mark(discards)
}

// watchAdvice checks the range whose pages the current system call drops.
func (c *compiler) watchAdvice(env RemapEnv, abi syscallABI, done label) {
	fromVector := c.label()
	c.ifImm(asm.JEq, asm.R0, sysProcessMadvise, fromVector)
	c.ifImm(asm.JNE, asm.R0, abi.madvise, done)
	c.syscallArg(abi, asm.R1, 2)
	c.ifDiscards(done)
	c.checkArgs(env, abi, 0, 1, Discards)
	c.jump(done)
	c.mark(fromVector)
	c.syscallArg(abi, asm.R1, 3)
	c.ifDiscards(done)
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
	c.eachMapping(c.visitor(m, "find_code", c.currentSpace, func(next label) {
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
	c.currentSpace(env.Memory)
	c.emit(asm.StoreMem(asm.RFP, stackSpace, asm.R0, asm.DWord))
	c.withUprobes(env.Memory, done)
	c.userRegisters()
	c.emit(asm.LoadMem(asm.R1, asm.R9, int16(nativeABI(env.CPU).pc), asm.DWord), asm.Mov.Imm(asm.R2, 1))
	c.check(env, Faults)
	c.mark(done)
	c.ret(0)
	return c.link()
}
