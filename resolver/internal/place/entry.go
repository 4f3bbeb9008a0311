package place

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"probescript/resolver/internal/code"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/frame"
	"probescript/resolver/internal/image"
	"probescript/resolver/internal/names"
	"probescript/resolver/internal/spec"
)

func (f *Finder) entries(s spec.Spec) ([]Place, error) {
	copies, err := f.Copies(s)
	q := names.NewQuery(s.Name)
	inlined := f.Image.GoInlined(func(name string) bool { return q.Fit(name, name) > names.None })
	if unseen := slices.Sorted(maps.Keys(inlined)); len(unseen) > 0 {
		f.warn("%s is inlined, and without debug information those calls are not seen; a line is, such as %v", unseen[0], lineOf(inlined[unseen[0]]))
		if err != nil {
			err = errors.New(f.Warnings[len(f.Warnings)-1])
		}
	}
	if err != nil {
		return nil, err
	}
	return f.entriesOf(copies, s)
}

func (f *Finder) entriesOf(copies []Copy, s spec.Spec) ([]Place, error) {
	if calls := slices.DeleteFunc(slices.Clone(copies), Copy.isResumption); len(calls) > 0 {
		copies = calls
	}
	funcs := make([]*image.Func, len(copies))
	for i, c := range copies {
		funcs[i] = c.Fn
	}
	image.Prepare(slices.Compact(funcs))
	var places, chosen []Place
	type group struct {
		fn     *image.Func
		origin dwarf.DIE
	}
	done := map[group]bool{}
	for _, c := range copies {
		g := group{c.Fn, c.Scope.Origin()}
		switch {
		case c.IFunc:
			chosen = append(chosen, f.implementations(c)...)
		case !c.isInlined() && (!c.isFragment() || c.Name == c.Fn.Symbol):
			places = append(places, Entry(c.Fn, c.Name))
			if !c.Fn.DIE.Valid() && f.Image.HasFragments(c.Fn) {
				f.warn("%s was split, so it was probably inlined too; without debug information those calls are not seen", c.Name)
			}
		case c.isInlined() && !done[g]:
			done[g] = true
			inlined, err := f.inlinedEntries(c)
			if err != nil {
				return nil, err
			}
			places = append(places, inlined...)
		}
	}
	// gcc inlines a recursive function into itself many times over, and one look at those copies will do.
	f.warnOfRestarts(slices.CompactFunc(slices.Clone(copies), func(a, b Copy) bool { return a.Fn == b.Fn && a.Scope.Origin() == b.Scope.Origin() }))
	f.warnOfFolding(copies)
	for _, p := range chosen {
		same := func(other Place) bool {
			return other.At == p.At && !other.IsInlined() && (other.ChosenIn == 0 || s.Name.IsGlob() && other.ChosenIn == p.ChosenIn)
		}
		if !slices.ContainsFunc(places, same) {
			places = append(places, p)
		}
	}
	if len(places) == 0 {
		return nil, fmt.Errorf("nothing in %s says where %s is entered%s", f.Image.Path, s.Name.Text(), lastWarning(f.Warnings))
	}
	return places, nil
}

func lastWarning(warnings []string) string {
	if len(warnings) == 0 {
		return ""
	}
	return ": " + warnings[len(warnings)-1]
}

// Entry returns the place at which calls enter a function. A jump from inside it to its first instruction is no call.
func Entry(fn *image.Func, name string) Place {
	p := Place{Position: frame.Position{Fn: fn, At: fn.Entry, Scope: fn.DIE}, Func: name, Rank: RankEntry, Why: "the function's entry"}
	p.File, p.Line = fn.DIE.DeclFile(), fn.DIE.DeclLine()
	if rows := fn.RowsAt(fn.Entry); len(rows) > 0 && (p.Line == 0 || p.File == "") {
		p.File, p.Line = rows[0].File, rows[0].Line
	}
	if _, suffix := names.SplitClone(fn.Symbol); suffix != "" {
		p.Why = "the entry of the clone " + fn.Symbol
	}
	g, err := fn.Graph()
	switch {
	case err != nil || !g.JumpsTo(fn.Entry):
	case fn.IsGo() && g.AfterStackCheck() != g.Entry:
		p.Probe, p.Why = g.Insts[g.AfterStackCheck()].At, "after the stack check, which a call repeats when its stack grows"
	default:
		p.Start = g.Passes([]code.Mark{{Inst: g.Entry, Above: true}}, nil)[0]
	}
	return p
}

// AfterPrologue returns the place that stands for an entry where the prologue has put the parameters in their slots.
func AfterPrologue(entry Place) (Place, bool) {
	p, body := entry, entry.Fn.Body()
	g, err := p.Fn.Graph()
	if err != nil || body == p.At {
		return p, false
	}
	i, ok := g.Index(body)
	if !ok {
		return p, false
	}
	starts := g.Passes([]code.Mark{{Inst: i}}, nil)
	if len(starts) == 0 {
		return p, false
	}
	p.At, p.View, p.Moved, p.Start = body, frame.LastView, true, starts[0]
	p.Why = "after the prologue, where a wanted parameter is in memory"
	return p, true
}

func (f *Finder) inlinedEntries(c Copy) ([]Place, error) {
	calls := slices.DeleteFunc(slices.Clone(c.Fn.CopiesOf(c.Scope.Origin())), func(d dwarf.DIE) bool { return d == c.Fn.DIE })
	find := f.scatteredEntries
	if c.Fn.HasMarkers() && len(calls) > 0 { // damage can hide a call from its function
		find = f.markedEntries
	}
	places, err := find(c.Fn, calls)
	for i := range places {
		p := &places[i]
		p.Func, p.File, p.Line = c.Name, p.Scope.DeclFile(), p.Scope.DeclLine()
		p.Why = fmt.Sprintf("the entry of a call inlined into %s at %v", c.Fn.Name(image.Caller(p.Scope)), Line{p.Scope.CallFile(), p.Scope.CallLine()})
	}
	return places, err
}
