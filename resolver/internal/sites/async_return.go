package sites

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// Heuristic: an async fn is one call. The function of that name returns as soon as it has built a future, and may leave
// no code at all. So for %return its poll function stands in for it. One anchor stands for all the copies of that, since
// they may take turns to poll one future.

// Polled is a future, with the copies of its poll function.
type Polled struct {
	*Future
	// Polls are the copies that are followed. Those that are not inlined come first.
	Polls []Poll
	// Abandons are where the other copies make a future wait. Its call is then forgotten, since it may be another by now.
	Abandons []StateStore
	// PolledElsewhere says that some copy may make a future wait unseen.
	PolledElsewhere bool
}

// Poll is one copy of a poll function.
type Poll struct {
	// Starts are where it begins to run. A copy that is not inlined has only its entry.
	Starts []PollStart
	// Ends are the first instructions after an inlined copy. Its future is complete there, unless one of its Stores has said
	// otherwise since the start.
	Ends   []scope.Position
	Stores []StateStore
	// Unfinished are the states that the future has at an end only if a store was overlooked, and then it is not complete.
	Unfinished []plan.Const
	// SharesEnds says that other code leads to one of the Ends too.
	SharesEnds bool
}

// PollStart is an instruction at which a poll begins.
type PollStart struct {
	scope.Position
	// Future computes the address of the future.
	Future plan.Expr
	// IsFirst says that the future has just been built, although its state may not be stored yet.
	IsFirst bool
	// Missing holds the indexes of the arguments that may not be in the future's memory.
	Missing []int
}

// IsInlined reports whether the poll is inlined into another function.
func (s PollStart) IsInlined() bool { return s.Scope != s.Fn.DIE }

// StateStore is an instruction that may give the future at an address a state.
type StateStore struct {
	scope.Position
	Future, State plan.Expr
}

var (
	inlinedPoll  = bound.Bound{Kind: bound.AtLeast, Why: "calls of an async fn may be missed where it is inlined into the code that awaits it"}
	severalPolls = bound.Bound{Kind: bound.About, Why: "several copies of an async fn's code may poll one future, and then its calls may be missed or confused"}
)

// pollSuffix is the last part of a poll function's name in either mangling, with the type arguments that may follow.
var pollSuffix = regexp.MustCompile(`::\{(?:\{closure\}|closure#\d+|async_(?:fn|block)#\d+)\}(<.*)?$`)

// returnEntries returns the entries of the calls whose returns a spec means.
func (f *Finder) returnEntries(s spec.Spec) ([]Anchor, error) {
	polls, doubts := f.asyncPolls(s)
	isAsync := map[string]bool{}
	for _, c := range polls.copies {
		isAsync[names.Plain(c.Name)] = true
	}
	if len(polls.copies) > 0 {
		if _, fit, err := f.bestCopies(s); err != nil || fit < polls.best {
			return f.completionsOf(polls.copies, doubts, nil)
		} else if fit > polls.best {
			polls.copies, isAsync = nil, nil
		}
	}
	anchors, err := f.entries(s)
	if err != nil {
		if len(polls.copies) > 0 { // building the future has left no entry
			f.Unseen = nil
			return f.completionsOf(polls.copies, doubts, nil)
		}
		return nil, err
	}
	f.Unseen = slices.DeleteFunc(f.Unseen, func(u Unseen) bool { return isAsync[names.Plain(u.Func)] }) // those are about building futures
	untyped := untypedAsync{img: f.Image}
	futures := sync.OnceValue(func() map[string]bool { return namedFutures(f.Image.DWARF()) })
	var ordinary []Anchor
	for _, a := range anchors {
		switch builds, returns := buildsOwnFuture(a.Scope), returnsFuture(a.Scope); {
		case isAsync[names.Plain(a.Func)] && (returns || !a.Scope.Type().Valid()):
		case builds:
			f.addUnseen(a.Func, Line{a.File, a.Line}, Caveatf(noTrace, "%s is an async fn, and nothing in %s says where its future is polled", a.Func, f.Image.Name))
		case untyped.buildsFuture(a):
			f.addUnseen(a.Func, Line{a.File, a.Line}, Caveatf(LeftOut, "%s only builds a future, and %v", a.Func, errNoFutureType))
		case returns || a.Scope.Type().Valid() && a.Scope.Unit().Language == dwarf.LangRust && futures()[a.Scope.Type().QualifiedName()]:
			a.AddCaveat(Caveatf(onlyBuilds, "%s returns a future that is not its own async block; to time the work, probe the async fn that does it", a.Func))
			ordinary = append(ordinary, a)
		case untyped.mayReturnFuture(a):
			a.AddCaveat(Caveatf(onlyBuilds, "%s may return a future, and %v", a.Func, errNoFutureType))
			fallthrough
		default:
			ordinary = append(ordinary, a)
		}
	}
	return f.completionsOf(polls.copies, doubts, ordinary)
}

// codelessAsync returns the error for an entry that cannot be found because it is that of an async fn, or else nil.
func (f *Finder) codelessAsync(s spec.Spec) error {
	polls, _ := f.asyncPolls(s)
	if len(polls.copies) == 0 {
		return nil
	}
	return fmt.Errorf("%s only builds a future, and that has left no code; add %%return to see its calls complete", polls.copies[0].Name)
}

// AsyncCopies returns the copies of the poll functions that a %return spec names, under the names of their async fns.
func (f *Finder) AsyncCopies(s spec.Spec) []Copy {
	if s.Kind != spec.Return {
		return nil
	}
	polls, _ := f.asyncPolls(s)
	return polls.copies
}

// AsyncEntries returns those anchors of a %return spec that belong to async fns. It costs little if there are none.
func (f *Finder) AsyncEntries(s spec.Spec) []Anchor {
	if len(f.AsyncCopies(s)) == 0 {
		return nil
	}
	anchors, _ := f.returnEntries(s)
	return slices.DeleteFunc(anchors, func(a Anchor) bool { return a.Future == nil })
}

// asyncPolls returns the copies of the poll functions that stand in for the functions that a spec names, under the names of those.
// It also says, by name, why some may not stand for each call.
func (f *Finder) asyncPolls(s spec.Spec) (matches, map[string][]Caveat) {
	m := matches{best: names.Glob, seen: map[copyKey]bool{}}
	data := f.Image.DWARF()
	if data == nil || f.Image.Kernel != nil || !slices.ContainsFunc(data.Units(), func(u *dwarf.Unit) bool { return u.Language == dwarf.LangRust }) {
		return m, nil
	}
	q := names.NewQuery(s.Name)
	var blocks []namedBlock
	for _, d := range data.Functions(func(name string) bool { return strings.HasPrefix(name, asyncFn) || strings.HasPrefix(name, asyncBlock) }) {
		name := pollSuffix.ReplaceAllString(image.SourceName(d), "$1")
		switch fit := q.Fit(name, d.LinkageName()); {
		case fit < m.best || q.Is(d.LinkageName()) || s.File != "" && !isIn(d, s.File):
		case strings.HasPrefix(d.Name(), asyncFn):
			f.addDIE(d, name, fit, &m)
		default:
			blocks = append(blocks, namedBlock{d, name, fit})
		}
	}
	return m, f.addReturnedBlocks(s, blocks, &m)
}

// completionsOf appends an anchor for each future that some copy of its poll function lets us follow. It fails if the result is empty.
func (f *Finder) completionsOf(polls []Copy, doubts map[string][]Caveat, anchors []Anchor) ([]Anchor, error) {
	type instance struct{ function, poll string }
	var order []instance
	copies := map[instance][]Copy{}
	for _, inlined := range []bool{false, true} {
		for _, c := range polls {
			if key := (instance{c.Name, c.Scope.LinkageName()}); c.isInlined() == inlined {
				if copies[key] == nil {
					order = append(order, key)
				}
				copies[key] = append(copies[key], c)
			}
		}
	}
	for _, key := range order {
		if a, ok := f.completionOf(copies[key]); ok {
			a.AddCaveat(doubts[names.Plain(a.Func)]...)
			anchors = append(anchors, a)
		}
	}
	if len(anchors) == 0 {
		return nil, cmp.Or(f.Err(), fmt.Errorf("no return can be seen%s", lastDetail(f.Unseen)))
	}
	return anchors, nil
}

// completionOf returns the anchor for the copies of one poll function, unless none can be followed.
func (f *Finder) completionOf(copies []Copy) (Anchor, bool) {
	first := copies[0]
	future, err := futureOf(f.Image, first.Scope)
	if err != nil {
		f.addUnseen(first.Name, first.declared(), Caveatf(LeftOut, "%s is an async fn, and %v", first.Name, err))
		return Anchor{}, false
	}
	polled := &Polled{Future: future}
	var caveats []Caveat
	for _, c := range copies {
		if f.Err() != nil {
			return Anchor{}, false
		}
		if c.isInlined() {
			if poll, ok := f.followInlined(c, future); ok {
				polled.Polls, caveats = append(polled.Polls, poll), append(caveats, Caveat{Bound: inlinedPoll})
				continue
			}
			f.addUnseen(c.Name, c.declared(), Caveatf(inlinedPoll, "the async fn %s is inlined into %s, where the code does not show when its calls "+
				"begin and end; probe the async fn that awaits it, or build its package with opt-level = 0", c.Name, c.Fn.Name(c.Fn.DIE)))
		} else {
			_, register, err := future.findStateLoad(c.Fn)
			if err == nil {
				start := PollStart{Position: Entry(c.Fn, c.Name).Position, Future: plan.Reg(register)}
				polled.Polls = append(polled.Polls, Poll{Starts: []PollStart{start}})
				caveats = append(caveats, f.entryCaveats(Copy{Fn: c.Fn, Scope: c.Scope, Name: c.Fn.Name(c.Scope)}, false)...)
				continue
			}
			f.addUnseen(c.Name, c.declared(), Caveatf(LeftOut, "%s is an async fn, and %v", c.Name, err))
		}
		stores, complete := future.stateStores(c)
		polled.Abandons, polled.PolledElsewhere = append(polled.Abandons, stores...), polled.PolledElsewhere || !complete
	}
	if len(polled.Polls) == 0 {
		return Anchor{}, false
	}
	a := Entry(polled.Polls[0].Starts[0].Fn, first.Name)
	a.Future, a.File, a.Line = polled, first.Scope.DeclFile(), first.Scope.DeclLine()
	a.AddCaveat(caveats...)
	if polled.PolledElsewhere {
		a.AddCaveat(Caveat{Bound: severalPolls})
	}
	return a, true
}
