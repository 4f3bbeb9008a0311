package plan

import (
	"encoding/binary"
	"slices"

	"probescript/internal/value"
)

// StackKey is a word that stands for the chain of a Stack capture with this Max and Innermost, in this process. The plan must have
// that capture. It is Unsupported where the capture would be a copy, as it always is in the interpreter. It is for a [TakeStack],
// or for a whole word of the Key of a [Tally], whose hits then come with their Stack.
type StackKey struct {
	// PC is the address of the innermost frame.
	PC        Expr
	Max       int
	Innermost FrameRule
}

func (e StackKey) mapOperands(f func(Expr) Expr) Expr { return StackKey{f(e.PC), e.Max, e.Innermost} }

// IsByStack reports whether the key has a StackKey.
func (t *Tally) IsByStack() bool {
	return slices.ContainsFunc(t.Key, func(e Expr) bool {
		_, ok := e.(StackKey)
		return ok
	})
}

// Key returns the StackKey of a plan's stack. It is false if that is always copied, or may find no room in its record.
func (b *Backtrace) Key(p *Plan) (StackKey, bool) {
	stack, pc := p.Captures[b.Copy.Capture], p.Captures[b.Registers[b.CPU.PC].Capture]
	return StackKey{pc.From, stack.Max, stack.Innermost}, stack.Innermost != FrameRule{} && p.RecordSize() < MaxRecord
}

// CapturesIn returns a plan's captures, with a constant in place of each that the stack does not need.
func (b *Backtrace) CapturesIn(p *Plan) []Capture {
	needed := slices.Repeat([]Capture{{From: Const(0)}}, len(p.Captures))
	needed[b.Copy.Capture] = p.Captures[b.Copy.Capture]
	for _, register := range b.Registers {
		needed[register.Capture] = p.Captures[register.Capture]
	}
	return needed
}

// Chain is what a StackKey stood for.
type Chain struct {
	PID int32
	PC  uint64
	// Callers are as in an Unwound capture.
	Callers []byte
}

// DecodeChain returns what Decode would for a record with that chain.
func (b *Backtrace) DecodeChain(c *Chain, u Unwinder) value.Value {
	pc := b.Registers[b.CPU.PC].Capture
	n := max(pc, b.Copy.Capture) + 1
	data := append(make([]byte, 9*n, 9*n+len(c.Callers)), c.Callers...)
	binary.LittleEndian.PutUint64(data[8*pc:], c.PC)
	binary.LittleEndian.PutUint64(data[8*b.Copy.Capture:], uint64(9*n)|uint64(len(c.Callers))<<32)
	data[8*n+b.Copy.Capture] = byte(Unwound)
	return b.Decode(Record{Captures: n, Data: data, Unwinder: u})
}
