// Package seccomp evaluates seccomp filters as the kernel does, to learn whether a system call would be allowed without
// making it. It assumes a little-endian machine.
package seccomp

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Filter is a program of classic BPF. The empty one allows nothing.
type Filter []unix.SockFilter

// Data is struct seccomp_data, the input of a filter (seccomp(2)).
type Data struct {
	// Arch is an AUDIT_ARCH value.
	Number, Arch uint32
	// PC is the address after the system call instruction.
	PC   uint64
	Args [6]uint64
}

// Allows reports whether the filter returns SECCOMP_RET_ALLOW. Every other action, even a log entry, is an effect that
// the call would have on the program or its supervisor.
func (f Filter) Allows(d Data) bool {
	data, _ := binary.Append(nil, binary.LittleEndian, d) // It fails only for a type without a fixed size.
	return f.run(data)&unix.SECCOMP_RET_ACTION_FULL == unix.SECCOMP_RET_ALLOW
}

// run interprets the instructions that seccomp accepts (seccomp_check_filter in kernel/seccomp.c).
func (f Filter) run(data []byte) uint32 {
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
