package scope

import (
	"math"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/sdt"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
)

// Position is a point in a program's execution: an instruction, and the point in the source that it stands for.
type Position struct {
	Fn *image.Func
	At addr.Link
	// View tells apart the statements that begin at one instruction (DWARF location views).
	View uint64
	// Scope is the subprogram or the inlined call that is running. It is not Valid without debug information.
	Scope dwarf.DIE
	// GoCall is the inlined call that begins here, in a stripped Go program.
	GoCall *image.GoCall
	// Row is the current line in the source of Scope. At a function's entry it is the zero row.
	Row dwarf.Row
	// Moved says that the position stands for the function's entry, but lies after its prologue.
	Moved bool
	// Mixed, unless it is empty, is the straight-line code around At in which the compiler has interleaved the end of
	// earlier lines with the start of this one.
	Mixed addr.Range
	// Restarts are the instructions at which the function starts over, if gcc has turned its recursion into a loop.
	Restarts []addr.Link
	// Assignments, which may be nil, returns the lines in the source of Scope that assign to a name and may have run by now.
	Assignments func(name string) []int
	// Marker is set at an SDT marker.
	Marker *sdt.Marker
}

// LastView is the view after all the statements that begin at an instruction.
const LastView = math.MaxUint64

// NoLine is the line of a position that is not an entry and has no row in the line table.
const NoLine = math.MaxInt32

// Frame finds the variables at a position. Its exported fields collect what the answers so far require of the probe.
type Frame struct {
	Position
	// Saves are the values that a probe at the function's entry must store under Key, in the slots from FirstSave up.
	Saves []plan.Expr
	// NeedsBody says that a parameter was asked for that only an instruction after the prologue can read.
	NeedsBody bool
	// UsedRaw says that an argument was taken from the calling convention, with no type.
	UsedRaw bool

	img       *image.Image
	declared  []local
	signature *goSignature
	// locating counts the locations that are being evaluated inside one another.
	locating int
	// unreachable is why Address last gave a fault.
	unreachable error
}

// New returns the frame at a position.
func New(p Position) *Frame { return &Frame{Position: p, img: p.Fn.Image} }

// TookRaw returns UsedRaw, and clears it.
func (f *Frame) TookRaw() (took bool) {
	took, f.UsedRaw = f.UsedRaw, false
	return took
}

// CPU implements loc.Frame.
func (f *Frame) CPU() *arch.CPU { return f.img.CPU }

// Address implements loc.Frame.
func (f *Frame) Address(at addr.Link) plan.Expr {
	if k := f.img.Kernel; k != nil {
		if why := k.Unreachable(f.At, at); why != "" {
			f.unreachable = loc.Unsupported("%s", why)
			return plan.Fail(plan.Unsupported)
		}
	}
	return disasm.Here(f.img.CPU, f.At, at)
}

// isHiddenRegister reports whether e is a register that the kernel does not show to a probe, such as a vector register.
func (f *Frame) isHiddenRegister(e plan.Expr) bool {
	r, ok := e.(plan.Reg)
	return ok && !f.img.CPU.KernelShows(arch.Reg(r))
}

// entry returns a new frame for the entry of the function that holds this position.
func (f *Frame) entry() *Frame { return entryOf(f.Fn) }

func entryOf(fn *image.Func) *Frame { return New(Position{Fn: fn, At: fn.Entry, Scope: fn.DIE}) }
