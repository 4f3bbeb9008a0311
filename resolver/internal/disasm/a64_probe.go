package disasm

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/arch/a64"
)

// An exclusive store fails if any exception has been taken since its load, and the program then tries again. With a
// probe between them it would do so for ever. So the load, the store and the branch that retries count as one
// operation, which has no loop in it and takes no probe.

// longestExclusive is how far a store may lie from its load: the architecture promises progress within 128 bytes.
const longestExclusive = 128

func (t *Text) wordAt(at addr.Link) a64.Word { return wordOf(Inst{Bytes: t.Bytes(at, 4)}) }

// isRetry reports whether the instruction at an address jumps back to an exclusive load if the store before it failed.
func (t *Text) isRetry(at addr.Link) bool {
	w := t.wordAt(at)
	if !w.IsZeroBranch() || !w.Bit(24) { // cbnz
		return false
	}
	store := t.wordAt(at - 4)
	return store.IsStoreExclusive() && store.Rm() == w.Rd() && t.wordAt(at+addr.Link(w.Distance())).IsLoadExclusive()
}

// exclusiveNear returns the first exclusive access that straight code leads to from an address, in steps of 4 or -4.
func (t *Text) exclusiveNear(at addr.Link, step int64) a64.Word {
	for range longestExclusive / 4 {
		at += addr.Link(step)
		in, ok := t.Decode(at)
		if !ok || !in.falls() || in.Flow == Call {
			break
		}
		if w := wordOf(in); w.IsExclusive() {
			return w
		}
	}
	return 0
}

// mayRestart reports whether an instruction makes an operand in the temporary register of Go's assembler. Preemption
// does not keep that register, so it resumes a goroutine at the start of the sequence (cmd/internal/obj/arm64, isRestartable).
func (t *Text) mayRestart(in Inst) bool {
	const temporary = 27
	w := wordOf(in)
	return w.IsImmediateOp() && w.Rd() == temporary && t.IsGo != nil && t.IsGo(in.At)
}

// The hints that the kernel steps, by number: nop, xpaclri, those that sign a pointer, and bti.
const steppableHints uint64 = 1<<0 | 1<<7 | 1<<8 | 1<<10 | 15<<24 | 0x55<<32

// unprobeableARM64 has the facts from arch/arm64/kernel/probes/decode-insn.c in Linux.
func (t *Text) unprobeableARM64(in Inst) string {
	switch w := wordOf(in); {
	case w.IsExclusive():
		return "the kernel refuses an exclusive load or store"
	case t.isRetry(in.At), t.exclusiveNear(in.At, -4).IsLoadExclusive() && t.exclusiveNear(in.At, 4).IsStoreExclusive():
		return "it lies in an atomic sequence, which a probe would keep from ever succeeding"
	case t.mayRestart(in):
		return "Go runs it again if it preempts the goroutine there, so one pass could be two events"
	case isSimulated(w), isSteppable(w):
		return ""
	case w.IsLiteralLoad():
		return "the kernel refuses the load of a literal"
	case in.Flow == Stop, w.IsException():
		return "the kernel refuses an instruction that traps"
	case w.IsRegisterBranch() && w.Bit(11):
		return "the kernel refuses a jump that authenticates its address"
	case w.IsHint():
		return "the kernel refuses this hint"
	case w.IsSystemWrite():
		return "the kernel refuses a write to a system register"
	case w.IsCopyOrSet():
		return "the kernel cannot step an instruction that copies or sets memory"
	}
	return notKnownSafe
}

// isSimulated reports whether every kernel does the work of w itself: adr, adrp and the branches of Armv8.0.
func isSimulated(w a64.Word) bool {
	isPlainJump := w&0xff9ffc1f == 0xd61f0000 && w.Field(21, 2) != 3 // br, blr and ret
	return w.IsADR() || w.IsDirectBranch() || w.IsZeroBranch() || w.IsBitBranch() || w.IsFlagBranch() && !w.Bit(4) || isPlainJump
}

// isSteppable reports whether every kernel steps a copy of w, and that does the same at any address. The kernel takes
// what it does not know for such an instruction, so one from a later extension, which may branch, is left out.
func isSteppable(w a64.Word) bool {
	const daif = 0xd53b4220
	switch {
	case w.IsHint():
		return steppableHints>>w.Field(5, 7)&1 != 0
	case w.IsSystemRead():
		return w&^31 != daif
	}
	return w.IsComputation() && !w.IsADR() || w.IsPlainMemoryOp() || w.IsScalableOp() || w.IsBarrier() || w.IsMaintenance()
}

// changesARM64 is changes.
func changesARM64(in Inst) (regs []arch.Reg, stores, known bool) {
	w := wordOf(in)
	_, regs = w.Operands()
	if w.IsHint() { // it may authenticate
		regs = append(regs, 16, 17, a64.Link)
	}
	if w.IsVectorOp() || w.IsMemoryOp() && w.Bit(26) {
		first := arch.ARM64.Go.FirstFloat
		regs = append(regs, first+w.Rd(), first+w.Ra())
		for n := arch.Reg(1); n < 4 && w.IsMemoryOp() && !w.Bit(28) && !w.Bit(29); n++ { // ld4 and its kin
			regs = append(regs, first+(w.Rd()+n)%32)
		}
	}
	if w.IsExclusive() || w.IsLiteralLoad() || w.IsComputation() && w.Bit(29) && !w.SetsSP() { // as in cmp
		regs = slices.DeleteFunc(regs, func(r arch.Reg) bool { return r == a64.Zero })
	}
	access, isPlain := w.Access()
	stores = w.IsMemoryOp() && !w.IsLiteralLoad() && !w.IsLoadExclusive() && (!isPlain || !access.Load)
	known = w.IsComputation() || w.IsPlainMemoryOp() || w.IsExclusive() || w.IsLiteralLoad() || w.IsCopyOrSet() ||
		w.IsHint() || w.IsSystemWrite() || w.IsSystemRead()
	return append(regs, arch.ARM64.Flags), stores, known && in.Flow == Next
}

// storesARM64 is Stores.
func storesARM64(w a64.Word) bool {
	a, ok := w.Access()
	return ok && !a.Load && w.Rn() != arch.ARM64.SP
}

// sameTargetARM64 is SameTarget.
func sameTargetARM64(v, w a64.Word) bool {
	a, _ := v.Access()
	b, _ := w.Access()
	return v.Rn() == w.Rn() && a.Offset == b.Offset && a.Size == b.Size && a.Indexed == b.Indexed && (!a.Indexed || v.Rm() == w.Rm())
}
