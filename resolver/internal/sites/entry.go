package sites

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

func (f *Finder) entries(s spec.Spec) ([]Anchor, error) {
	copies, fit, err := f.bestCopies(s)
	q := names.NewQuery(s.Name)
	inlined := f.Image.GoInlined(func(name string) bool { return q.Fit(name, name) >= fit })
	for _, name := range slices.Sorted(maps.Keys(inlined)) {
		d := Caveatf(NoDWARF, "%s is inlined, and without debug information those calls are not seen; a line is, such as %v", name, lineOf(inlined[name]))
		if err != nil {
			return nil, errors.New(d.Detail)
		}
		f.miss(name, Line{}, d)
	}
	if err != nil {
		return nil, err
	}
	f.missCodeless(s, fit, copies)
	return f.entriesOf(withoutWrappers(copies), s)
}

// prepare reads the functions of some copies on all processors.
func (f *Finder) prepare(copies []Copy) {
	const batch = 1024 // between two looks at Err
	funcs := make([]*image.Func, len(copies))
	for i, c := range copies {
		funcs[i] = c.Fn
	}
	for some := range slices.Chunk(slices.Compact(funcs), batch) {
		if f.Err() == nil {
			image.Prepare(some)
		}
	}
}

func (f *Finder) entriesOf(copies []Copy, s spec.Spec) ([]Anchor, error) {
	if calls := slices.DeleteFunc(slices.Clone(copies), Copy.isResumption); len(calls) > 0 {
		copies = calls
	}
	f.prepare(copies)
	cloned := map[dwarf.DIE]bool{}
	for _, c := range copies {
		if !c.isInlined() && names.HasOwnConvention(c.Fn.Symbol) && !c.isFragment() || c.isRejoined() {
			cloned[c.Scope.Origin()] = true
		}
	}
	var places, chosen []Anchor
	type group struct {
		fn     *image.Func
		origin dwarf.DIE
	}
	done := map[group]bool{}
	for _, c := range copies {
		if err := f.Err(); err != nil {
			return nil, err
		}
		switch g := (group{c.Fn, c.Scope.Origin()}); {
		case c.IFunc:
			chosen = append(chosen, f.implementations(c)...)
		case !c.isInlined() && (!c.isFragment() || c.Name == c.Fn.Symbol):
			p := Entry(c.Fn, c.Name)
			p.AddCaveat(f.doubtsOfEntry(c, cloned[g.origin])...)
			places = append(places, p)
		case !c.isInlined():
			f.miss(c.Name, c.declared(), Caveatf(noTrace, "%s was split, and its beginning inlined", c.Name))
		case !done[g] && !c.isRejoined():
			done[g] = true
			inlined, err := f.inlinedEntries(c)
			if err != nil {
				return nil, err
			}
			places = append(places, inlined...)
		}
	}
	for _, p := range chosen {
		same := func(other Anchor) bool {
			return other.At == p.At && !other.IsInlined() && (other.ChosenIn == 0 || s.Name.IsGlob() && other.ChosenIn == p.ChosenIn)
		}
		if i := slices.IndexFunc(places, same); i < 0 {
			places = append(places, p)
		} else if places[i].Func != p.Func {
			d := Caveatf(sharedCode, "the IFUNC %s may choose the code of %s, under whose name its calls then count", p.Func, places[i].Func)
			places[i].AddCaveat(d)
			f.miss(p.Func, Line{}, Caveat{noTrace, d.Detail})
		}
	}
	if len(places) == 0 {
		return nil, fmt.Errorf("nothing in %s says where %s is entered%s", f.Image.Path, s.Name.Text(), lastDetail(f.Unseen))
	}
	return places, nil
}

func lastDetail(unseen []Unseen) string {
	if len(unseen) == 0 {
		return ""
	}
	return ": " + unseen[len(unseen)-1].Detail
}

// Entry returns the place at which calls enter a function. A jump from inside it to its first instruction is no call.
func Entry(fn *image.Func, name string) Anchor {
	p := Anchor{Position: scope.Position{Fn: fn, At: fn.Entry, Scope: fn.DIE}, Func: name, Rank: RankEntry, Why: "the function's entry"}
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
		p.Start = g.Passes([]disasm.Boundary{{Inst: g.Entry, BeforeLabel: true}}, nil)[0]
	}
	return p
}

// AfterPrologue returns the place that stands for an entry where the prologue has put the parameters in their slots.
func AfterPrologue(entry Anchor) (Anchor, bool) {
	p, body := entry, entry.Fn.Body()
	g, err := p.Fn.Graph()
	if err != nil || body == p.At {
		return p, false
	}
	i, ok := g.Index(body)
	if !ok {
		return p, false
	}
	starts := g.Passes([]disasm.Boundary{{Inst: i}}, nil)
	if len(starts) == 0 {
		return p, false
	}
	p.At, p.View, p.Moved, p.Start = body, scope.LastView, true, starts[0]
	p.Why = "after the prologue, where a wanted parameter is in memory"
	return p, true
}

func (f *Finder) inlinedEntries(c Copy) ([]Anchor, error) {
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
		if c.Fn.IsRearranged() {
			p.AddCaveat(Caveat{Bound: inlinedCall})
		}
	}
	if len(places) == 0 {
		f.miss(c.Name, c.declared(), Caveatf(noTrace, "%s is inlined into %s, and nothing says where it begins there", c.Name, c.Fn.Name(c.Fn.DIE)))
	}
	return places, err
}
