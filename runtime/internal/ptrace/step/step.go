// Package step gets a thread past an x86 instruction whose first byte a breakpoint has replaced, and leaves the
// breakpoint in place for the other threads.
//
// [Inst.Emulate] does the work of the common instructions on the registers. For any other, [Inst.Relocate] writes
// code that has the same effect at another address and then jumps back. Neither needs a second stop.
package step

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"probescript/internal/x86"
)

// Inst is an instruction that can be stepped.
type Inst struct {
	x86.Layout
	code []byte
	long bool
	kind kind
}

type kind uint8

const (
	other kind = iota
	nop
	push
	move
	ret
	jump
	branch
	loop
	call
	callIndirect
)

// Decode reads the instruction at the start of code, which is of x86-64 if long is set. Its error says why the
// instruction cannot be stepped.
func Decode(code []byte, long bool) (*Inst, error) {
	l, ok := x86.Decode(code, long)
	if !ok {
		return nil, errors.New("there is no valid instruction there")
	}
	in := &Inst{Layout: l, code: slices.Clone(code[:l.Size]), long: long}
	if l.Vector {
		return in, nil
	}
	plain := !l.Has(0x66) || l.REX&8 != 0
	switch op := int(l.Table)<<8 | int(l.Opcode); {
	case op == 0xcc, op == 0xcd, op == 0xce, op == 0xf1, op == 0x105, op == 0x134:
		return nil, errors.New("ptrace cannot probe a trap or a system call instruction; probe the one before or after it")
	case op == 0x9a, op == 0xff && l.Reg == 3, op == 0xc7 && code[l.Length] == 0xf8, l.FromPC && l.Has(0x67):
		return nil, errors.New("ptrace cannot move this instruction; probe the one before or after it")
	case op == 0x90 && l.REX&1 == 0, op == 0x11f, op == 0x11e && l.Has(0xf3) && code[l.Length]&0xfe == 0xfa:
		in.kind = nop
	case op&^7 == 0x50 && plain:
		in.kind = push
	case op&^2 == 0x89 && plain && code[l.Length] >= 0xc0:
		in.kind = move
	case op == 0xc3 && plain:
		in.kind = ret
	case op == 0xe9, op == 0xeb:
		in.kind = jump
	case op&^0xf == 0x70, op&^0xf == 0x180:
		in.kind = branch
	case op&^3 == 0xe0:
		in.kind = loop
	case op == 0xe8:
		in.kind = call
	case op == 0xff && l.Reg == 2:
		in.kind = callIndirect
	}
	if in.kind >= jump && !plain {
		return nil, errors.New("ptrace cannot move a 16-bit jump; probe the instruction before it")
	}
	return in, nil
}

// Memory is a thread's memory, with the rights that the thread has to it. Each method does all of p, or reports false.
type Memory interface {
	Load(at uint64, p []byte) bool
	Store(at uint64, p []byte) bool
}

var le = binary.LittleEndian

// Emulate runs the instruction, which lies at r[PC]. It reports false, and changes nothing, if the CPU must do it.
func (in *Inst) Emulate(r *Regs, m Memory) bool {
	next, size := r[PC]+uint64(in.Size), uint64(4)
	if in.long {
		size = 8
	}
	var word [8]byte
	switch in.kind {
	case nop:
	case push, call:
		value := next
		if in.kind == push {
			value = r[numbered[in.Opcode&7|in.REX&1<<3]]
		} else {
			next = in.target(r[PC])
		}
		if le.PutUint64(word[:], value); !m.Store(r[SP]-size, word[:size]) {
			return false
		}
		r[SP] -= size
	case ret:
		if !m.Load(r[SP], word[:size]) {
			return false
		}
		next, r[SP] = le.Uint64(word[:]), r[SP]+size
	case move:
		from, to := numbered[in.Reg|in.REX&4<<1], numbered[in.code[in.Length]&7|in.REX&1<<3]
		if in.Opcode&2 != 0 {
			from, to = to, from
		}
		if r[to] = r[from]; in.REX&8 == 0 {
			r[to] &= math.MaxUint32
		}
	case jump, branch:
		if in.kind == jump || r.holds(in.Opcode) {
			next = in.target(r[PC])
		}
	default:
		return false
	}
	r[PC] = next
	return true
}

// target returns where a relative jump or call at an address leads.
func (in *Inst) target(at uint64) uint64 {
	to := at + uint64(in.Size) + uint64(in.Distance(in.code))
	if !in.long {
		to &= math.MaxUint32
	}
	return to
}
