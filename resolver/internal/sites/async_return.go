package sites

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"probescript/internal/bound"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/target/image"
)

// Heuristic: an async fn is one call. The function of that name returns as soon as it has built a future, and may leave
// no code at all. So for %return its poll function stands in for it, and the anchor carries a [Future], by which the
// planner tells the first poll and the last from the others.

var (
	inlinedPoll  = bound.Bound{Kind: bound.AtLeast, Why: "an async fn is not followed where it is inlined into the code that awaits it"}
	severalPolls = bound.Bound{Kind: bound.About, Why: "several copies of an async fn's code may poll one future, and then its calls may be missed or confused"}
)

// pollSuffix is the last part of a poll function's name in either mangling, with the type arguments that may follow.
var pollSuffix = regexp.MustCompile(`::\{(?:\{closure\}|closure#\d+|async_fn#\d+)\}(<.*)?$`)

// returnEntries returns the entries of the calls whose returns a spec means.
func (f *Finder) returnEntries(s spec.Spec) ([]Anchor, error) {
	polls := f.asyncPolls(s)
	isAsync := map[string]bool{}
	for _, c := range polls.copies {
		isAsync[names.Plain(c.Name)] = true
	}
	if len(polls.copies) > 0 {
		if _, fit, err := f.bestCopies(s); err != nil || fit < polls.best {
			return f.completionsOf(polls.copies, nil)
		} else if fit > polls.best {
			polls.copies = nil
		}
	}
	anchors, err := f.entries(s)
	if err != nil {
		return nil, err
	}
	f.Unseen = slices.DeleteFunc(f.Unseen, func(u Unseen) bool { return isAsync[names.Plain(u.Func)] }) // those are about building futures
	untyped := untypedAsync{img: f.Image}
	anchors = slices.DeleteFunc(anchors, func(a Anchor) bool {
		switch builds := buildsOwnFuture(a.Scope); {
		case isAsync[names.Plain(a.Func)] && (builds || !a.Scope.Type().Valid()):
		case builds:
			f.addUnseen(a.Func, Line{a.File, a.Line}, Caveatf(noTrace, "%s is an async fn, and nothing in %s says where its future is polled", a.Func, f.Image.Name))
		case untyped.buildsFuture(a):
			f.addUnseen(a.Func, Line{a.File, a.Line}, Caveatf(LeftOut, "%s only builds a future, and %v", a.Func, errNoFutureType))
		default:
			return false
		}
		return true
	})
	return f.completionsOf(polls.copies, anchors)
}

// AsyncEntries returns those anchors of a %return spec that belong to async fns. It costs little if there are none.
func (f *Finder) AsyncEntries(s spec.Spec) []Anchor {
	if s.Kind != spec.Return || len(f.asyncPolls(s).copies) == 0 {
		return nil
	}
	anchors, _ := f.returnEntries(s)
	return slices.DeleteFunc(anchors, func(a Anchor) bool { return a.Future == nil })
}

// buildsOwnFuture reports whether a function is an async fn, and does not just pass on the future of one with
// another name.
func buildsOwnFuture(function dwarf.DIE) bool {
	t := function.Type()
	if !strings.HasPrefix(t.Name(), "{async_fn_env#") {
		return false
	}
	own, _, _ := strings.Cut(function.Name(), "<")
	return t.Parent().Name() == own
}

// asyncPolls returns the copies of the poll functions of the async fns that a spec names, under the names of those.
func (f *Finder) asyncPolls(s spec.Spec) matches {
	m := matches{best: names.Glob, seen: map[copyKey]bool{}}
	data := f.Image.DWARF()
	if data == nil || f.Image.Kernel != nil || !slices.ContainsFunc(data.Units(), func(u *dwarf.Unit) bool { return u.Language == dwarf.LangRust }) {
		return m
	}
	q := names.NewQuery(s.Name)
	for _, d := range data.Functions(func(name string) bool { return strings.HasPrefix(name, asyncFn) }) {
		name := pollSuffix.ReplaceAllString(image.SourceName(d), "$1")
		if fit := q.Fit(name, d.LinkageName()); fit >= m.best && !q.Is(d.LinkageName()) && (s.File == "" || isIn(d, s.File)) {
			f.addDIE(d, name, fit, &m)
		}
	}
	return m
}

// completionsOf appends an anchor for each copy of a poll function that can be followed. It fails if the result is empty.
func (f *Finder) completionsOf(polls []Copy, anchors []Anchor) ([]Anchor, error) {
	copies := map[string]int{}
	for _, c := range polls {
		copies[c.Scope.LinkageName()]++
	}
	for _, c := range polls {
		if c.isInlined() {
			f.addUnseen(c.Name, c.declared(), Caveatf(inlinedPoll, "the async fn %s is inlined into %s, where it is not followed; "+
				"probe its last line, or build without optimization", c.Name, c.Fn.Name(c.Fn.DIE)))
			continue
		}
		future, err := futureOf(f.Image, c.Scope)
		if err == nil {
			_, err = future.findStateLoad(c.Fn)
		}
		if err != nil {
			f.addUnseen(c.Name, c.declared(), Caveatf(LeftOut, "%s is an async fn, and %v", c.Name, err))
			continue
		}
		a := Entry(c.Fn, c.Name)
		a.Future = future
		a.AddCaveat(f.entryCaveats(Copy{Fn: c.Fn, Scope: c.Scope, Name: c.Fn.Name(c.Scope)}, false)...)
		if future.PolledElsewhere = copies[c.Scope.LinkageName()] > 1; future.PolledElsewhere {
			a.AddCaveat(Caveat{Bound: severalPolls})
		}
		anchors = append(anchors, a)
	}
	if len(anchors) == 0 {
		return nil, cmp.Or(f.Err(), fmt.Errorf("no return can be seen%s", lastDetail(f.Unseen)))
	}
	return anchors, nil
}
