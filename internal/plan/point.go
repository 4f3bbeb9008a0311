package plan

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/bound"
)

// Site is the points behind a resolver.Site. They share their slots.
type Site struct {
	// Points begins with one that makes events. Those that make none only set slots for the others.
	Points []Point
	// ReturnProbe, unless it is nil, may stand in for all the Points of a %return.
	ReturnProbe *ReturnProbe
	// Fallback, unless it is nil, stands in for Points that were asked to use the kernel's return probe, where that could do harm.
	Fallback *Fallback
	// Goroutine gives the one that runs a site in Go code, and is otherwise nil.
	Goroutine Expr
	// Prologue is set for the entry of a function that is seen only after its prologue.
	Prologue *Prologue
}

// Prologue lets a site do something at its function's first instruction, where other sites see the entry.
type Prologue struct {
	// First lies there. Its plan has one capture, which names the frame as KeyAfter does at the site's own point.
	First    Point
	KeyAfter Expr
}

// Fallback is points that see the returns of a function by its own instructions, and how their count may be off.
type Fallback struct {
	Points []Point
	Bound  bound.Bound
}

// ReturnProbe is points that see the returns of a function through the back end's return probe, such as a uretprobe.
type ReturnProbe struct {
	Points []Point
	// SafeIn is the path of a program in which it has been proved harmless to replace the return address, as long as no
	// other program is traced. It is "" if there is none.
	SafeIn string
	// Fuller says that they see values which the others cannot. Otherwise they only cost less.
	Fuller bool
}

// Point is a plan, and the source that runs it.
type Point struct {
	Source Source
	CPU    *arch.CPU
	// Address is that of the instruction, if the source is one.
	Address addr.Link
	// AtReturn runs the plan later: when the call whose return address is then the last thing on the stack has
	// returned. The kernel swaps that address meanwhile, which breaks whatever unwinds or switches the stack.
	AtReturn bool
	// Rank orders the points of one instruction as the source code does: a function's entry, then its lines, then its return.
	Rank int
	Plan *Plan
	Role Role
	// EndsSeveral says that one record may end several calls, since tail calls can lead back into the function.
	EndsSeveral bool
	// Unpaired is set for a return whose plan can tell that it does not know its call.
	Unpaired *Unpaired
	// Samples says that the plan draws a sample, which only the points at the same instruction draw alike.
	Samples bool
	// Doubt holds once the plan has counted a hit, for the probes that rely on the slots of its site.
	Doubt bound.Bound
	// Fields are the values in the plan's records.
	Fields []Field
}

// UserCode returns the point's source if that is an instruction of a program or a library, and otherwise nil.
func (p *Point) UserCode() *UserCode {
	code, _ := p.Source.(*UserCode)
	return code
}

// MoveTo moves a point in user code to one of the other instructions that its source offers.
func (p *Point) MoveTo(m *Move) {
	code := *p.UserCode()
	code.Offset = m.Offset
	p.Source, p.Address, p.Plan = &code, m.Address, m.Plan
}

// SelfCheck is a stretch of a program's start-up in which it hashes some of its own code, as Go does in FIPS mode. A
// breakpoint in that code fails the check, so all of them must be lifted from Begin to End.
type SelfCheck struct {
	// Begin is reached only if the check runs, and before it reads any code. It may itself lie in the checked code.
	Begin Instruction
	// End lies outside the checked code. The thread that passed Begin gets there when the check is over, and no other
	// thread does meanwhile. It is also passed at other times.
	End Instruction
}

// Instruction is a place in a file's code.
type Instruction struct {
	Address addr.Link
	Offset  addr.Offset
}

// Move is a later instruction that runs exactly when a point's own does, with the plan that gives the same there.
type Move struct {
	Address addr.Link
	Offset  addr.Offset
	Rank    int
	Plan    *Plan
	// AtCall says that the instruction is a call.
	AtCall bool
}

// Semaphore is the 16-bit counter that switches a marker on. The zero value means that there is none.
type Semaphore struct {
	Address addr.Link
	Offset  addr.Offset
	// Ambiguous says that its page of the file is mapped writable twice. Given Offset, the kernel would raise a word
	// in the wrong mapping, so the tracer must raise the one at Address itself.
	Ambiguous bool
}
