// Package unwind turns a thread's registers and a copy of its stack into named frames. It needs no frame pointers.
//
// Each address of a [File] is looked up once and gives a step: the source frames there (symbolize.go), and the rules
// that recover the caller's registers (rules.go), from CFI or from Go's pclntab (step.go). An [Unwinder] applies steps
// to a thread (thread.go) until it reaches the outermost frame. It never guesses: if the copy, the mappings or the rules
// end first, the stack is cut there, with the reason. kernel.go only names the addresses that the kernel's own unwinder
// gives.
//
// A correction for a compiler's or a runtime's CFI goes in step.go, and one for the names of frames in symbolize.go.
package unwind

import (
	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/target/image"
)

const (
	// maxDepth bounds the machine frames of a stack.
	maxDepth = 1024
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
	cut := u.walk(b, newThread(b, r), find)
	return u.stacks.of(u.path, cut)
}

// walk fills the path, and returns why it ends early, or "".
func (u *Unwinder) walk(b *plan.Backtrace, t *thread, find Mappings) string {
	key := stepKey{site: b, exact: true}
	for len(u.path) < maxDepth {
		pc, _ := t.Reg(b.CPU.PC)
		key.file, key.at = find(addr.Runtime(pc))
		if key.file == Unknown {
			if key.site != nil {
				u.path = append(u.path, u.step(stepKey{site: b, exact: true}))
			}
			return cutLost
		}
		if key.file != nil && key.file.Image.CPU != b.CPU {
			key.file = nil
		}
		if key.file == nil && key.site == nil {
			return cutMapping
		}
		s := u.step(key)
		if u.path = append(u.path, s); s.last {
			return s.cut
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
