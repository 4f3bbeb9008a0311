package plan

import (
	"crypto/sha256"

	"probescript/internal/addr"
	"probescript/internal/arch"
)

// Frame is one call on a stack. Its fields are zero where nothing says.
type Frame struct {
	Func, File string
	Line       int
	// Address is the instruction at which the call will go on, in the program or library at the path Target.
	// The calls that are inlined into a function share its address.
	Address addr.Link
	Target  string
}

// StackID is the same for two stacks exactly when they have the same frames, and end for the same reason.
type StackID [sha256.Size]byte

// Backtrace is the shape of a stack: a thread's registers and the top of its stack, which are unwound when the value
// is asked for.
type Backtrace struct {
	CPU *arch.CPU
	// Site is the frames of the probed instruction, innermost first, without their Target. They are known before
	// any hit, and better than from its address alone.
	Site []Frame
	// Registers are Word captures, and Copy is a Stack capture.
	Registers map[arch.Reg]Source
	Copy      Source
	// CopyStart returns how far above the captured stack pointer the copy begins, which is not 0 where the probe had
	// to move over an instruction that changes it. It is false if that is not known.
	CopyStart func() (int64, bool)
}

// Unwinder knows what code the process that made a record had mapped at that moment.
type Unwinder interface {
	// Unwind returns a list of frames whose Stack is set. Its parts are shared: do not change them.
	Unwind(b *Backtrace, r Record) Value
}

// Decode implements Shape.
func (b *Backtrace) Decode(r Record) Value {
	if r.Unwinder == nil {
		return Value{Why: Reason{CodeUnsupported, "a stack cannot be unwound without the mappings of its process"}}
	}
	return r.Unwinder.Unwind(b, r)
}
