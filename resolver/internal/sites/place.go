// Package sites finds the instructions that a spec's POINT means, such that each call, or each pass through a
// line, meets exactly one of them.
//
// [Finder.Find] goes by the kind of spec. function.go finds the copies of a function, and entry.go and ifunc.go where
// they are entered; line.go serves lines and patterns, exact.go offsets and addresses, and sdt.go markers.
//
// Within a function there are two ways to find a pass. Where gcc has marked its statements, marked.go follows those,
// with label.go, merged.go, owner.go, copies.go and repeat.go for their meaning, and inlined.go and bypassed.go for the entries of
// calls. Elsewhere scattered.go goes by the line of each instruction, with settle.go and unrolled.go.
//
// A place whose count cannot be proved exact gets a [Caveat]: all in optimized code do, but for the entry of a function
// that traceless.go, recursion.go and folded.go find nothing against.
package sites

import (
	"cmp"
	"errors"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// Anchor is a position at which a probe fires.
type Anchor struct {
	scope.Position
	// Func, File and Line are what its events say.
	Func, File string
	Line       int
	// Probe, if it is not 0, is a later instruction that takes the probe. The registers and memory are the same there.
	Probe addr.Link
	// Exact says that the user chose the instruction, so that the probe may not move.
	Exact bool
	// Start has the edges after which a hit is not an event.
	Start disasm.Start
	// When, unless it is nil, is the condition under which a hit is an event.
	When plan.Expr
	// ChosenIn, if it is not 0, is a word that holds the function's address if an IFUNC resolver has chosen it.
	ChosenIn addr.Link
	// ChosenBy is that resolver, where the file has no such word.
	ChosenBy *image.Func
	// Rank orders the places at one instruction.
	Rank int
	// Why says, for people, why this instruction is the place.
	Why string
	// Caveats is empty if it is met exactly once for each call or pass.
	Caveats []Caveat
}

// IsInlined reports whether the place lies in an inlined call.
func (p Anchor) IsInlined() bool { return p.Scope != p.Fn.DIE }

// The ranks at one instruction: the function's entry, then view by view the entries of inlined calls, outer ones
// first, and the line; then the instruction itself.
const (
	RankEntry       = 0
	ranksInView     = 256
	RankInstruction = 1 << 28
)

func rankOf(view uint64, depth int) int {
	return 1 + int(min(view, 1<<16))*ranksInView + min(depth, ranksInView-1)
}

// Finder finds places in one file.
type Finder struct {
	Image   *image.Image
	Sources *Sources
	// Interrupted, if it is set, is polled during long work, which then ends with ErrInterrupted.
	Interrupted func() bool
	// Warnings collects what the user should know, other than of counts.
	Warnings []string
	// Unseen collects the functions that a spec names whose calls may pass none of its places.
	Unseen []Unseen

	texts        map[string]*sourceText
	codeless     map[*dwarf.Unit]map[string]dwarf.DIE // by outline
	choosers     map[addr.Link][]elffile.Symbol
	interposable map[string]bool
	defined      map[string]bool
	declared     map[*dwarf.Unit]map[string][]declaration
	indexes      map[*image.Func]*index
	searched     map[string]int // by doubtIfBypassed
}

// ErrInterrupted is the error of work that was given up on request.
var ErrInterrupted = errors.New("interrupted")

// Err returns ErrInterrupted once the work is to be given up, and nil until then.
func (f *Finder) Err() error {
	if f.Interrupted != nil && f.Interrupted() {
		return ErrInterrupted
	}
	return nil
}

// Find returns the places of a spec, by address. There is at least one, or an error. For a return they are the
// function's entries.
func (f *Finder) Find(s spec.Spec) ([]Anchor, error) {
	var places []Anchor
	var err error
	switch s.Kind {
	case spec.Entry, spec.Return:
		places, err = f.entries(s)
	case spec.Line:
		places, err = f.line(s)
	case spec.Pattern:
		places, err = f.pattern(s)
	case spec.Offset:
		places, err = f.offset(s)
	case spec.Address:
		places, err = f.address(s.Address)
	case spec.Marker:
		places, err = f.markers(s)
	}
	if failure := cmp.Or(f.Image.Err(), f.Err()); failure != nil {
		return nil, failure
	}
	for i, p := range places {
		if p.Row.Line != 0 && p.Scope.Valid() {
			places[i].Assignments = func(name string) []int { return f.assignmentsBefore(p.Scope, p.Row.Line, name) }
		}
	}
	slices.SortStableFunc(places, func(a, b Anchor) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Rank, b.Rank)) })
	return places, err
}
