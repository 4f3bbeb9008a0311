package disasm

import (
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/arch/a64"
	"probescript/internal/plan"
)

// A state machine, such as the poll function of a Rust future, begins by loading a tag and switching on it.

// maxSwitch bounds the instructions that are followed from the entry to the load of a tag, and from there to a case.
const maxSwitch = 96

// Accessed returns the operand of an instruction that reads or writes memory at a register plus a constant.
func (t *Text) Accessed(in Inst) (MemoryOperand, bool) {
	if t.CPU != arch.ARM64 {
		m, ok := t.MemoryOperand(in)
		return m, ok && m.Size > 0
	}
	a, ok := wordOf(in).Access()
	return MemoryOperand{wordOf(in).Rn(), a.Offset, a.Size}, ok && !a.Indexed
}

// Moved returns the memory to which an x86-64 instruction copies a register or a constant, and that value. The value is nil if
// it is that of a vector register.
func (t *Text) Moved(in Inst) (MemoryOperand, plan.Expr, bool) {
	m, accesses := t.Accessed(in)
	if t.CPU != arch.AMD64 || !accesses {
		return m, nil, false
	}
	x, _ := t.x86(in)
	if _, toMemory := x.Args[0].(x86asm.Mem); !toMemory {
		return m, nil, false
	}
	if x.Op == x86asm.MOV {
		return m, t.Start(in.At).read(x, x.Args[1], m.Size), true
	}
	return m, nil, strings.Contains(x.Op.String(), "MOV")
}

// TagLoad finds the instruction by which a function, before it branches, reads the size bytes at an offset from one of
// its arguments. It also returns the register in which that argument arrives. It passes over the loop that probes the
// pages of a large frame.
func (g *Graph) TagLoad(offset int64, size int) (load int, argument arch.Reg, ok bool) {
	run := g.Start(g.Insts[g.Entry].At)
	for i := g.Entry; i < min(len(g.Insts), g.Entry+maxSwitch); i++ {
		in := g.Insts[i]
		if m, ok := g.Accessed(in); ok && m.Size == size && !g.Stores(in) {
			base, from := plan.SplitOffset(plan.Plus(run.reg(m.Base), m.Offset))
			if r, ok := base.(plan.Reg); ok && from == offset && slices.Contains(g.CPU.Args, arch.Reg(r)) {
				return i, arch.Reg(r), true
			}
		}
		if in.Flow == Branch && run.Start < in.Target && in.Target < in.At && !slices.ContainsFunc(g.CPU.Args, func(r arch.Reg) bool { return !run.Keeps(r) }) {
			run = g.Start(in.End())
		} else if !run.StepOver() {
			break
		}
	}
	return 0, 0, false
}

// Case returns the edges that control takes because the tag, which instruction load reads, has a value. The last leads
// to the code of that case. It returns nil if no jump is seen to depend on the tag, and on 32-bit CPUs.
func (g *Graph) Case(load int, value uint64) []Edge {
	m, ok := g.Accessed(g.Insts[load])
	if !ok || g.CPU.WordSize < 8 {
		return nil
	}
	run := switchRun{g.Start(g.Insts[load].At), plan.Load{Addr: plan.Plus(plan.Reg(m.Base), m.Offset), Size: uint8(m.Size)}, value}
	var path []Edge
	for range maxSwitch {
		i, inside := g.Index(run.At)
		if !inside {
			break
		}
		in := g.Insts[i]
		if in.Flow == Jump && in.Target != 0 {
			run.At = in.Target
			continue
		}
		if in.Flow != Jump && in.Flow != Branch {
			if !run.step(in) {
				break
			}
			continue
		}
		next, decided := run.decide(in)
		to, inside := g.Index(next)
		if !decided || !inside || !slices.Contains(g.Successors(i), to) {
			break
		}
		if path, run.At = append(path, Edge{i, to}), next; in.Flow == Jump {
			break
		}
	}
	return path
}

// SearchFirst makes the search for loops take some edges before their siblings. Where a loop can be entered at several
// instructions, its header is then the one that these edges lead to.
func (g *Graph) SearchFirst(edges []Edge) {
	for _, e := range edges {
		succ := g.Successors(e.From)
		if n := slices.Index(succ, e.To); n > 0 {
			succ[0], succ[n], g.search = succ[n], succ[0], nil
		}
	}
}

// switchRun follows instructions for one value of a tag. Its flags are a constant if the tag has decided them.
type switchRun struct {
	*State
	tag   plan.Expr
	value uint64
}

// step adds an instruction that does not jump.
func (r switchRun) step(in Inst) bool {
	if r.text.CPU == arch.ARM64 {
		return r.stepARM64(in)
	}
	flags := plan.Expr(unknown)
	x, ok := r.text.x86(in)
	compares := ok && (x.Op == x86asm.CMP || x.Op == x86asm.SUB || x.Op == x86asm.TEST)
	if compares {
		size := r.size(x, x.Args[0])
		left, right := r.read(x, x.Args[0], size), r.read(x, x.Args[1], size)
		if x.Op == x86asm.TEST {
			left, right = plan.Combine(plan.And, left, right), plan.Const(0)
		}
		flags = r.compare(left, right, size)
	}
	if !r.StepOver() {
		return false
	}
	if keeps := in.Nop || x.Op == x86asm.MOV || x.Op == x86asm.MOVZX || x.Op == x86asm.LEA; !keeps {
		r.setReg(r.text.CPU.Flags, flags)
	}
	return true
}

// stepARM64 is step for arm64, where a switch compares with constants or indexes a table.
func (r switchRun) stepARM64(in Inst) bool {
	w, set, value := wordOf(in), r.text.CPU.Flags, plan.Expr(nil)
	switch a, accesses := w.Access(); {
	case w.IsAddImmediate() && w.Field(29, 2) == 3: // subs, cmp
		value = r.compare(r.reg(w.Rn()), plan.Const(-w.Addend()), 4<<w.Field(31, 1))
	case accesses && a.Indexed && a.Load && w.Field(13, 3) == 3 && a.Size < 8 && len(a.Values) == 1 && a.Values[0] < a64.Zero: // by a whole register
		index := r.regOrZero(w.Rm())
		if w.Bit(12) {
			index = plan.Combine(plan.Shl, index, plan.Const(w.Field(30, 2)))
		}
		set, value = a.Values[0], plan.Bits(plan.Load{Addr: plan.Combine(plan.Add, r.reg(w.Rn()), index), Size: uint8(a.Size)}, 0, 8*a.Size, a.Signed)
	}
	if !r.StepOver() {
		return false
	}
	if value != nil {
		r.setReg(set, value)
	}
	return true
}

// compare returns the flags of left - right, which have size bytes, if the tag decides them.
func (r switchRun) compare(left, right plan.Expr, size int) plan.Expr {
	a, knowsLeft := r.compute(left)
	b, knowsRight := r.compute(right)
	if !knowsLeft || !knowsRight || !r.usesTag(left) && !r.usesTag(right) {
		return unknown
	}
	a, b = a<<(64-8*size), b<<(64-8*size)
	carry, zero, sign, overflow, carries := 0, 6, 7, 11, a < b
	if r.text.CPU == arch.ARM64 {
		carry, zero, sign, overflow, carries = 29, 30, 31, 28, a >= b
	}
	flags := (a-b)>>63<<sign | ((a^b)&(a^(a-b)))>>63<<overflow
	if carries {
		flags |= 1 << carry
	}
	if a == b {
		flags |= 1 << zero
	}
	return plan.Const(flags)
}

// decide returns where a branch or an indirect jump goes, if the tag decides that.
func (r switchRun) decide(in Inst) (addr.Link, bool) {
	if in.Flow == Branch {
		taken := r.text.taken(in)
		if taken == nil {
			return 0, false
		}
		taken, _ = r.Back(taken, plan.Reg(r.text.CPU.PC), unknown)
		holds, known := r.compute(taken)
		if holds != 0 {
			return in.Target, known
		}
		return in.End(), known
	}
	destination := plan.Expr(unknown)
	if r.text.CPU == arch.ARM64 {
		destination = r.reg(wordOf(in).Rn())
	} else if x, ok := r.text.x86(in); ok {
		destination = r.read(x, x.Args[0], r.text.CPU.WordSize)
	}
	to, known := r.compute(destination)
	return addr.Link(to), known && r.usesTag(destination)
}

func (r switchRun) usesTag(e plan.Expr) bool {
	return plan.Any(e, func(e plan.Expr) bool { return e == r.tag })
}

// compute evaluates an expression that needs only the tag and the file.
func (r switchRun) compute(e plan.Expr) (uint64, bool) {
	e = plan.Rewrite(e, func(e plan.Expr) plan.Expr {
		if e == r.tag {
			return plan.Const(r.value)
		}
		return e
	})
	word, fault := plan.Eval(e, fileMachine{r.text, r.Start}, nil)
	return word, fault == plan.OK
}

// fileMachine is a plan.Machine that has only a program counter, and the file at its link addresses.
type fileMachine struct {
	text *Text
	pc   addr.Link
}

func (m fileMachine) Reg(r arch.Reg) (uint64, plan.Fault) {
	if r != m.text.CPU.PC {
		return 0, plan.Unsupported
	}
	return uint64(m.pc), plan.OK
}

func (m fileMachine) Read(at uint64, p []byte) (int, plan.Fault) {
	if n := copy(p, m.text.Bytes(addr.Link(at), len(p))); n < len(p) {
		return n, plan.Unreadable
	}
	return len(p), plan.OK
}

func (fileMachine) Stack([]byte) int { return 0 }

func (fileMachine) Now() uint64 { return 0 }
