package sites

import (
	godwarf "debug/dwarf"
	"regexp"
	"slices"
	"strings"

	"probescript/internal/bound"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/types"
)

// Heuristic: a function that returns its async block. Such a function is an async fn in all but spelling, and #[async_trait]
// makes them. Its result has the type of the block, or is a boxed dyn Future, and just one of its blocks has a vtable for that.
// A function with one block that has left no code at all can have done nothing with the block but return it.

var (
	onlyBuilds  = bound.Bound{Kind: bound.About, Why: "a function that returns a future is timed only until it has built it"}
	otherFuture = bound.Bound{Kind: bound.About, Why: "a function that returns an async block may also return other futures, which are not seen"}
)

const futureTrait = "core::future::future::Future"

// futureName matches the type of an async fn or block, and a Box of one or of a dyn Future.
var futureName = regexp.MustCompile(`^(Pin<)?(alloc::boxed::)?(Box<)?(\(?dyn ` + futureTrait + `<|([^<>]*::)?\{async_(fn|block)_env#)`)

func returnsFuture(function dwarf.DIE) bool { return futureName.MatchString(function.Type().Name()) }

// namedFutures returns the names of the types that have a method poll, with the receiver of Future's.
func namedFutures(data *dwarf.Data) map[string]bool {
	futures := map[string]bool{}
	for _, poll := range data.Functions(func(name string) bool { return name == "poll" || strings.HasPrefix(name, "poll<") }) {
		for parameter := range poll.Origin().Children() {
			if name, isPinned := strings.CutPrefix(parameter.Type().Name(), "Pin<&mut "); isPinned && parameter.Tag() == godwarf.TagFormalParameter {
				futures[strings.TrimSuffix(name, ">")] = true
				break
			}
		}
	}
	return futures
}

// buildsOwnFuture reports whether a function returns the future of its own body or of one of its blocks, and does not just pass
// on that of a function with another name.
func buildsOwnFuture(function dwarf.DIE) bool {
	t := function.Type()
	own, _, _ := strings.Cut(function.Name(), "<")
	return strings.HasPrefix(t.Name(), "{async_") && t.Parent().Name() == own
}

// namedBlock is a copy of the poll function of an async block, with the name of the function around it.
type namedBlock struct {
	poll dwarf.DIE
	name string
	fit  names.Fit
}

// blockNumber matches what tells apart the blocks of one function, in the name of a poll function or of a future's type.
var blockNumber = regexp.MustCompile(`#\d+\}`)

func (b namedBlock) number() string { return blockNumber.FindString(b.poll.Name()) }

// addReturnedBlocks adds the blocks that their functions return. It says, by name, which of those may return something else.
func (f *Finder) addReturnedBlocks(s spec.Spec, blocks []namedBlock, m *matches) map[string][]Caveat {
	blocks = slices.DeleteFunc(blocks, func(b namedBlock) bool { return strings.HasPrefix(b.poll.Origin().Parent().Name(), "{") }) // in a closure
	if len(blocks) == 0 {
		return nil
	}
	functions, own := map[string][]Copy{}, map[string][]namedBlock{}
	copies, fit, _ := f.bestCopies(s)
	for _, c := range copies {
		functions[names.Plain(c.Name)] = append(functions[names.Plain(c.Name)], c)
	}
	for _, b := range blocks {
		own[names.Plain(b.name)] = append(own[names.Plain(b.name)], b)
	}
	doubts, returned := map[string][]Caveat{}, map[string]string{}
	for _, b := range blocks {
		name := names.Plain(b.name)
		number := memo(returned, name, func() (number string) {
			number, doubts[name] = f.returnedBlock(functions[name], own[name])
			return number
		})
		if b.number() == number && b.fit >= max(fit, m.best) {
			f.addDIE(b.poll, b.name, b.fit, m)
		}
	}
	return doubts
}

// returnedBlock returns the number of the block that a function returns, or "", given the copies of both.
func (f *Finder) returnedBlock(function []Copy, blocks []namedBlock) (string, []Caveat) {
	sole := func(blocks []namedBlock) string {
		if len(blocks) == 0 || slices.ContainsFunc(blocks, func(b namedBlock) bool { return b.number() != blocks[0].number() }) {
			return ""
		}
		return blocks[0].number()
	}
	if len(function) == 0 {
		return sole(blocks), []Caveat{{Bound: otherFuture}}
	}
	if result := function[0].Scope.Type(); buildsOwnFuture(function[0].Scope) {
		return blockNumber.FindString(result.Name()), nil
	} else if !returnsFuture(function[0].Scope) {
		return "", nil
	}
	var vtables []types.Vtable
	boxed := slices.DeleteFunc(slices.Clone(blocks), func(b namedBlock) bool {
		described, before := futureType(f.Image, b.poll), len(vtables)
		if !described.Valid() {
			return true
		}
		name := f.Image.Types().Read(described).String()
		for _, v := range f.Image.TraitVtables() {
			if slices.Contains(v.Names, name) {
				vtables = append(vtables, v)
			}
		}
		return len(vtables) == before
	})
	if slices.ContainsFunc(function, func(c Copy) bool { return c.isInlined() || !alwaysBoxes(c.Fn, vtables) }) {
		return sole(boxed), []Caveat{{Bound: otherFuture}}
	}
	return sole(boxed), nil
}

// alwaysBoxes reports whether each path through a function takes the address of one of these vtables, and none that of
// another future's.
func alwaysBoxes(fn *image.Func, own []types.Vtable) bool {
	g, err := fn.Graph()
	if err != nil {
		return false
	}
	mentions := func(i int, vtables []types.Vtable) bool {
		at := g.Mentions(g.Insts[i])
		return at != 0 && slices.ContainsFunc(vtables, func(v types.Vtable) bool { return v.Pointers.Low == at && slices.Contains(v.Traits, futureTrait) })
	}
	for i := range g.Insts {
		if mentions(i, fn.Image.TraitVtables()) && !mentions(i, own) {
			return false
		}
	}
	for i := range reach([]int{g.Entry}, g.Successors, func(i int) bool { return !mentions(i, own) && !neverReturns(fn, g, i) }) {
		if leaves(fn, g, i) {
			return false
		}
	}
	return true
}
