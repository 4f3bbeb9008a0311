// Package unwind turns a thread's registers and a copy of its stack into named frames. It needs no frame pointers.
//
// Each address of a [File] is looked up once and gives a step: the source frames there (symbolize.go), and the rules
// that recover the caller's registers (rules.go), from CFI or from Go's pclntab (step.go). An [Unwinder] applies steps
// to a thread (thread.go) until it reaches the outermost frame. It never guesses: if the copy, the mappings or the rules
// end first, the stack is cut there, with the reason. kernel.go only names the addresses that the kernel's own unwinder
// gives.
//
// table.go flattens the same rules for a back end that unwinds at the hit. The Unwinder then only names the chain of callers.
//
// A correction for a compiler's or a runtime's CFI goes in step.go, and one for the names of frames in symbolize.go.
package unwind

import (
	"encoding/binary"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/target/image"
)

const (
	// maxDepth bounds the machine frames of a stack.
	maxDepth = plan.MaxChain
	// maxSteps bounds a cache of steps. A full one starts afresh.
	maxSteps = 1 << 16
)

// The reasons for which a stack is cut short.
const (
	cutCopy     = "the rest lies outside the copy of the stack"
	cutDepth    = "it is too deep"
	cutRegister = "a register that leads to the caller was not captured"
	cutMapping  = "the caller is in no file that could be read"
	cutLost     = "the records of what the process had mapped were lost"
	cutRules    = "the last frame has no unwind information"
	cutAddress  = "the unwind information of the last frame leads to no call"
	cutChanged  = "the caller is in a file that has changed"
	cutSwitch   = "the last frame switched stacks"
	cutSignal   = "the signal was handled on an alternate stack"
)

// File is a program or library that processes have mapped.
type File struct {
	Image *image.Image
	// Name is its path as they know it.
	Name string
}

// Unknown stands for whatever a process had mapped where that is not known.
var Unknown = new(File)

// Mappings returns the file that a process had mapped at an address, or nil, or Unknown, and the position in it.
type Mappings func(addr.Runtime) (*File, addr.Offset)

// Unwinder keeps the steps and the stacks that it has met. The zero value is ready. One goroutine at a time may use
// it, and the images of its files.
type Unwinder struct {
	steps  map[stepKey]*step
	stacks stacks
	path   []*step
}

type stepKey struct {
	file *File
	at   addr.Offset
	// site is set for the probed instruction. exact says that the thread was stopped at the address, and will not
	// return to it from a call.
	site  *plan.Backtrace
	exact bool
}

// Unwind returns the stack of a record: a compact list of frames, which has a reason if it is not whole.
func (u *Unwinder) Unwind(b *plan.Backtrace, r plan.Record, find Mappings) value.Value {
	u.path = u.path[:0]
	var cut string
	if chain, fault := r.Bytes(b.Copy.Capture); fault == plan.Unwound {
		pc, _ := r.Word(b.Registers[b.CPU.PC].Capture)
		cut = u.name(b, addr.Runtime(pc), chain, find)
	} else {
		cut = u.walk(b, newThread(b, r), find)
	}
	return u.stacks.of(u.path, cut)
}

// walk fills the path, and returns why it ends early, or "".
func (u *Unwinder) walk(b *plan.Backtrace, t *thread, find Mappings) string {
	key := stepKey{site: b, exact: true}
	for len(u.path) < maxDepth {
		pc, _ := t.Reg(b.CPU.PC)
		s, cut := u.enter(b.CPU, key, addr.Runtime(pc), find)
		if s == nil {
			return cut
		}
		if cut := t.leave(s, key.exact); cut != "" {
			if n := len(u.path); cut == cutCopy && n > 1 && u.path[n-2].signal && !t.inCopy() {
				return cutSignal
			}
			return cut
		}
		key = stepKey{exact: s.interrupted}
	}
	return cutDepth
}

// name is walk for a chain that a back end has unwound. It checks that each caller was found by the rule that walk would use.
func (u *Unwinder) name(b *plan.Backtrace, pc addr.Runtime, chain []byte, find Mappings) string {
	s, cut := u.enter(b.CPU, stepKey{site: b, exact: true}, pc, find)
	for ; s != nil && len(chain) >= 8; chain = chain[8:] {
		if len(u.path) == maxDepth {
			return cutDepth
		}
		word := binary.LittleEndian.Uint64(chain)
		s, cut = u.enter(b.CPU, stepKey{}, addr.Runtime(word&(1<<plan.ChainAddressBits-1)), find)
		if s != nil && s.tag != word>>plan.ChainAddressBits {
			u.path = u.path[:len(u.path)-1]
			return cutChanged
		}
	}
	if s != nil {
		return cutCopy
	}
	return cut
}

// enter adds the step at an address to the path, and returns it. If the stack ends there, it returns nil and what walk does.
func (u *Unwinder) enter(c *arch.CPU, key stepKey, pc addr.Runtime, find Mappings) (*step, string) {
	file, offset := find(pc)
	if file == Unknown {
		if key.site != nil {
			u.path = append(u.path, u.step(key))
		}
		return nil, cutLost
	}
	if key.at = offset; file != nil && file.Image.CPU == c {
		key.file = file
	}
	if key.file == nil && key.site == nil {
		return nil, cutMapping
	}
	s := u.step(key)
	if u.path = append(u.path, s); s.last {
		return nil, s.cut
	}
	return s, ""
}

func (u *Unwinder) step(key stepKey) *step {
	s := u.steps[key]
	if s == nil {
		if u.steps == nil || len(u.steps) == maxSteps {
			u.steps = map[stepKey]*step{}
		}
		s = newStep(key)
		u.steps[key] = s
		s.share()
	}
	return s
}
