// Package step gets a thread past an instruction that a breakpoint has replaced, and leaves the breakpoint in place
// for the other threads.
//
// [Inst.Emulate] does the work of some instructions on the registers: on x86 the common ones, and on ARM those that
// depend on their address. For any other, [Inst.Relocate] writes code that has the same effect at another address and
// then goes back. Nothing here depends on the host.
package step

import (
	"encoding/binary"
	"errors"
	"fmt"

	"probescript/internal/arch"
	"probescript/internal/arch/x86"
)

// Set is an instruction set.
type Set uint8

// The instruction sets. A program for arch.ARM may mix the last two.
const (
	AMD64 Set = iota
	I386
	ARM64
	ARM
	Thumb
)

// The breakpoints of ARM and Thumb are bkpt, which unlike udf also traps where an IT block skips it. That of ARM begins
// with one of Thumb, so that it traps in code whose set was mistaken.
var sets = [...]struct {
	name   string
	cpu    *arch.CPU
	pc, sp int
	trap   string
}{
	AMD64: {"x86-64", arch.AMD64, IP, SP, "\xcc"},
	I386:  {"i386", arch.I386, IP, SP, "\xcc"},
	ARM64: {"arm64", arch.ARM64, ARMPC, 31, brk},
	ARM:   {"ARM", arch.ARM, ARMPC, 13, "\x70\xbe\x20\xe1"},
	Thumb: {"Thumb", arch.ARM, ARMPC, 13, thumbBkpt},
}

const (
	brk       = "\x00\x00\x20\xd4"
	thumbBkpt = "\x00\xbe"

	// Longest bounds the size of an instruction.
	Longest = x86.Longest
	// MaxCode bounds the size of a Copy.
	MaxCode = 64
)

// At returns the set of the code that a pointer leads to, and its address. On ARM an odd pointer is one to Thumb code.
func At(c *arch.CPU, pointer uint64) (Set, uint64) {
	if c == arch.ARM && pointer&1 != 0 {
		return Thumb, pointer - 1
	}
	s := AMD64
	for sets[s].cpu != c {
		s++
	}
	return s, pointer
}

func (s Set) String() string { return sets[s].name }

// CPU returns the table of the programs that use the set.
func (s Set) CPU() *arch.CPU { return sets[s].cpu }

// Trap returns the bytes of a breakpoint. No instruction is shorter, and each lies at a multiple of that size.
func (s Set) Trap() string { return sets[s].trap }

// Decode reads the instruction at the start of code. Its error says why the instruction cannot be stepped.
func (s Set) Decode(code []byte) (Inst, error) {
	switch {
	case len(code) < len(s.Trap()):
		return nil, errInvalid
	case s == ARM64:
		return decodeARM64(code)
	case s == ARM:
		return decodeARM(code)
	case s == Thumb:
		return decodeThumb(code)
	}
	return decodeX86(code, s == AMD64)
}

var (
	errInvalid = errors.New("there is no valid instruction there")
	errTrap    = errors.New("ptrace cannot probe a trap or a system call instruction; probe the one before or after it")
)

func unmovable(what string) error {
	return fmt.Errorf("ptrace cannot move %s; probe the one before or after it", what)
}

// Regs are a thread's registers.
type Regs struct {
	Set Set
	// Word begins as the pt_regs of a 64-bit kernel does, which arch.Register.Saved counts in.
	Word [34]uint64
}

// PC returns the program counter.
func (r *Regs) PC() uint64 { return r.Word[sets[r.Set].pc] }

// SetPC changes the program counter, and nothing else.
func (r *Regs) SetPC(at uint64) { r.Word[sets[r.Set].pc] = at }

// SP returns the stack pointer.
func (r *Regs) SP() uint64 { return r.Word[sets[r.Set].sp] }

// Machine is the rest of a thread, with the rights that the thread has to its memory. Each method does all of p, or
// reports false.
type Machine interface {
	Load(at uint64, p []byte) bool
	Store(at uint64, p []byte) bool
	// SetVectors writes to the vector registers of ARM or arm64, at an offset in their concatenation.
	SetVectors(offset int, p []byte) bool
}

// Inst is an instruction that can be stepped. Its methods take the registers of a thread that is about to run it.
type Inst interface {
	// Emulate runs it. It reports false, and changes nothing, if the CPU must do that.
	Emulate(r *Regs, m Machine) bool
	// Relocate returns code for the address to, for an instruction that Emulate declined. It is false if no code there
	// could reach the operands.
	Relocate(r *Regs, to uint64) (Copy, bool)
	// MayCallOrReturn is true of any that would push or pop a shadow stack, which neither of those does.
	MayCallOrReturn() bool
	// RunTo returns its size if it should run up to a breakpoint and not be single-stepped, or else 0.
	RunTo() uint64
}

// Copy is code that does what an instruction does, and goes on where that would.
type Copy struct {
	Code []byte
	// Exit, unless it is 0, says that no jump can lead back. It is then the size of the instruction, and a breakpoint
	// follows that, from which the tracer must move the thread.
	Exit uint64
}

var le = binary.LittleEndian
