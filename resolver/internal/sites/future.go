package sites

import (
	godwarf "debug/dwarf"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"probescript/internal/arch"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/types"
)

// rustc splits an async fn f in three. The function f only builds a future, of the type f::{async_fn_env#0}. The body
// becomes the poll function f::{async_fn#0}, which switches on the future's state, and runs until it completes or must
// wait. An async block has the last two, under the names {async_block_env#N} and {async_block#N}.
const asyncFn, asyncBlock = "{async_fn#", "{async_block#"

// The states of a future that this package and the planner tell apart. Those from firstSuspended up stand for its awaits.
const (
	Unresumed      = 0
	Returned       = 1
	Panicked       = 2
	firstSuspended = 3
)

// Future describes the future that a poll function runs.
type Future struct {
	// State is the member that holds its state.
	State types.Member
	// Arguments are those of the async fn, or the variables that an async block captures. They are valid only while the state
	// is Unresumed.
	Arguments []types.Member
	IsBlock   bool

	// awaits holds the line of each await, by the state in which the future waits there.
	awaits map[uint64]Line
}

var errNoFutureType = errors.New("no debug information describes the future; build with -g, or with debug = true in Cargo")

func isPoll(scope dwarf.DIE) bool {
	name := scope.Name()
	return strings.HasPrefix(name, asyncFn) || strings.HasPrefix(name, asyncBlock)
}

// futureType returns the type that a poll function runs. It is not Valid if the debug information leaves it out.
// Rust 1.70 does not describe the parameter, so the type is then found by its name.
func futureType(img *image.Image, poll dwarf.DIE) dwarf.DIE {
	poll = poll.Origin()
	name := strings.Replace(poll.Name(), "#", "_env#", 1)
	for param := range poll.Children() {
		if param.Tag() != godwarf.TagFormalParameter {
			continue
		}
		for pinned := range param.Type().Children() {
			if t := pinned.Type().Type(); pinned.Tag() == godwarf.TagMember && t.Name() == name {
				return t
			}
		}
	}
	for sibling := range poll.Parent().Children() {
		if sibling.Tag() == godwarf.TagStructType && sibling.Name() == name {
			return sibling
		}
	}
	var found dwarf.DIE
	for _, t := range img.DWARF().Types(func(n string) bool { return n == name }, godwarf.TagStructType) {
		if t.Parent().QualifiedName() != poll.Parent().QualifiedName() {
			continue
		}
		if found.Valid() && img.Types().Read(found).Size != img.Types().Read(t).Size { // two versions of one crate
			return dwarf.DIE{}
		}
		found = t
	}
	return found
}

// futureOf describes the future of a poll function. It accepts only a type whose variants have the names that rustc 1.70 to
// 1.96 give them.
func futureOf(img *image.Image, poll dwarf.DIE) (*Future, error) {
	described := futureType(img, poll)
	if !described.Valid() {
		return nil, errNoFutureType
	}
	unknown := errors.New("its future has a layout that is not known")
	layout := img.Types().Read(described).Layout()
	if layout.Tag == nil || len(layout.Variants) < firstSuspended {
		return nil, unknown
	}
	for state, v := range layout.Variants {
		name := "Suspend" + strconv.Itoa(state-firstSuspended)
		if state < firstSuspended {
			name = [...]string{"Unresumed", "Returned", "Panicked"}[state]
		}
		if v.Default || v.Value != uint64(state) || v.Bit != 0 || !strings.HasSuffix(v.Type.Tag, "::"+name) {
			return nil, unknown
		}
	}
	future := &Future{State: *layout.Tag, Arguments: layout.Variants[Unresumed].Type.Layout().Members, awaits: map[uint64]Line{}}
	future.IsBlock = strings.HasPrefix(poll.Name(), asyncBlock)
	for part := range described.Children() {
		for variant := range part.Children() {
			state, _ := variant.Own(godwarf.AttrDiscrValue).Uint()
			for member := range variant.Children() {
				if state >= firstSuspended {
					future.awaits[state] = Line{member.DeclFile(), member.DeclLine()}
				}
			}
		}
	}
	return future, nil
}

func (future *Future) awaitsAt(line Line) bool {
	return slices.Contains(slices.Collect(maps.Values(future.awaits)), line)
}

// findStateLoad returns the instruction at which fn, the future's poll function, reads the state, and the register that holds
// the future's address at its entry.
func (future *Future) findStateLoad(fn *image.Func) (int, arch.Reg, error) {
	g, err := fn.Graph()
	if err != nil {
		return 0, 0, err
	}
	load, register, ok := g.TagLoad(future.State.Bit/8, int(future.State.Type.Size))
	if !ok {
		return 0, 0, errors.New("the code that polls it does not show where its future is")
	}
	return load, register, nil
}
