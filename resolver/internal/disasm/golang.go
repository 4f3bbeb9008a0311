package disasm

import (
	"bytes"
	"encoding/binary"

	"probescript/internal/addr"
	"probescript/internal/arch"
)

// A Go function begins by comparing its stack with a limit. If the stack is too small it calls runtime.morestack,
// which moves it, and then jumps back to the entry.

const (
	// maxStackCheck bounds the instructions of that comparison. A branch that comes later is not taken for a stack check.
	maxStackCheck = 12
	// maxMorestackPath bounds the instructions that spill, call morestack and jump back. A longer path is taken for
	// ordinary code.
	maxMorestackPath = 64
)

// AfterStackCheck returns the first instruction that a call of a Go function runs exactly once.
func (g *Graph) AfterStackCheck() int {
	after := g.Entry
	for i := g.Entry; i < min(g.Entry+maxStackCheck, len(g.Insts)-1); i++ {
		in := g.Insts[i]
		// The check of a huge frame has two branches with one target. A call of panic may lie just before that target.
		sameTarget := after == g.Entry || in.Target == g.Insts[after-1].Target
		if to, inside := g.Index(in.Target); in.Flow == Branch && inside && sameTarget && g.IsMorestackPath(to) {
			after = i + 1
		} else if in.Flow != Next {
			break
		}
	}
	return after
}

// Spills returns the run with which a Go function stores all its argument registers before it calls morestack. The stack
// pointer is that of the entry. It is false for a function without a stack check, and for one that stores nothing, as
// one does that uses none of those registers.
func (g *Graph) Spills() (*State, bool) {
	after := g.AfterStackCheck()
	if after == g.Entry {
		return nil, false
	}
	run := g.Start(g.Insts[after-1].Target)
	for range maxMorestackPath {
		if in, ok := g.Decode(run.At); ok && in.Flow == Call {
			return run, run.HasStored()
		}
		if !run.Step() {
			break
		}
	}
	return nil, false
}

// IsMorestackPath reports whether instruction i of a Go function lies on the path that calls morestack and jumps back
// to the entry.
func (g *Graph) IsMorestackPath(i int) bool {
	for _, in := range g.Insts[i:min(i+maxMorestackPath, len(g.Insts))] {
		if in.Flow != Next && in.Flow != Call {
			return in.Flow == Jump && in.Target == g.Insts[g.Entry].At && g.followsMorestack(in)
		}
	}
	return false
}

// grows tells the jump after morestack from a loop in a function that has no frame, and so makes no call.
func (g *Graph) followsMorestack(jump Inst) bool {
	i, _ := g.Index(jump.At)
	for i > 0 && g.Insts[i-1].Flow == Next {
		i--
	}
	return i > 0 && g.Insts[i-1].Flow == Call
}

// ThreadLocalLoad returns the offset from the thread pointer at which the stack check of Go 1.16 for x86-64, at an
// address, finds the goroutine. A shared library takes the offset from its GOT, and then it is not known.
func (t *Text) ThreadLocalLoad(at addr.Link) (int64, bool) {
	for _, form := range []struct{ before, after string }{
		{"\x64\x48\x8b\x0c\x25", ""},         // mov %fs:offset, %rcx
		{"\x48\xc7\xc1", "\x64\x48\x8b\x09"}, // mov $offset, %rcx; mov %fs:(%rcx), %rcx
	} {
		rest, ok := bytes.CutPrefix(t.Bytes(at, 16), []byte(form.before))
		if ok && len(rest) >= 4 && bytes.HasPrefix(rest[4:], []byte(form.after)) {
			return int64(int32(binary.LittleEndian.Uint32(rest))), true
		}
	}
	return 0, false
}

// LoadsGuard reports whether the stack check at an address takes its limit from an offset of a register.
func (t *Text) LoadsGuard(at addr.Link, base arch.Reg, offset int64) bool {
	const loadWord, destination = 0xf9400000, 31 // arm64's ldr
	for range maxStackCheck {
		in, ok := t.Decode(at)
		if !ok || in.Flow != Next {
			break
		}
		if t.CPU == arch.ARM64 && word32(in.Bytes)&^destination == loadWord|uint32(offset/8)<<10|uint32(base)<<5 {
			return true
		}
		if m, ok := t.MemoryOperand(in); ok && m.Base == base && m.Offset == offset {
			return true
		}
		at = in.End()
	}
	return false
}
