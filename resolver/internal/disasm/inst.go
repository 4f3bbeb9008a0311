package disasm

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
)

// Flow is what an instruction does to the program counter.
type Flow uint8

// The kinds of flow.
const (
	Next   Flow = iota
	Call        // then on to the next instruction
	Jump        // always
	Branch      // a jump on a condition
	Return
	Stop // a trap, or data among the code
)

// Inst is one instruction.
type Inst struct {
	At addr.Link
	// Target is where a direct call, jump or branch goes. It is 0 for one through a register or memory.
	Target addr.Link
	Bytes  []byte
	Flow   Flow
	// Nop says that it does nothing, like the padding between blocks.
	Nop bool
	// Patched says that the kernel or the dynamic linker may change it, so that Bytes do not say what it does.
	Patched bool
	// Predicate is set only in a Graph.
	Predicate Predicate
}

// End is the address after the instruction.
func (in Inst) End() addr.Link { return in.At + addr.Link(len(in.Bytes)) }

// falls reports whether control can go on to End.
func (in Inst) falls() bool { return in.Flow == Next || in.Flow == Call || in.Flow == Branch }

// GoesOn reports whether control always passes straight on to End.
func (in Inst) GoesOn() bool {
	return in.Flow == Next || in.Flow == Jump && in.Target == in.End() && !in.Patched
}

// Memory gives up to n bytes of a file, as they are loaded at an address.
type Memory func(at addr.Link, n int) []byte

// Text is the code of one file.
type Text struct {
	CPU *arch.CPU
	// Bytes reads the file.
	Bytes Memory
	// Pointer reads a word of the file that holds an address, after relocation.
	Pointer func(at addr.Link) addr.Link
	// Mode says, on ARM and arm64, what lies at an address.
	Mode func(at addr.Link) Mode
	// IsGo, which may be nil, reports whether the Go toolchain made the code at an address.
	IsGo func(at addr.Link) bool
	// GOT is the address to which i386 code is relative when it is position-independent.
	GOT addr.Link
	// Relocated are the addresses, in order, at which the dynamic linker changes the code.
	Relocated []addr.Link
	// Patcher is nil outside the kernel.
	Patcher Patcher
}

// Patcher knows how the kernel's code differs from its file.
type Patcher interface {
	// Patch gives an instruction the flow that it may have as it runs.
	Patch(Inst) Inst
	// Refusal says why the kernel takes no kprobe on an instruction, or returns "".
	Refusal(Inst) string
}

// Mode is what an ARM mapping symbol says of the bytes after it.
type Mode uint8

// The modes.
const (
	ModeNative Mode = iota
	ModeThumb
	ModeData
)

const longestInst = 15

// Decode returns the instruction at an address. It is false where the bytes are not one.
func (t *Text) Decode(at addr.Link) (Inst, bool) {
	in, ok := t.decode(at)
	if ok && t.Patcher != nil {
		in = t.Patcher.Patch(in)
	}
	if i, _ := slices.BinarySearch(t.Relocated, at); i < len(t.Relocated) && t.Relocated[i] < in.End() {
		in.Patched = true
	}
	return in, ok
}

func (t *Text) decode(at addr.Link) (Inst, bool) {
	b := t.Bytes(at, longestInst)
	if t.isX86() {
		return decodeX86(at, b, t.CPU == arch.AMD64)
	}
	switch mode := t.Mode(at); {
	case mode == ModeData && len(b) > 0:
		return Inst{At: at, Bytes: b[:1], Flow: Stop}, true
	case mode == ModeThumb && t.CPU == arch.ARM:
		return decodeThumb(at, b)
	case len(b) < 4 || at%4 != 0:
		return Inst{}, false
	case t.CPU == arch.ARM64:
		return decodeARM64(at, b[:4]), true
	}
	return decodeARM(at, b[:4]), true
}

func (t *Text) isX86() bool { return t.CPU == arch.AMD64 || t.CPU == arch.I386 }

// Unprobeable says why no probe may be put on in, or returns "". An instruction is accepted only if it is of a class
// that every supported kernel handles. A kernel refuses others, in silence if the file is mapped later, or changes what
// they do.
func (t *Text) Unprobeable(in Inst) string {
	if t.Patcher != nil {
		if why := t.Patcher.Refusal(in); why != "" || t.isX86() { // kprobes step over what uprobes cannot
			return why
		}
	}
	switch {
	case in.Patched && t.Patcher == nil:
		return "the dynamic linker relocates this instruction, and the kernel would run it as it is in the file"
	case t.CPU == arch.ARM64:
		return t.unprobeableARM64(in)
	case t.isX86():
		return t.unprobeableX86(in)
	}
	return ""
}

// changes returns the registers that an instruction may change, and whether it may write memory. It knows most of the
// instructions that cannot be probed.
func (t *Text) changes(in Inst) (regs []arch.Reg, stores, known bool) {
	switch {
	case in.Nop || in.Flow == Jump || IsEndbr(in):
		return nil, false, true
	case in.Patched && t.Patcher != nil: // a relocation changes only an operand's address
		return nil, false, false
	case t.CPU == arch.ARM64:
		return changesARM64(in)
	case t.isX86():
		return t.changesX86(in)
	}
	return nil, false, false
}

// Here returns the expression for a link address, to a plan at the instruction at.
func Here(c *arch.CPU, at, target addr.Link) plan.Expr {
	return plan.Plus(plan.Reg(c.PC), int64(target-at))
}

// Takes returns the condition, before in runs, that it will pass control to the address to. The condition is nil if it
// always does. The second result is false if no plan can express it.
func (t *Text) Takes(in Inst, to addr.Link) (plan.Expr, bool) {
	switch {
	case in.Patched && in.Flow == Branch:
		return nil, false
	case in.Flow == Branch && in.Target != in.End():
		taken := t.taken(in)
		if taken != nil && to != in.Target {
			taken = plan.Not(taken)
		}
		return taken, taken != nil
	case in.Flow == Jump && in.Target == 0:
		target := t.destination(in)
		if target == nil {
			return nil, false
		}
		return plan.Combine(plan.Eq, target, Here(t.CPU, in.At, to)), true
	}
	return nil, true
}

func (t *Text) taken(in Inst) plan.Expr {
	switch {
	case t.isX86():
		return takenX86(t.CPU, in)
	case t.CPU == arch.ARM64:
		return takenARM64(in)
	}
	return takenARM(in, t.Mode(in.At) == ModeThumb)
}

// destination returns the runtime address to which an indirect jump or call will go, or nil if no plan can express it.
func (t *Text) destination(in Inst) plan.Expr {
	switch {
	case t.isX86():
		if x, ok := t.x86(in); ok {
			return t.Start(in.At).read(x, x.Args[0], t.CPU.WordSize)
		}
	case t.CPU == arch.ARM64:
		return plan.Reg(word32(in.Bytes) >> 5 & 31)
	}
	return nil
}
