package seccomp

import (
	"testing"

	"golang.org/x/sys/unix"
)

func op(code uint16, k uint32) unix.SockFilter { return unix.SockFilter{Code: code, K: k} }

func TestOnlyAllowAllows(t *testing.T) {
	for action, want := range map[uint32]bool{
		unix.SECCOMP_RET_ALLOW: true, unix.SECCOMP_RET_ALLOW | 5: true, unix.SECCOMP_RET_LOG: false,
		unix.SECCOMP_RET_TRACE: false, unix.SECCOMP_RET_USER_NOTIF: false, unix.SECCOMP_RET_KILL_PROCESS: false,
	} {
		if got := (Filter{op(unix.BPF_RET, action)}).Allows(Data{}); got != want {
			t.Errorf("action %#x gave %t", action, got)
		}
	}
}

// The offsets are those of struct seccomp_data in seccomp(2).
func TestLayoutOfData(t *testing.T) {
	data := Data{Number: 1, Arch: 2, PC: 4<<32 | 3, Args: [6]uint64{0: 6<<32 | 5, 5: 8<<32 | 7}}
	for offset, want := range map[uint32]uint32{0: 1, 4: 2, 8: 3, 12: 4, 16: 5, 20: 6, 56: 7, 60: 8} {
		f := Filter{
			op(unix.BPF_LD|unix.BPF_ABS, offset), {Code: unix.BPF_JMP | unix.BPF_JEQ, K: want, Jf: 1}, op(unix.BPF_RET, unix.SECCOMP_RET_ALLOW),
		}
		if !f.Allows(data) {
			t.Errorf("the word at offset %d is not %d", offset, want)
		}
	}
}

func TestArithmetic(t *testing.T) {
	for code, want := range map[uint16]uint32{
		unix.BPF_ADD: 25, unix.BPF_SUB: 19, unix.BPF_MUL: 66, unix.BPF_DIV: 7, unix.BPF_AND: 2, unix.BPF_OR: 23,
		unix.BPF_XOR: 21, unix.BPF_LSH: 176, unix.BPF_RSH: 2, unix.BPF_NEG: 1<<32 - 22,
	} {
		f := Filter{op(unix.BPF_LD|unix.BPF_IMM, 22), op(unix.BPF_ALU|code, 3), op(unix.BPF_RET|unix.BPF_A, 0)}
		if got := f.run(nil); got != want {
			t.Errorf("operation %#x on 22 and 3 gave %d, want %d", code, got, want)
		}
	}
}
