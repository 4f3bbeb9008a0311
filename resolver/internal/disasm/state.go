package disasm

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
)

// State is what a straight run of instructions has done, in terms of the registers and the memory at its start. It
// lets a value that is described after the run, such as a parameter's stack slot, be read before it. It knows the
// instructions of x86 and arm64 prologues, and follows no store outside the stack.
type State struct {
	text *Text
	// Start is the first instruction of the run, and At the one after its last.
	Start, At addr.Link

	regs   map[arch.Reg]plan.Expr
	stores []store
	// storedAnywhere says that StepOver has passed a store to an unknown address.
	storedAnywhere bool
}

type store struct {
	base   plan.Expr
	offset int64
	size   int
	value  plan.Expr
	// pushed marks a push, which saves a register or only makes room.
	pushed bool
}

// unknown stands for a value that the state could not follow.
const unknown = plan.Fail(plan.Undefined)

// Start returns the state of a run that begins at an instruction.
func (t *Text) Start(at addr.Link) *State {
	return &State{text: t, Start: at, At: at, regs: map[arch.Reg]plan.Expr{}}
}

// Step adds the next instruction to the run. If it cannot, it returns false and leaves the state as it was.
func (s *State) Step() bool {
	in, ok := s.text.Decode(s.At)
	if ok = ok && !in.Patched && (in.Nop || IsEndbr(in) || s.stepX86(in) || s.text.CPU == arch.ARM64 && s.stepARM64(in)); ok {
		s.At = in.End()
	}
	return ok
}

// StepOver is like Step, but also accepts an instruction of which it knows only what may change. Once the run
// HasStored, Back is right only for expressions that read no memory.
func (s *State) StepOver() bool {
	in, ok := s.text.Decode(s.At)
	if ok && s.text.CPU == arch.ARM64 && s.text.isRetry(in.At) {
		s.At = in.End()
		return true
	}
	if !ok || !in.GoesOn() {
		return false
	}
	mayAuthenticate := s.text.CPU == arch.ARM64 && wordOf(in).IsHint() && !isSteppable(wordOf(in))
	if before := len(s.stores); !mayAuthenticate && s.Step() {
		for _, st := range s.stores[before:] { // the frame pointer's register may point anywhere
			s.storedAnywhere = s.storedAnywhere || st.base != plan.Expr(plan.Reg(s.text.CPU.SP))
		}
		return true
	}
	regs, stores, known := s.text.changes(in)
	if !known {
		x, ok := s.text.x86(in)
		return ok && !in.Patched && s.clobber(x)
	}
	for _, r := range regs {
		s.setReg(r, unknown)
	}
	s.At, s.storedAnywhere = in.End(), s.storedAnywhere || stores
	return true
}

// Back rewrites an expression for the end of the run into one for its start. It is false if the run lost the value.
// The register fixed, which need not be a real one, is replaced by value.
func (s *State) Back(e plan.Expr, fixed plan.Reg, value plan.Expr) (plan.Expr, bool) {
	e = plan.Rewrite(e, func(e plan.Expr) plan.Expr {
		switch e := e.(type) {
		case plan.Reg:
			if e == fixed {
				return value
			}
			return s.reg(arch.Reg(e))
		case plan.Load:
			return s.load(e.Addr, int(e.Size))
		}
		return e
	})
	return e, isKnown(e)
}

// Stored returns what the run has put in the size bytes at an address, which is in terms of its start. It is false
// if the run lost it. Bytes that the run did not write, or only pushed, are read from memory.
func (s *State) Stored(at plan.Expr, size int) (plan.Expr, bool) {
	unpushed := *s
	unpushed.stores = slices.DeleteFunc(slices.Clone(s.stores), func(st store) bool { return st.pushed })
	value := unpushed.load(at, size)
	return value, isKnown(value)
}

// Wrote counts the bytes, of the size at an address, that the run has written.
func (s *State) Wrote(at plan.Expr, size int) int {
	n := 0
	for i := range size {
		if s.latest(plan.Plus(at, int64(i)), 1) != nil {
			n++
		}
	}
	return n
}

func isKnown(e plan.Expr) bool {
	return !plan.Any(e, func(e plan.Expr) bool { return e == plan.Expr(unknown) })
}

func (s *State) reg(r arch.Reg) plan.Expr {
	if r == s.text.CPU.PC {
		return Here(s.text.CPU, s.Start, s.At)
	}
	if value, ok := s.regs[r]; ok {
		return value
	}
	return plan.Reg(r)
}

func (s *State) setReg(r arch.Reg, value plan.Expr) {
	const nodes, depth = 64, 16
	if !plan.Within(value, nodes, depth) {
		value = unknown
	}
	s.regs[r] = value
}

// latest returns the last store that overlaps the size bytes at an address. Addresses with different bases are taken
// to be apart: only the stack is written, and no pointer can lead into a frame that is still being made.
func (s *State) latest(at plan.Expr, size int) *store {
	base, offset := plan.SplitOffset(at)
	for i := len(s.stores) - 1; i >= 0; i-- {
		if st := &s.stores[i]; st.base == base && st.offset < offset+int64(size) && offset < st.offset+int64(st.size) {
			return st
		}
	}
	return nil
}

func (s *State) load(at plan.Expr, size int) plan.Expr {
	st := s.latest(at, size)
	if st == nil {
		return plan.Load{Addr: at, Size: uint8(size)}
	}
	if _, offset := plan.SplitOffset(at); st.offset <= offset && offset+int64(size) <= st.offset+int64(st.size) {
		return plan.Bits(st.value, 8*int(offset-st.offset), 8*size, false)
	}
	half := size / 2
	high := plan.Combine(plan.Shl, s.load(plan.Plus(at, int64(half)), half), plan.Const(8*half))
	return plan.Combine(plan.Or, s.load(at, half), high)
}

// store is false for an address outside the stack.
func (s *State) store(at plan.Expr, size int, value plan.Expr) bool {
	base, offset := plan.SplitOffset(at)
	c := s.text.CPU
	root := base
	if aligned, ok := base.(plan.Binary); ok && aligned.Op == plan.And {
		root, _ = plan.SplitOffset(aligned.X)
	}
	if root != plan.Reg(c.SP) && root != plan.Reg(c.FP) {
		return false
	}
	s.stores = append(s.stores, store{base: base, offset: offset, size: size, value: value})
	return true
}

// HasStored reports whether the run has written to memory.
func (s *State) HasStored() bool { return len(s.stores) > 0 || s.storedAnywhere }
