package code

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/cpu"
)

// An exclusive store fails if any exception has been taken since its load, and the program then tries again. With a
// probe between them it would do so for ever. So the load, the store and the branch that retries count as one
// operation, which has no loop in it and takes no probe.

// longestExclusive is how far a store may lie from its load: the architecture promises progress within 128 bytes.
const longestExclusive = 128

func (t *Text) wordAt(at addr.Link) a64 { return wordOf(Inst{Bytes: t.Bytes(at, 4)}) }

// isRetry reports whether the instruction at an address jumps back to an exclusive load if the store before it failed.
func (t *Text) isRetry(at addr.Link) bool {
	w := t.wordAt(at)
	if w&0x7f000000 != 0x35000000 { // cbnz
		return false
	}
	store := t.wordAt(at - 4)
	return store.isStoreExclusive() && store.rm() == w.rd() && t.wordAt(at+scaled(uint32(w>>5), 19, 4)).isLoadExclusive()
}

// exclusiveNear returns the first exclusive access that straight code leads to from an address, in steps of 4 or -4.
func (t *Text) exclusiveNear(at addr.Link, step int64) a64 {
	for range longestExclusive / 4 {
		at += addr.Link(step)
		in, ok := t.Decode(at)
		if !ok || !in.Falls() || in.Flow == Call {
			break
		}
		if w := wordOf(in); w.isExclusive() {
			return w
		}
	}
	return 0
}

// The hints that the kernel steps, by number: nop, xpaclri, those that sign a pointer, and bti.
const steppableHints uint64 = 1<<0 | 1<<7 | 1<<8 | 1<<10 | 15<<24 | 0x55<<32

// unprobeableARM64 follows arch/arm64/kernel/probes/decode-insn.c in Linux.
func (t *Text) unprobeableARM64(in Inst) string {
	switch w := wordOf(in); {
	case w.isExclusive():
		return "the kernel refuses an exclusive load or store"
	case t.isRetry(in.At), t.exclusiveNear(in.At, -4).isLoadExclusive() && t.exclusiveNear(in.At, 4).isStoreExclusive():
		return "it lies in an atomic sequence, which a probe would keep from ever succeeding"
	case w.isLiteralLoad():
		return "the kernel refuses the load of a literal"
	case in.Flow == Stop, w>>24 == 0xd4:
		return "the kernel refuses an instruction that traps"
	case w&0xfe000800 == 0xd6000800:
		return "the kernel refuses a jump that authenticates its address"
	case w.isHint() && steppableHints>>w.field(5, 7)&1 == 0:
		return "the kernel refuses this hint"
	case w&0xfff8f01f == 0xd500401f, w&0xfff00000 == 0xd5100000:
		return "the kernel refuses a write to a system register"
	case w&0x3b200c00 == 0x19000400:
		return "the kernel cannot step an instruction that copies or sets memory"
	}
	return ""
}

// changesARM64 is Changes, for any instruction that goes on to the next without entering the kernel.
func changesARM64(in Inst) (regs []cpu.Reg, stores, known bool) {
	w := wordOf(in)
	_, regs = w.operands()
	if w.isHint() { // it may authenticate
		regs = append(regs, 17, linkARM64)
	}
	if w.isVectorOp() || w.isMemoryOp() && w.bit(26) {
		regs = append(regs, cpu.ARM64.Go.FirstFloat+w.rd(), cpu.ARM64.Go.FirstFloat+w.ra())
	}
	if w.isExclusive() || w.isLiteralLoad() {
		regs = slices.DeleteFunc(regs, func(r cpu.Reg) bool { return r == zeroARM64 })
	}
	stores = w.isMemoryOp() && !w.isLiteralLoad() && !w.isLoadExclusive()
	return append(regs, cpu.ARM64.Flags), stores, in.Flow == Next && w>>24 != 0xd4
}

// storesARM64 is Stores.
func storesARM64(w a64) bool {
	a, ok := w.access()
	return ok && !a.load && w.rn() != cpu.ARM64.SP
}

// sameTargetARM64 is SameTarget.
func sameTargetARM64(v, w a64) bool {
	a, _ := v.access()
	b, _ := w.access()
	return v.rn() == w.rn() && a.offset == b.offset && a.size == b.size && a.indexed == b.indexed && (!a.indexed || v.rm() == w.rm())
}
