package tracer

import "probescript/runtime/internal/backend/ptrace/step"

// sysName identifies a system call independently of the ABI. Calls whose differences do not matter to the tracer share
// a name.
type sysName uint8

const (
	sysOther sysName = iota
	sysMmap
	sysOldMmap
	sysMunmap
	sysMprotect
	sysMremap
	sysMadvise
	sysProcessMadvise
	sysShmat
	sysShmdt
	sysFork
	sysVfork
	sysClone
	sysClone3
	sysExecve
	sysExecveat
	sysSigaction
	sysClose
	sysCloseRange
	sysDup2
	sysFcntl
	sysIoctl
	sysPrctl
	sysSeccomp
	sysPtrace
	sysWait
	sysRestart
	sysTkill
	sysTgkill
	sysGetsockopt
	sysCopyRange
	sysGetrandom
	sysGetdents
	// The calls from here on may have a timeout.
	sysEpollWait
	sysEpollPwait2
	sysSemop
	sysSemtimedop
	sysSigtimedwait
	sysGetevents
	sysUringEnter
	sysIPC
	sysNanosleep
	sysClockNanosleep
	sysPoll
	sysFutex
	// The calls from here on take the timeout of their socket or terminal.
	sysRecv
	sysRecvmsg
	sysRecvmmsg
	sysRead
	sysReadv
	sysPreadv2
	sysAccept
	// The calls from here on send data.
	sysWrite
	sysWritev
	sysPwritev2
	sysSend
	sysSendmsg
	sysSendmmsg
	sysSendfile
	sysSplice
	sysConnect
	sysSocketcall
)

func (n sysName) clones() bool         { return n >= sysFork && n <= sysClone3 }
func (n sysName) mayHaveTimeout() bool { return n >= sysEpollWait }
func (n sysName) usesStream() bool     { return n >= sysRecv }
func (n sysName) sends() bool          { return n >= sysWrite }

// no stands for the number of a call that an ABI lacks.
const no = -1

// callTable has the numbers on x86-64, i386, arm64 and ARM. The first row with a name is the call that inject makes.
var callTable = []struct {
	name    sysName
	numbers [4]int
}{
	{sysMmap, [4]int{9, 192, 222, 192}},
	{sysOldMmap, [4]int{no, 90, no, no}},
	{sysMunmap, [4]int{11, 91, 215, 91}},
	{sysMprotect, [4]int{10, 125, 226, 125}},
	{sysMprotect, [4]int{329, 380, 288, 394}}, // pkey_mprotect
	{sysMremap, [4]int{25, 163, 216, 163}},
	{sysMadvise, [4]int{28, 219, 233, 220}},
	{sysProcessMadvise, [4]int{440, 440, 440, 440}},
	{sysShmat, [4]int{30, 397, 196, 305}},
	{sysShmdt, [4]int{67, 398, 197, 306}},
	{sysFork, [4]int{57, 2, no, 2}},
	{sysVfork, [4]int{58, 190, no, 190}},
	{sysClone, [4]int{56, 120, 220, 120}},
	{sysClone3, [4]int{435, 435, 435, 435}},
	{sysExecve, [4]int{59, 11, 221, 11}},
	{sysExecveat, [4]int{322, 358, 281, 387}},
	{sysSigaction, [4]int{13, 174, 134, 174}}, // rt_sigaction
	{sysSigaction, [4]int{no, 67, no, 67}},
	{sysClose, [4]int{3, 6, 57, 6}},
	{sysCloseRange, [4]int{436, 436, 436, 436}},
	{sysDup2, [4]int{33, 63, no, 63}},
	{sysDup2, [4]int{292, 330, 24, 358}}, // dup3
	{sysFcntl, [4]int{72, 55, 25, 55}},
	{sysFcntl, [4]int{no, 221, no, 221}}, // fcntl64
	{sysIoctl, [4]int{16, 54, 29, 54}},
	{sysPrctl, [4]int{157, 172, 167, 172}},
	{sysSeccomp, [4]int{317, 354, 277, 383}},
	{sysPtrace, [4]int{101, 26, 117, 26}},
	{sysWait, [4]int{61, 114, 260, 114}}, // wait4
	{sysWait, [4]int{no, 7, no, no}},     // waitpid
	{sysRestart, [4]int{219, 0, 128, 0}},
	{sysTkill, [4]int{200, 238, 130, 238}},
	{sysTgkill, [4]int{234, 270, 131, 268}},
	{sysTgkill, [4]int{297, 335, 240, 363}}, // rt_tgsigqueueinfo
	{sysEpollWait, [4]int{232, 256, no, 252}},
	{sysEpollWait, [4]int{281, 319, 22, 346}}, // epoll_pwait
	{sysEpollPwait2, [4]int{441, 441, 441, 441}},
	{sysSemop, [4]int{65, no, 193, 298}},
	{sysSemtimedop, [4]int{220, no, 192, 312}},
	{sysSemtimedop, [4]int{no, 420, no, 420}},
	{sysSigtimedwait, [4]int{128, 177, 137, 177}},
	{sysSigtimedwait, [4]int{no, 421, no, 421}},
	{sysGetevents, [4]int{208, 247, 4, 245}},
	{sysGetevents, [4]int{333, 385, 292, 399}}, // io_pgetevents
	{sysGetevents, [4]int{no, 416, no, 416}},
	{sysUringEnter, [4]int{426, 426, 426, 426}},
	{sysNanosleep, [4]int{35, 162, 101, 162}},
	{sysClockNanosleep, [4]int{230, 267, 115, 265}},
	{sysClockNanosleep, [4]int{no, 407, no, 407}},
	{sysPoll, [4]int{7, 168, no, 168}},
	{sysFutex, [4]int{202, 240, 98, 240}},
	{sysFutex, [4]int{no, 422, no, 422}},
	{sysRecv, [4]int{45, 371, 207, 292}}, // recvfrom
	{sysRecv, [4]int{no, no, no, 291}},
	{sysRecvmsg, [4]int{47, 372, 212, 297}},
	{sysRecvmmsg, [4]int{299, 337, 243, 365}},
	{sysRecvmmsg, [4]int{no, 417, no, 417}},
	{sysRead, [4]int{0, 3, 63, 3}},
	{sysRead, [4]int{17, 180, 67, 180}}, // pread64; no file that it leaves half read has a position
	{sysReadv, [4]int{19, 145, 65, 145}},
	{sysReadv, [4]int{295, 333, 69, 361}}, // preadv
	{sysPreadv2, [4]int{327, 378, 286, 392}},
	{sysAccept, [4]int{43, no, 202, 285}},
	{sysAccept, [4]int{288, 364, 242, 366}}, // accept4
	{sysWrite, [4]int{1, 4, 64, 4}},
	{sysWrite, [4]int{18, 181, 68, 181}}, // pwrite64
	{sysWritev, [4]int{20, 146, 66, 146}},
	{sysWritev, [4]int{296, 334, 70, 362}}, // pwritev
	{sysPwritev2, [4]int{328, 379, 287, 393}},
	{sysSend, [4]int{44, 369, 206, 290}}, // sendto
	{sysSend, [4]int{no, no, no, 289}},
	{sysSendmsg, [4]int{46, 370, 211, 296}},
	{sysSendmmsg, [4]int{307, 345, 269, 374}},
	{sysSendfile, [4]int{40, 187, 71, 187}},
	{sysSendfile, [4]int{no, 239, no, 239}}, // sendfile64
	{sysSplice, [4]int{275, 313, 76, 340}},
	{sysCopyRange, [4]int{326, 377, 285, 391}},
	{sysGetrandom, [4]int{318, 355, 278, 384}},
	{sysGetdents, [4]int{217, 220, 61, 217}}, // getdents64
	{sysGetdents, [4]int{78, 141, no, 141}},
	{sysGetsockopt, [4]int{55, 365, 209, 295}},
	{sysConnect, [4]int{42, 362, 203, 283}},
	{sysSocketcall, [4]int{no, 102, no, no}},
	{sysIPC, [4]int{no, 117, no, no}},
}

// socketCalls are the operations of i386's socketcall that may block (<linux/net.h>).
var socketCalls = map[uint64]sysName{
	3: sysConnect, 5: sysAccept, 9: sysSend, 10: sysRecv, 11: sysSend, 12: sysRecv, 16: sysSendmsg, 17: sysRecvmsg,
	18: sysAccept, 19: sysRecvmmsg, 20: sysSendmmsg,
}

// firstTime64 is the number from which the calls of a 32-bit program take 64-bit times.
const firstTime64 = 403

// abi is the system call convention of one kind of program.
type abi struct {
	// arch is its AUDIT_ARCH.
	arch     uint32
	wordSize int
	// insnSuffix is the last bytes of a system call instruction. That belongs to the instruction set insnSet, and is
	// insnSize bytes long.
	insnSuffix string
	insnSize   uint64
	insnSet    step.Set
	// These are indexes into Regs.Word. A program passes the number of a call in number, and the kernel keeps it in
	// running. link holds the return address of a function; if link is 0, that address is on the stack.
	number, running, result, link int
	args                          [6]int

	names   map[uint64]sysName
	numbers map[sysName]uint64
}

// numbered returns the ABI with the numbers of a column of callTable.
func (c abi) numbered(column int) *abi {
	c.names, c.numbers = map[uint64]sysName{}, map[sysName]uint64{}
	for _, row := range callTable {
		if n := row.numbers[column]; n != no {
			c.names[uint64(n)] = row.name
			if _, known := c.numbers[row.name]; !known {
				c.numbers[row.name] = uint64(n)
			}
		}
	}
	return &c
}

var abis = [...]*abi{step.AMD64: abiAMD64, step.I386: abiI386, step.ARM64: abiARM64, step.ARM: abiARM, step.Thumb: abiARM}

func abiOf(r *step.Regs) *abi { return abis[r.Set] }

// isSyscallInsn reports whether code begins with a system call instruction.
func (c *abi) isSyscallInsn(code []byte) bool {
	return uint64(len(code)) >= c.insnSize && string(code[c.insnSize-uint64(len(c.insnSuffix)):c.insnSize]) == c.insnSuffix
}

func wordSize(r *step.Regs) int { return r.Set.CPU().WordSize }

// callOf returns the number of the system call that a thread is in.
func callOf(r *step.Regs) uint64 { return r.Word[abiOf(r).running] }

// result returns what a system call returned, which is minus the errno if it failed.
func result(r *step.Regs) int64 {
	value := r.Word[abiOf(r).result]
	if wordSize(r) == 8 || uint32(value) < 0xfffff000 {
		return int64(value)
	}
	return int64(int32(value))
}
