package tracer

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// A seccomp filter may kill the program for a call that the tracer injects. So a call is injected only if every filter
// is known to allow it. The tracer reads each filter as the program installs it. Only root can read one that was
// installed before the trace.

// filter is a program of classic BPF. The empty one allows nothing, and stands for any rule that is not known.
type filter []unix.SockFilter

// addFilter records a filter of some thread of the process. A nil filter stands for a restriction that is not known.
func (p *process) addFilter(f filter) {
	if !slices.ContainsFunc(p.filters, func(old filter) bool { return slices.Equal(old, f) }) {
		p.filters = append(slices.Clip(p.filters), f)
	}
}

// readFilters reads the filters of a stopped thread that has just been seized.
func (th *thread) readFilters() {
	var dispatch struct{ mode, selector, offset, length uint64 }
	if ptraceValue(th, unix.PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG, &dispatch) && dispatch.mode != 0 {
		th.addFilter(nil)
	}
	if mode := procfs.Status(th.tid, "Seccomp"); mode == "" || mode == "0" || mode == "2" && sharesOurFilters(th.tid) {
		return
	}
	for i := uintptr(0); ; i++ {
		f := make(filter, unix.BPF_MAXINSNS)
		n, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SECCOMP_GET_FILTER, uintptr(th.tid), i, uintptr(unsafe.Pointer(&f[0])), 0, 0)
		if errno != 0 {
			if errno != unix.ENOENT {
				th.addFilter(nil)
			}
			return
		}
		th.addFilter(slices.Clone(f[:n]))
	}
}

// sharesOurFilters reports whether a thread is in the tracer's container or service, and has added no filter of its
// own. The tracer is a Go program, so it has itself made the calls that it would inject, and survived.
func sharesOurFilters(tid int) bool {
	count := procfs.Status(tid, "Seccomp_filters")
	theirs, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", tid))
	ours, _ := os.ReadFile("/proc/self/cgroup")
	return count != "" && count == procfs.Status(os.Getpid(), "Seccomp_filters") && string(theirs) == string(ours)
}

// enterSeccomp handles the syscall-enter-stop of prctl or seccomp, and records any restriction that the call installs.
// It reports false if the thread must not be resumed.
func (t *tracer) enterSeccomp(th *thread) bool {
	c := &th.call
	var f filter
	switch prctl := c.name == sysPrctl; {
	case prctl && c.args[0] == unix.PR_SET_SECCOMP && c.args[1] == unix.SECCOMP_MODE_FILTER, !prctl && c.args[0] == unix.SECCOMP_SET_MODE_FILTER:
		size := c.abi.wordSize // of each member of struct sock_fprog
		f = make(filter, th.integer(c.args[2], 2))
		code := make([]byte, binary.Size(f))
		th.read(th.integer(c.args[2]+uint64(size), size), code)
		_, _ = binary.Decode(code, binary.LittleEndian, f)
	case prctl && (c.args[0] == unix.PR_SET_SECCOMP || c.args[0] == unix.PR_SET_SYSCALL_USER_DISPATCH && c.args[1] != 0):
	case !prctl && c.args[0] == unix.SECCOMP_SET_MODE_STRICT:
	default:
		return true
	}
	t.callWithOthersStopped(th, func() bool {
		value, alive := t.finishCall(th)
		if alive && value >= 0 {
			th.addFilter(f)
		}
		return alive
	})
	return false
}

// allows reports whether all the filters allow a call. next is the address after its instruction.
func (p *process) allows(c *abi, name sysName, next uint64, args ...uint64) bool {
	var all [6]uint64
	copy(all[:], args)
	data := slices.Concat(words(4, c.numbers[name], uint64(c.arch)), words(8, next), words(8, all[:]...)) // struct seccomp_data
	return !slices.ContainsFunc(p.filters, func(f filter) bool { return f.run(data)&unix.SECCOMP_RET_ACTION_FULL != unix.SECCOMP_RET_ALLOW })
}

// run interprets the instructions that seccomp accepts (seccomp_check_filter in kernel/seccomp.c).
func (f filter) run(data []byte) uint32 {
	var a, x uint32
	var scratch [unix.BPF_MEMWORDS]uint32
	for pc := 0; pc < len(f); pc++ {
		in := f[pc]
		operand, loaded := in.K, in.K
		if in.Code&unix.BPF_X != 0 {
			operand = x
		}
		switch mode := in.Code & 0xe0; {
		case mode == unix.BPF_ABS && uint64(in.K)+4 <= uint64(len(data)):
			loaded = binary.LittleEndian.Uint32(data[in.K:])
		case mode == unix.BPF_MEM:
			loaded = scratch[in.K%unix.BPF_MEMWORDS]
		case mode == unix.BPF_LEN:
			loaded = uint32(len(data))
		}
		switch op := in.Code & 0xf0; in.Code & 7 {
		case unix.BPF_LD:
			a = loaded
		case unix.BPF_LDX:
			x = loaded
		case unix.BPF_ST:
			scratch[in.K%unix.BPF_MEMWORDS] = a
		case unix.BPF_STX:
			scratch[in.K%unix.BPF_MEMWORDS] = x
		case unix.BPF_ALU:
			if op == unix.BPF_DIV && operand == 0 {
				return unix.SECCOMP_RET_KILL_THREAD
			}
			a = calculate(op, a, operand)
		case unix.BPF_JMP:
			switch {
			case op == unix.BPF_JA:
				pc += int(in.K)
			case op == unix.BPF_JEQ && a == operand, op == unix.BPF_JGT && a > operand, op == unix.BPF_JGE && a >= operand,
				op == unix.BPF_JSET && a&operand != 0:
				pc += int(in.Jt)
			default:
				pc += int(in.Jf)
			}
		case unix.BPF_RET:
			if in.Code&unix.BPF_A != 0 {
				return a
			}
			return in.K
		case unix.BPF_MISC:
			if op == unix.BPF_TXA {
				a = x
			} else {
				x = a
			}
		}
	}
	return unix.SECCOMP_RET_KILL_THREAD
}

func calculate(op uint16, a, b uint32) uint32 {
	switch op {
	case unix.BPF_ADD:
		return a + b
	case unix.BPF_SUB:
		return a - b
	case unix.BPF_MUL:
		return a * b
	case unix.BPF_DIV:
		return a / b
	case unix.BPF_AND:
		return a & b
	case unix.BPF_OR:
		return a | b
	case unix.BPF_XOR:
		return a ^ b
	case unix.BPF_LSH:
		return a << (b & 31)
	case unix.BPF_RSH:
		return a >> (b & 31)
	}
	return -a
}
