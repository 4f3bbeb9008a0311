package compile

import (
	"math"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"probescript/internal/cpu"
)

// Memory has the offsets that lead from a mapping to its file.
type Memory struct {
	// These are in struct vm_area_struct,
	Start, End, Flags, PageOffset, File, Anon int32
	// these in struct file and struct inode,
	FileInode, InodeNumber int32
	// and these are task_struct.mm, and the flags and the root of the tree of mappings in that.
	Space, SpaceFlags, Tree int32
	// Range and RangeAndGap are struct maple_range_64 and struct maple_arange_64.
	Range, RangeAndGap MapleNode
}

// Span is the first and the last offset of a file at which there is a breakpoint.
type Span struct{ First, Last uint64 }

// Remap says that a process has been sent SIGSTOP as it began to replace or move some of its code.
type Remap struct {
	// Start and End are the addresses of that code, and Offset is that of Start in its file.
	Start, End, Offset, Inode uint64
	PID                       uint64
	// Discards is not 0 if it only drops its private copy of the code, with the breakpoints. It is then not stopped.
	Discards uint64
	// MovedAt, unless it is 0, is when it began an mremap of any code. It is not stopped for that, and only PID is set.
	MovedAt uint64
}

// RemapEnv is what the program of WatchRemaps is linked to.
type RemapEnv struct {
	Tasks  Tasks
	Memory Memory
	// CPU is the kernel's, and PageSize that of its pages.
	CPU      *cpu.CPU
	PageSize int32
	// Spans is a hash of Span, by inode number. Ring takes each Remap.
	Spans, Ring *ebpf.Map
	// UID, unless it is 0, is the only user whose processes are stopped.
	UID int32
}

// syscallABI is how the calls that change mappings look in the pt_regs of one kind of program.
type syscallABI struct {
	number                               int32 // its offset
	args                                 [5]int32
	mmap, mremap, munmap, madvise, shmat int32
}

var (
	amd64Syscalls = syscallABI{120, [5]int32{112, 104, 96, 56, 72}, 9, 25, 11, 28, 30}
	i386Syscalls  = syscallABI{120, [5]int32{40, 88, 96, 104, 112}, 192, 163, 91, 219, 397}
	arm64Syscalls = syscallABI{280, [5]int32{0, 8, 16, 24, 32}, 222, 216, 215, 233, 196}
)

// The stack of checkRange: a Remap, and around it what the callback needs and tells.
const (
	stackRemap    = -80
	stackNext     = stackRemap - walkSize - 8 // where the mapping that was looked at ends, or 0 if it holds a breakpoint
	remapStart    = int16(unsafe.Offsetof(Remap{}.Start))
	remapEnd      = int16(unsafe.Offsetof(Remap{}.End))
	remapOffset   = int16(unsafe.Offsetof(Remap{}.Offset))
	remapInode    = int16(unsafe.Offsetof(Remap{}.Inode))
	remapDiscards = int16(unsafe.Offsetof(Remap{}.Discards))
	remapMovedAt  = int16(unsafe.Offsetof(Remap{}.MovedAt))
	remapPID      = int16(unsafe.Offsetof(Remap{}.PID))
)

// WatchRemaps returns a program for the raw tracepoint mmap_lock_acquire_returned. That fires as a call begins to change the
// mappings, when no other can, and unlike sys_enter it costs the machine's other system calls nothing. The program stops a process that is
// about to map something over code with breakpoints, to move that, or to unmap it apart from the rest of its file. The stop
// takes effect as the call returns.
func WatchRemaps(env RemapEnv) asm.Instructions { return watchMemory(env, (*compiler).watchMappings) }

// WatchDiscards returns a program for the raw tracepoint rss_stat, which reports a process that drops its pages of code with
// breakpoints. A recent kernel takes no mmap_lock for that.
func WatchDiscards(env RemapEnv) asm.Instructions { return watchMemory(env, (*compiler).watchAdvice) }

// watchMemory returns a program that runs watch in a process with uprobes. That gets the registers in R9, and ends at done.
func watchMemory(env RemapEnv, watch func(c *compiler, env RemapEnv, abi syscallABI, done label)) asm.Instructions {
	c := &compiler{}
	const hasUprobes = 1 << 19 // MMF_HAS_UPROBES
	done := c.label()
	c.emit(asm.FnGetCurrentTask.Call())
	c.peek(env.Memory.Space, asm.DWord)
	c.peek(env.Memory.SpaceFlags, asm.DWord)
	c.emit(asm.And.Imm(asm.R0, hasUprobes))
	c.ifImm(asm.JEq, asm.R0, 0, done)
	c.emit(asm.FnGetCurrentTaskBtf.Call(), asm.Mov.Reg(asm.R1, asm.R0), asm.FnTaskPtRegs.Call(), asm.Mov.Reg(asm.R9, asm.R0))
	if env.CPU == cpu.ARM64 {
		watch(c, env, arm64Syscalls, done)
	} else {
		compat := c.label()
		c.emit(asm.FnGetCurrentTask.Call())
		c.peek(env.Tasks.Compat, asm.Word)
		c.ifImm(asm.JSet, asm.R0, env.Tasks.CompatMask, compat)
		watch(c, env, amd64Syscalls, done)
		c.mark(compat)
		watch(c, env, i386Syscalls, done)
	}
	c.mark(done)
	c.ret(0)
	c.addVisitor(env.Memory, inspectMapping, func(done label) { c.inspectMapping(env, done) })
	return c.link()
}

func (c *compiler) stopProcess() {
	c.emit(asm.Mov.Imm(asm.R1, int32(unix.SIGSTOP)), asm.FnSendSignal.Call())
}

// These are added to the address of a range, which is that of a page, if it is unmapped or its pages are dropped.
const unmapping, discarding = 1, 2

// unknownLength stands for the argument of a call that has none for the length of its range.
const unknownLength = -1

func (c *compiler) syscallArg(abi syscallABI, r asm.Register, n int) {
	c.emit(asm.LoadMem(r, asm.R9, int16(abi.args[n]), asm.DWord))
}

// checkArgs checks the range that two arguments of the current system call give.
func (c *compiler) checkArgs(env RemapEnv, abi syscallABI, start, length int, how int32) {
	c.syscallArg(abi, asm.R1, start)
	if length == unknownLength {
		c.emit(asm.Mov.Imm(asm.R2, math.MaxInt32))
	} else {
		c.syscallArg(abi, asm.R2, length)
	}
	c.emit(asm.Or.Imm(asm.R1, how))
	c.call(routine{"check_range", func() { c.checkRange(env) }})
}

// watchMappings checks the ranges that the current system call is to map anew, move or unmap.
func (c *compiler) watchMappings(env RemapEnv, abi syscallABI, done label) {
	ifFlag := func(n int, flag int32) {
		c.syscallArg(abi, asm.R1, n)
		c.emit(asm.And.Imm(asm.R1, flag))
		c.ifImm(asm.JEq, asm.R1, 0, done)
	}
	mremap, munmap, shmat := c.label(), c.label(), c.label()
	c.emit(asm.Mov.Reg(asm.R0, asm.R9))
	c.peek(abi.number, asm.Word)
	c.ifImm(asm.JEq, asm.R0, abi.mremap, mremap)
	c.ifImm(asm.JEq, asm.R0, abi.munmap, munmap)
	c.ifImm(asm.JEq, asm.R0, abi.shmat, shmat)
	c.ifImm(asm.JNE, asm.R0, abi.mmap, done)
	ifFlag(3, unix.MAP_FIXED)
	c.checkArgs(env, abi, 0, 1, 0)
	c.jump(done)

	c.mark(mremap)
	c.syscallArg(abi, asm.R1, 0)
	c.emit(asm.Mov.Imm(asm.R2, 0))
	c.call(routine{"check_source", func() { c.checkSource(env) }})
	c.checkArgs(env, abi, 0, 1, 0)
	ifFlag(3, unix.MREMAP_FIXED)
	c.checkArgs(env, abi, 4, 2, 0)
	c.jump(done)

	c.mark(munmap)
	c.checkArgs(env, abi, 0, 1, unmapping)
	c.jump(done)

	c.mark(shmat)
	const shmRemap = 0o40000
	ifFlag(2, shmRemap)
	c.checkArgs(env, abi, 1, unknownLength, 0)
	c.jump(done)
}

// watchAdvice checks the range whose pages the current system call drops.
func (c *compiler) watchAdvice(env RemapEnv, abi syscallABI, done label) {
	discards := c.label()
	c.emit(asm.Mov.Reg(asm.R0, asm.R9))
	c.peek(abi.number, asm.Word)
	c.ifImm(asm.JNE, asm.R0, abi.madvise, done)
	c.syscallArg(abi, asm.R1, 2)
	c.ifImm(asm.JEq, asm.R1, unix.MADV_DONTNEED, discards)
	c.ifImm(asm.JNE, asm.R1, unix.MADV_DONTNEED_LOCKED, done)
	c.mark(discards)
	c.checkArgs(env, abi, 0, 1, discarding)
	c.jump(done)
}

const inspectMapping, vmExec = "inspect_mapping", 4

// checkSource is a routine that reports the process if the address R1 is in executable memory.
func (c *compiler) checkSource(env RemapEnv) {
	const visitor = "time_if_code"
	done := c.label()
	c.emit(asm.Mov.Reg(asm.R6, asm.R1), asm.Mov.Imm(asm.R1, 0))
	for at := int16(0); at < int16(unsafe.Sizeof(Remap{})); at += 8 {
		c.emit(asm.StoreMem(asm.RFP, stackRemap+at, asm.R1, asm.DWord))
	}
	c.withMapping(env.Memory, asm.R6, visitor, stackRemap)
	c.emit(asm.LoadMem(asm.R0, asm.RFP, stackRemap+remapMovedAt, asm.DWord))
	c.ifImm(asm.JEq, asm.R0, 0, done)
	c.reportRemap(env, done)
	c.mark(done)
	c.ret(0)
	c.addVisitor(env.Memory, visitor, func(done label) {
		c.emit(asm.Mov.Reg(asm.R0, asm.R6))
		c.peek(env.Memory.Flags, asm.DWord)
		c.emit(asm.And.Imm(asm.R0, vmExec))
		c.ifImm(asm.JEq, asm.R0, 0, done)
		c.emit(asm.FnKtimeGetNs.Call(), asm.StoreMem(asm.R7, remapMovedAt, asm.R0, asm.DWord))
	})
}

// reportRemap puts the Remap on the stack into the ring, with the current process, or else jumps to failed.
func (c *compiler) reportRemap(env RemapEnv, failed label) {
	c.emit(asm.FnGetCurrentTask.Call())
	c.processID(env.Tasks, failed)
	c.emit(
		asm.StoreMem(asm.RFP, stackRemap+remapPID, asm.R0, asm.DWord),
		asm.LoadMapPtr(asm.R1, env.Ring.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, stackRemap),
		asm.Mov.Imm(asm.R3, int32(unsafe.Sizeof(Remap{}))),
		asm.Mov.Imm(asm.R4, 0),
		asm.FnRingbufOutput.Call(),
	)
	c.ifImm(asm.JNE, asm.R0, 0, failed)
}

// checkRange is a routine that reports and stops the process if there are breakpoints in the R2 bytes from the address R1.
// It looks at two mappings, since the range may begin with the file's headers.
func (c *compiler) checkRange(env RemapEnv) {
	const start, end, how = asm.R7, asm.R8, asm.R9
	found, stop, done := c.label(), c.label(), c.label()
	c.emit(asm.Mov.Reg(how, asm.R1), asm.And.Imm(how, unmapping|discarding), asm.Mov.Reg(start, asm.R1), asm.Xor.Reg(start, how))
	c.emit(asm.Mov.Reg(end, start), asm.Add.Reg(end, asm.R2))
	for range 2 {
		c.emit(asm.Mov.Imm(asm.R1, 0))
		for _, at := range []int16{remapOffset, remapInode, remapMovedAt} {
			c.emit(asm.StoreMem(asm.RFP, stackRemap+at, asm.R1, asm.DWord))
		}
		c.emit(
			asm.StoreMem(asm.RFP, stackRemap+remapStart, start, asm.DWord),
			asm.StoreMem(asm.RFP, stackRemap+remapEnd, end, asm.DWord),
			asm.StoreMem(asm.RFP, stackNext, end, asm.DWord),
		)
		c.withMapping(env.Memory, start, inspectMapping, stackRemap)
		c.emit(asm.LoadMem(start, asm.RFP, stackNext, asm.DWord))
		c.ifImm(asm.JEq, start, 0, found)
		c.ifReg(asm.JGE, start, end, done)
		c.ifImm(asm.JEq, how, unmapping, done) // dlclose begins with those headers
	}
	c.jump(done)

	c.mark(found)
	c.ifImm(asm.JNE, how, unmapping, stop)
	c.emit(asm.LoadMem(asm.R1, asm.RFP, stackRemap+remapOffset, asm.DWord))
	c.ifImm(asm.JLT, asm.R1, env.PageSize, done) // which may share a mapping with the code
	c.mark(stop)
	if env.UID != 0 {
		c.emit(asm.FnGetCurrentUidGid.Call(), asm.Mov.Reg32(asm.R0, asm.R0))
		c.ifImm(asm.JNE, asm.R0, env.UID, done)
	}
	c.emit(asm.And.Imm(how, discarding), asm.StoreMem(asm.RFP, stackRemap+remapDiscards, how, asm.DWord))
	c.reportRemap(env, done) // without a record no one would continue it
	c.ifImm(asm.JNE, how, 0, done)
	c.stopProcess()
	c.mark(done)
	c.ret(0)
}

// inspectMapping is the visitor of checkRange, whose memory is the Remap.
func (c *compiler) inspectMapping(env RemapEnv, done label) {
	const vma, remap = asm.R6, asm.R7
	const next = stackNext - stackRemap
	m, within := env.Memory, c.label()
	member := func(offset int32) {
		c.emit(asm.Mov.Reg(asm.R0, vma))
		c.peek(offset, asm.DWord)
	}
	member(m.End)
	c.emit(asm.StoreMem(remap, next, asm.R0, asm.DWord), asm.LoadMem(asm.R9, remap, remapEnd, asm.DWord))
	c.ifReg(asm.JLE, asm.R9, asm.R0, within)
	c.emit(asm.Mov.Reg(asm.R9, asm.R0))
	c.mark(within)
	member(m.Flags)
	c.emit(asm.And.Imm(asm.R0, vmExec))
	c.ifImm(asm.JEq, asm.R0, 0, done)
	member(m.Anon) // a breakpoint lies in a private copy of its page
	c.ifImm(asm.JEq, asm.R0, 0, done)

	member(m.PageOffset)
	c.emit(asm.Mul.Imm(asm.R0, env.PageSize), asm.LoadMem(asm.R8, remap, remapStart, asm.DWord), asm.Sub.Reg(asm.R9, asm.R8), asm.Add.Reg(asm.R8, asm.R0))
	member(m.Start)
	c.emit(asm.Sub.Reg(asm.R8, asm.R0), asm.Add.Reg(asm.R9, asm.R8), asm.StoreMem(remap, remapOffset, asm.R8, asm.DWord))
	member(m.File)
	c.peek(m.FileInode, asm.DWord)
	c.peek(m.InodeNumber, asm.DWord)
	c.emit(
		asm.StoreMem(remap, remapInode, asm.R0, asm.DWord),
		asm.LoadMapPtr(asm.R1, env.Spans.FD()), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, stackPeeked), asm.FnMapLookupElem.Call(),
	)
	c.ifImm(asm.JEq, asm.R0, 0, done)
	c.emit(asm.LoadMem(asm.R1, asm.R0, int16(unsafe.Offsetof(Span{}.First)), asm.DWord), asm.LoadMem(asm.R2, asm.R0, int16(unsafe.Offsetof(Span{}.Last)), asm.DWord))
	c.ifReg(asm.JGE, asm.R1, asm.R9, done)
	c.ifReg(asm.JLT, asm.R2, asm.R8, done)
	c.emit(
		asm.Sub.Reg(asm.R9, asm.R8), asm.LoadMem(asm.R1, remap, remapStart, asm.DWord), asm.Add.Reg(asm.R1, asm.R9),
		asm.StoreMem(remap, remapEnd, asm.R1, asm.DWord),
		asm.Mov.Imm(asm.R1, 0), asm.StoreMem(remap, next, asm.R1, asm.DWord),
	)
}
