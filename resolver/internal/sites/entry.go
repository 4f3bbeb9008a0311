package sites

import (
	"fmt"
	"slices"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// entries returns the anchors at which the functions that a spec names are entered.
func (f *Finder) entries(s spec.Spec) ([]Anchor, error) {
	copies, fit, err := f.bestCopies(s)
	if err != nil {
		return nil, err
	}
	f.addCodeless(s, fit, copies)
	return f.entriesOf(withoutWrappers(copies), s)
}

// prepare decodes the functions of some copies in parallel.
func (f *Finder) prepare(copies []Copy) {
	const batch = 1024 // functions between two checks for an interruption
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

// entriesOf returns the entry of each copy that a call can begin in.
func (f *Finder) entriesOf(copies []Copy, s spec.Spec) ([]Anchor, error) {
	if calls := slices.DeleteFunc(slices.Clone(copies), Copy.isCoroutineResume); len(calls) > 0 {
		copies = calls
	}
	f.prepare(copies)
	cloned := map[dwarf.DIE]bool{}
	for _, c := range copies {
		if !c.isInlined() && names.HasOwnConvention(c.Fn.Symbol) && !c.isSplitPart() || c.isReinlinedPart() {
			cloned[c.Scope.Origin()] = true
		}
	}
	var anchors, chosen []Anchor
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
			chosen = append(chosen, f.ifuncTargets(c)...)
		case c.GoCall != nil:
			inlined, err := f.goCallEntries(c)
			if err != nil {
				return nil, err
			}
			anchors = append(anchors, inlined...)
		case !c.isInlined() && (!c.isSplitPart() || c.Name == c.Fn.Symbol):
			a := Entry(c.Fn, c.Name)
			a.AddCaveat(f.entryCaveats(c, cloned[g.origin])...)
			anchors = append(anchors, a)
		case !c.isInlined():
			f.addUnseen(c.Name, c.declared(), Caveatf(noTrace, "%s was split, and its beginning inlined", c.Name))
		case !done[g] && !c.isReinlinedPart():
			done[g] = true
			inlined, err := f.inlinedEntries(c)
			if err != nil {
				return nil, err
			}
			anchors = append(anchors, inlined...)
		}
	}
	for _, a := range chosen {
		same := func(other Anchor) bool {
			return other.At == a.At && !other.IsInlined() && (other.ChosenIn == 0 || s.Name.IsGlob() && other.ChosenIn == a.ChosenIn)
		}
		if i := slices.IndexFunc(anchors, same); i < 0 {
			anchors = append(anchors, a)
		} else if anchors[i].Func != a.Func {
			d := Caveatf(sharedCode, "the IFUNC %s may choose the code of %s, under whose name its calls then count", a.Func, anchors[i].Func)
			anchors[i].AddCaveat(d)
			f.addUnseen(a.Func, Line{}, Caveat{noTrace, d.Detail})
		}
	}
	if len(anchors) == 0 {
		return nil, fmt.Errorf("nothing in %s says where %s is entered%s", f.Image.Name, s.Name.Text(), lastDetail(f.Unseen))
	}
	return anchors, nil
}

func lastDetail(unseen []Unseen) string {
	if len(unseen) == 0 {
		return ""
	}
	return ": " + unseen[len(unseen)-1].Detail
}

// Entry returns the anchor at which calls enter a function.
//
// Heuristic: loop at the entry. A function that needs no prologue may begin with a loop header, so its first
// instruction runs more than once in a call. The back edges go in Start.Skip.
//
// Heuristic: Go stack check. When a goroutine's stack is too small, the prologue calls runtime.morestack and jumps back
// to the entry. We put the breakpoint after the check, where the arguments are still untouched.
func Entry(fn *image.Func, name string) Anchor {
	a := Anchor{Position: scope.Position{Fn: fn, At: fn.Entry, Scope: fn.DIE}, Func: name, Rank: RankEntry, Why: "the function's entry"}
	a.File, a.Line = fn.DIE.DeclFile(), fn.DIE.DeclLine()
	if rows := fn.RowsAt(fn.Entry); len(rows) > 0 && (a.Line == 0 || a.File == "") {
		a.File, a.Line = rows[0].File, rows[0].Line
	}
	if _, suffix := names.SplitClone(fn.Symbol); suffix != "" {
		a.Why = "the entry of the clone " + fn.Symbol
	}
	g, err := fn.Graph()
	switch {
	case err != nil || !g.JumpsTo(fn.Entry):
	case fn.IsGo() && g.AfterStackCheck() != g.Entry:
		a.Probe, a.Why = g.Insts[g.AfterStackCheck()].At, "after the stack check, which a call repeats when its stack grows"
	default:
		a.Start = g.Passes([]disasm.Boundary{{Inst: g.Entry, BeforeLabel: true}}, nil)[0]
	}
	return a
}

// AfterPrologue moves the anchor of an entry to the end of the prologue, or returns false.
//
// Heuristic: parameters homed by the prologue. Unoptimized code describes a parameter by its stack slot, which is
// filled only by the prologue. The first instruction of the body may be a loop header, so back edges are skipped here
// too.
func AfterPrologue(entry Anchor) (Anchor, bool) {
	a, body := entry, entry.Fn.Body()
	g, err := a.Fn.Graph()
	if err != nil || body == a.At {
		return a, false
	}
	i, ok := g.Index(body)
	if !ok {
		return a, false
	}
	starts := g.Passes([]disasm.Boundary{{Inst: i}}, nil)
	if len(starts) == 0 {
		return a, false
	}
	a.At, a.View, a.Moved, a.Start = body, scope.LastView, true, starts[0]
	a.Why = "after the prologue, where a wanted parameter is in memory"
	return a, true
}

// inlinedEntries returns the entries of all the calls of c's function that are inlined into c.Fn.
func (f *Finder) inlinedEntries(c Copy) ([]Anchor, error) {
	calls := slices.DeleteFunc(slices.Clone(c.Fn.CopiesOf(c.Scope.Origin())), func(d dwarf.DIE) bool { return d == c.Fn.DIE })
	find := f.instEntries
	if c.Fn.HasMarkers() && len(calls) > 0 { // calls is empty only if the DWARF is damaged
		find = f.stmtEntries
	}
	anchors, err := find(c.Fn, calls)
	for i := range anchors {
		a := &anchors[i]
		a.Func, a.File, a.Line = c.Name, a.Scope.DeclFile(), a.Scope.DeclLine()
		a.Why = fmt.Sprintf("the entry of a call inlined into %s at %v", c.Fn.Name(image.Caller(a.Scope)), Line{a.Scope.CallFile(), a.Scope.CallLine()})
		if c.Fn.IsRearranged() {
			a.AddCaveat(Caveat{Bound: inlinedCall})
		}
	}
	if len(anchors) == 0 {
		f.addUnseen(c.Name, c.declared(), Caveatf(noTrace, "%s is inlined into %s, and nothing says where it begins there", c.Name, c.Fn.Name(c.Fn.DIE)))
	}
	return anchors, err
}
