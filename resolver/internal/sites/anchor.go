package sites

import (
	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// Anchor is an instruction that runs once for each event of a probe, with the scope that is active there and the
// conditions under which a hit counts. It holds no plans: package planner adds those, as plan.Points, and the resolver
// publishes the result as a Site.
type Anchor struct {
	scope.Position
	// Func, File and Line are the source position that its events report.
	Func, File string
	Line       int
	// Probe, if it is not 0, is a later instruction to put the breakpoint on. Registers and memory are the same there.
	Probe addr.Link
	// Exact says that the user chose the instruction, so that the probe may not move.
	Exact bool
	// Start lists the control-flow edges after which a hit is not an event.
	Start disasm.Start
	// When, unless it is nil, is the condition under which a hit is an event.
	When plan.Expr
	// ChosenIn, if it is not 0, is the GOT slot that holds the function's address when an IFUNC resolver has chosen it.
	ChosenIn addr.Link
	// ChosenBy is that resolver, if the file has no such slot.
	ChosenBy *image.Func
	// Future is set where a %return spec names an async fn. The anchor is then the entry of a function that polls it.
	Future *Polled
	// Landing is set where the stack pointer is loaded for a jump to another frame. It gives the stack pointer after that jump.
	Landing plan.Expr
	// Rank orders the anchors that share an instruction.
	Rank int
	// Why tells the user why this instruction was chosen.
	Why string
	// Caveats is empty if there is exactly one event for each call or pass.
	Caveats []Caveat
}

// IsInlined reports whether the anchor lies in an inlined call.
func (a Anchor) IsInlined() bool { return a.Scope != a.Fn.DIE || a.GoCall != nil }

// Anchors that share an instruction fire in the order of the source. The function's entry comes first. Then, for each
// location view, come the entries of inlined calls, outer ones first, and the line. A probe on the instruction itself
// is last.
const (
	RankEntry       = 0
	ranksPerView    = 256
	RankInstruction = 1 << 28
)

func rankOf(view uint64, depth int) int {
	return 1 + int(min(view, 1<<16))*ranksPerView + min(depth, ranksPerView-1)
}
