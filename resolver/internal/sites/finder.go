package sites

import (
	"cmp"
	"errors"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/target/image"
)

// Finder finds anchors in one file.
type Finder struct {
	Image   *image.Image
	Sources *Sources
	// Interrupted, if it is set, is polled during long work, which then ends with ErrInterrupted.
	Interrupted func() bool
	// Warnings collects what the user should know, apart from caveats about counts.
	Warnings []string
	// Unseen collects the functions that match a spec, but may be called without reaching an anchor.
	Unseen []Unseen

	texts             map[string]*sourceText
	codeless          map[*dwarf.Unit]map[string]dwarf.DIE // by outline
	ifuncsByTarget    map[addr.Link][]elffile.Symbol
	interposable      map[string]bool
	defined           map[string]bool
	declared          map[*dwarf.Unit]map[string][]declaration
	caches            map[*image.Func]*funcCache
	threadingSearches map[string]int // by the name of the inlined function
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

// Find returns the anchors of a spec, sorted by address. There is at least one, or an error. For a %return spec they
// are the function's entries.
func (f *Finder) Find(s spec.Spec) ([]Anchor, error) {
	var anchors []Anchor
	var err error
	switch s.Kind {
	case spec.Entry:
		if anchors, err = f.entries(s); err != nil {
			err = cmp.Or(f.codelessAsync(s), err)
		}
	case spec.Return:
		anchors, err = f.returnEntries(s)
	case spec.Line:
		anchors, err = f.line(s)
	case spec.Pattern:
		anchors, err = f.pattern(s)
	case spec.Offset:
		anchors, err = f.offset(s)
	case spec.Address:
		anchors, err = f.address(s.Address)
	case spec.Marker:
		anchors, err = f.sdtAnchors(s)
	case spec.Unwind:
		anchors, err = f.landings()
	}
	if failure := cmp.Or(f.Image.Err(), f.Err()); failure != nil {
		return nil, failure
	}
	for i, a := range anchors {
		if a.Row.Line != 0 && a.Scope.Valid() {
			anchors[i].Assignments = func(name string) []int { return f.assignmentsBefore(a.Scope, a.Row.Line, name) }
		}
	}
	slices.SortStableFunc(anchors, func(a, b Anchor) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Rank, b.Rank)) })
	return anchors, err
}
