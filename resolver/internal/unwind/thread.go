package unwind

import (
	"encoding/binary"
	"math"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// maxRegisters is more than the number of any general register, or of the program counter, of any CPU.
const maxRegisters = 33

// registers are the general registers of one frame.
type registers struct {
	words [maxRegisters]uint64
	// faults say why a word is not known. Unreadable means that it was saved outside the copy.
	faults [maxRegisters]plan.Fault
}

func (r *registers) forget() {
	for i := range r.faults {
		r.faults[i] = plan.Unset
	}
}

// thread is a frame of a captured thread. It is the plan.Machine on which rules are evaluated.
type thread struct {
	cpu *arch.CPU
	registers
	// stack is the memory from the address base up.
	stack []byte
	base  uint64
}

func newThread(b *plan.Backtrace, r plan.Record) *thread {
	t := &thread{cpu: b.CPU}
	t.forget()
	for reg, source := range b.Registers {
		t.words[reg], t.faults[reg] = r.Word(source.Capture)
		t.words[reg] = t.wrap(t.words[reg])
	}
	if start, known := b.CopyStart(); known && t.faults[t.cpu.SP] == plan.OK {
		t.stack, _ = r.Bytes(b.Copy.Capture)
		t.base = t.words[t.cpu.SP] + uint64(start)
	}
	return t
}

// wrap cuts a sum to the CPU's word.
func (t *thread) wrap(word uint64) uint64 { return word & (math.MaxUint64 >> (64 - 8*t.cpu.WordSize)) }

// Reg implements plan.Machine.
func (t *thread) Reg(r arch.Reg) (uint64, plan.Fault) {
	if r >= maxRegisters {
		return 0, plan.Unsupported
	}
	return t.words[r], t.faults[r]
}

// Read implements plan.Machine.
func (t *thread) Read(at uint64, p []byte) (int, plan.Fault) {
	if at = t.wrap(at) - t.base; at > uint64(len(t.stack)) || copy(p, t.stack[at:]) < len(p) {
		return 0, plan.Unreadable
	}
	return len(p), plan.OK
}

// Stack and Now complete plan.Machine. No rule uses them.
func (*thread) Stack([]byte) int { return 0 }
func (*thread) Now() uint64      { return 0 }

func (t *thread) load(at uint64) (uint64, plan.Fault) {
	var word [8]byte
	_, fault := t.Read(at, word[:t.cpu.WordSize])
	return binary.LittleEndian.Uint64(word[:]), fault
}

// inCopy reports whether the stack pointer points into the copy.
func (t *thread) inCopy() bool { return t.words[t.cpu.SP]-t.base < uint64(len(t.stack)) }

// leave makes the thread its caller's frame, or returns why it cannot. An exact frame has made no call.
func (t *thread) leave(s *step, exact bool) (cut string) {
	cfa, fault := t.Reg(s.cfa.reg)
	if cfa += uint64(s.cfa.offset); s.cfa.expr != nil {
		cfa, fault = plan.Eval(s.cfa.expr, t, nil)
	}
	if fault != plan.OK {
		return cutBy(fault)
	}
	sp, pc, link := t.cpu.SP, t.cpu.PC, s.returnAddress
	caller := t.registers
	if s.savesNothing {
		caller.forget()
	}
	// Without a rule, only the link register of a function that has made no call holds the return address.
	if caller.words[link], caller.faults[link] = t.Reg(link); !exact || link == pc {
		caller.faults[link] = plan.Unset
	}
	caller.words[sp], caller.faults[sp] = t.wrap(cfa), plan.OK
	for _, r := range s.changed {
		word, fault := cfa+uint64(r.offset), plan.OK
		if r.expr != nil {
			word, fault = plan.Eval(r.expr, t, nil)
		}
		if r.saved && fault == plan.OK {
			// Compilers leave a register's rule in force after the epilogue has popped it. Its slot then lies below
			// the frame; or anywhere, if gcc has realigned the stack and found it through the register itself.
			if slot := t.wrap(word); exact && !s.signal && r.reg != link && (slot < t.words[sp] || r.expr != nil && slot >= t.wrap(cfa)) {
				continue
			}
			word, fault = t.load(word)
		}
		caller.words[r.reg], caller.faults[r.reg] = t.wrap(word), fault
	}
	if fault := max(caller.faults[link], caller.faults[sp]); fault != plan.OK {
		return cutBy(fault)
	}
	if grew := caller.words[sp] > t.words[sp] || caller.words[sp] == t.words[sp] && exact; !grew && !s.signal {
		return cutAddress
	}
	const userAddress = 1<<48 - 1
	if caller.words[pc], caller.faults[pc] = caller.words[link], plan.OK; s.signed {
		caller.words[pc] &= userAddress
	}
	t.registers = caller
	return ""
}

func cutBy(fault plan.Fault) string {
	if fault == plan.Unreadable {
		return cutCopy
	}
	return cutRegister
}
