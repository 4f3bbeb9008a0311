package sites

import (
	"fmt"
	"slices"

	"probescript/internal/bound"
)

// Caveat is a reason why an anchor may have more or fewer events than the source has calls or passes.
type Caveat struct {
	// Bound does not name a function, so that a wide glob yields few distinct bounds.
	bound.Bound
	// Detail, which may be empty, says what was found in this case.
	Detail string
}

// The bounds that compiler optimizations put on a count.
var (
	inlinedCall   = bound.Bound{Kind: bound.About, Why: "the debug information does not show exactly where inlined calls begin"}
	movedLine     = bound.Bound{Kind: bound.About, Why: "the debug information does not show exactly where optimized lines begin"}
	sharedCode    = bound.Bound{Kind: bound.About, Why: "calls of other functions may run the same code"}
	noTrace       = bound.Bound{Kind: bound.AtLeast, Why: "calls that the compiler inlined or merged may have left no trace"}
	tailRecursion = bound.Bound{Kind: bound.AtLeast, Why: "recursive calls that the compiler made a loop are not seen"}
	// LeftOut is the bound of a function with a site that was refused.
	LeftOut = bound.Bound{Kind: bound.AtLeast, Why: "some sites could not be probed"}
	// NoDWARF is the bound of a function that is known only by its symbol.
	NoDWARF = bound.Bound{Kind: bound.AtLeast, Why: "without debug information, calls that the compiler inlined are not seen"}
)

// Caveatf returns a Caveat with a formatted Detail.
func Caveatf(b bound.Bound, format string, args ...any) Caveat {
	return Caveat{b, fmt.Sprintf(format, args...)}
}

// AddCaveat records reasons why the anchor's count may be off.
func (a *Anchor) AddCaveat(caveats ...Caveat) {
	for _, d := range caveats {
		if !slices.Contains(a.Caveats, d) {
			a.Caveats = append(slices.Clip(a.Caveats), d)
		}
	}
}

// Unseen is a function of the source that may be called without reaching an anchor.
type Unseen struct {
	Func string
	// Declared is zero if the debug information does not give it.
	Declared Line
	Caveat
}

func (f *Finder) addUnseen(name string, declared Line, d Caveat) {
	f.Unseen = append(f.Unseen, Unseen{name, declared, d})
}
