package plan

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/value"
)

// Backtrace is the shape of a stack: a thread's registers and the top of its stack, which are unwound when the value
// is asked for.
type Backtrace struct {
	CPU *arch.CPU
	// Site is the frames of the probed instruction, innermost first, without their Target. They are known before
	// any hit, and better than from its address alone.
	Site []value.Frame
	// Registers are Word captures, and Copy is a Stack capture.
	Registers map[arch.Reg]CaptureRef
	Copy      CaptureRef
	// CopyStart returns how far above the captured stack pointer the copy begins, which is not 0 where the probe had
	// to move over an instruction that changes it. It is false if that is not known.
	CopyStart func() (int64, bool)
}

// Unwinder knows what code the process that made a record had mapped at that moment.
type Unwinder interface {
	// Unwind returns a list of frames whose Stack is set. Its parts are shared: do not change them.
	Unwind(b *Backtrace, r Record) value.Value
	// Symbol names the function or the global at an address. Dynamic is the address of the dynamic section of the nearest
	// object that was loaded at the hit, or 0 if that is not known.
	Symbol(at, dynamic addr.Runtime) value.Value
	// FileAt returns the resolver's own description of the file whose code or data is at an address, or nil, and the link
	// address there.
	FileAt(at addr.Runtime) (file any, link addr.Link)
}

// Decode implements Shape.
func (b *Backtrace) Decode(r Record) value.Value {
	if r.Unwinder == nil {
		return value.Value{Why: value.Reason{Code: value.CodeUnsupported, Sentence: "a stack cannot be unwound without the mappings of its process"}}
	}
	return r.Unwinder.Unwind(b, r)
}
