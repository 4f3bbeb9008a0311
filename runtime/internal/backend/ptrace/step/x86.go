package step

import (
	"errors"
	"math"
	"slices"

	"probescript/internal/arch/x86"
)

// x86Inst is an instruction of x86-64, if long is set, or of i386.
type x86Inst struct {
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

func decodeX86(code []byte, long bool) (Inst, error) {
	l, ok := x86.Decode(code, long)
	if !ok {
		return nil, errInvalid
	}
	in := &x86Inst{Layout: l, code: slices.Clone(code[:l.Size]), long: long}
	if l.Encoding == x86.REX2 || l.Extended {
		return nil, unmovable("an instruction of APX")
	}
	if l.Vector {
		return in, nil
	}
	plain := !l.Has(0x66) || l.REX&8 != 0
	switch op := int(l.Table)<<8 | int(l.Opcode); {
	case op == 0xcc, op == 0xcd, op == 0xce, op == 0xf1, op == 0x105, op == 0x134:
		return nil, errTrap
	case op == 0x9a, op == 0xff && l.Reg == 3, op == 0xc7 && code[l.Length] == 0xf8, l.FromPC && l.Has(0x67):
		return nil, unmovable("this instruction")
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

func (in *x86Inst) Emulate(r *Regs, m Machine) bool {
	next, size := r.Word[IP]+uint64(in.Size), uint64(4)
	if in.long {
		size = 8
	}
	var word [8]byte
	switch in.kind {
	case nop:
	case push, call:
		value := next
		if in.kind == push {
			value = r.Word[numbered[in.Opcode&7|in.REX&1<<3]]
		} else {
			next = in.target(r.Word[IP])
		}
		if le.PutUint64(word[:], value); !m.Store(r.Word[SP]-size, word[:size]) {
			return false
		}
		r.Word[SP] -= size
	case ret:
		if !m.Load(r.Word[SP], word[:size]) {
			return false
		}
		next, r.Word[SP] = le.Uint64(word[:]), r.Word[SP]+size
	case move:
		from, to := numbered[in.Reg|in.REX&4<<1], numbered[in.code[in.Length]&7|in.REX&1<<3]
		if in.Opcode&2 != 0 {
			from, to = to, from
		}
		if r.Word[to] = r.Word[from]; in.REX&8 == 0 {
			r.Word[to] &= math.MaxUint32
		}
	case jump, branch:
		if in.kind == jump || r.holds(in.Opcode) {
			next = in.target(r.Word[IP])
		}
	default:
		return false
	}
	r.Word[IP] = next
	return true
}

// target returns where a relative jump or call at an address leads.
func (in *x86Inst) target(at uint64) uint64 {
	to := at + uint64(in.Size) + uint64(in.Distance(in.code))
	if !in.long {
		to &= math.MaxUint32
	}
	return to
}

func (in *x86Inst) MayCallOrReturn() bool {
	return in.kind == call || in.kind == callIndirect || !in.Vector && in.Table == 0 && in.Opcode&^1 == 0xc2
}

// RunTo is for pushf, which would save the trap flag, and for string instructions, which trap at each repetition.
func (in *x86Inst) RunTo() uint64 {
	if op := in.Opcode; !in.Vector && in.Table == 0 && (op == 0x9c || op >= 0xa4 && op <= 0xaf) {
		return uint64(in.Size)
	}
	return 0
}
