package sites

import (
	"fmt"
	"slices"

	"probescript/internal/bound"
)

// Caveat is a reason why the events of a place may differ in number from the calls or passes of the source.
type Caveat struct {
	// Bound names no function, so that a wide glob has few different ones.
	bound.Bound
	// Detail, which may be empty, says what was found in this case.
	Detail string
}

// The bounds that the compiler's work gives a place.
var (
	inlinedCall = bound.Bound{Kind: bound.About, Why: "the debug information does not show exactly where inlined calls begin"}
	movedLine   = bound.Bound{Kind: bound.About, Why: "the debug information does not show exactly where optimized lines begin"}
	sharedCode  = bound.Bound{Kind: bound.About, Why: "calls of other functions may run the same code"}
	noTrace     = bound.Bound{Kind: bound.AtLeast, Why: "calls that the compiler inlined or merged may have left no trace"}
	looped      = bound.Bound{Kind: bound.AtLeast, Why: "recursive calls that the compiler made a loop are not seen"}
	// LeftOut is the bound of a function with a site that was refused.
	LeftOut = bound.Bound{Kind: bound.AtLeast, Why: "some sites could not be probed"}
	// NoDWARF is the bound of a function that is known only by its symbol.
	NoDWARF = bound.Bound{Kind: bound.AtLeast, Why: "without debug information, calls that the compiler inlined are not seen"}
)

// Caveatf returns a Caveat with a formatted Detail.
func Caveatf(b bound.Bound, format string, args ...any) Caveat {
	return Caveat{b, fmt.Sprintf(format, args...)}
}

// AddCaveat adds reasons to doubt the number of the place's events.
func (p *Anchor) AddCaveat(doubts ...Caveat) {
	for _, d := range doubts {
		if !slices.Contains(p.Caveats, d) {
			p.Caveats = append(slices.Clip(p.Caveats), d)
		}
	}
}

// Unseen is a function of the source some of whose calls, or all, may pass no place.
type Unseen struct {
	Func string
	// Declared is zero where nothing says.
	Declared Line
	Caveat
}

func (f *Finder) miss(name string, declared Line, d Caveat) {
	f.Unseen = append(f.Unseen, Unseen{name, declared, d})
}
