package scope

import (
	godwarf "debug/dwarf"
	"reflect"
	"slices"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Go's calling convention places a value by the types of all that come before it, and DWARF may not list them all. So
// a layout is believed only where it adds up to what Go's own table says of the function.

// The releases from which a method's dictionary follows its receiver, and DWARF lists blank and unnamed parameters.
const goReceiverFirst, goListsBlanks = 20, 22

// goSignature is a Go function's parameters as DWARF lists them, and the call that they imply.
type goSignature struct {
	entry *Frame
	// A dictionary that DWARF leaves out is among args, but is not Valid.
	args, results         []dwarf.DIE
	argTypes, resultTypes []*types.Type
	call                  abi.GoCall
	// known says that the release's convention is.
	known bool
	// missing is how many bytes of the caller's room the call does not account for, if measured.
	missing  int64
	measured bool
	// unordered says that the order of the results is not known.
	unordered bool
	// misordered says that the order in which the parameters are listed may put them in the wrong places.
	misordered bool
	// complete says that no parameter is left out.
	complete bool
}

func (f *Frame) goSignature() *goSignature {
	if f.signature != nil {
		return f.signature
	}
	s := &goSignature{entry: New(Position{Fn: f.Fn, At: f.Fn.Entry, Scope: f.Fn.DIE})}
	f.signature = s
	release, known := f.img.GoRelease()
	s.list(release)
	s.argTypes, s.resultTypes = s.typesOf(s.args), s.typesOf(s.results)
	s.known, s.call = known, s.layOut(s.argTypes)
	if record, ok := f.Fn.GoRecord(); ok {
		s.missing, s.measured = record.ArgumentSize-s.call.Size, true
		if count, counted := record.Parameters(); counted && release < goListsBlanks {
			s.complete = count == len(s.args)
		}
	}
	s.complete = (s.complete || release >= goListsBlanks) && known && s.missing == 0
	return s
}

func (s *goSignature) list(release int) {
	fn := s.entry.Fn.DIE
	for _, d := range variablesOf(fn) {
		switch {
		case d.Tag() != godwarf.TagFormalParameter:
		case !isResult(d):
			s.args = append(s.args, d)
		case !slices.ContainsFunc(s.results, func(other dwarf.DIE) bool { return other.Name() == d.Name() && d.Name() != "_" }):
			s.results = append(s.results, d) // a function that defers lists them twice
		}
	}
	if release == goSortsByOffset {
		s.mendOrder()
	}
	// The code of a generic function serves many types, and takes a dictionary.
	name := fn.Name()
	if !strings.Contains(name, "[go.shape.") || slices.ContainsFunc(s.args, func(d dwarf.DIE) bool { return d.Name() == ".dict" }) {
		return
	}
	switch tail := name[strings.LastIndexByte(name, ']')+1:]; {
	case strings.Contains(tail, ".func"):
	case tail == "" || release < goReceiverFirst:
		s.args = slices.Insert(s.args, 0, dwarf.DIE{})
	case len(s.args) > 0:
		s.args = slices.Insert(s.args, 1, dwarf.DIE{})
	}
}

func (s *goSignature) typesOf(list []dwarf.DIE) []*types.Type {
	img := s.entry.img
	all := make([]*types.Type, len(list))
	for i, d := range list {
		if all[i] = img.Types().Of(d); !d.Valid() {
			all[i] = types.Raw(img.CPU.WordSize)
		} else if strings.HasPrefix(d.Name(), "&") {
			all[i] = all[i].Elem()
		}
	}
	return all
}

func (s *goSignature) layOut(args []*types.Type) abi.GoCall {
	return abi.Go(s.entry.img.CPU, args, s.resultTypes, s.entry.Fn.UsesGoStackABI())
}

// addsUp reports whether the listed parameters take exactly the room that the caller makes.
func (s *goSignature) addsUp() bool { return s.known && s.measured && s.missing == 0 }

// argument locates parameter i at the entry.
func (s *goSignature) argument(i int) loc.Location {
	switch {
	case s.complete, s.addsUp() && !s.misordered && !s.mayFollowBlank(i), s.argTypes[i].Size == 0:
		return s.call.In[i]
	case s.known && s.measured && s.entry.Fn.UsesGoStackABI():
		return s.betweenNeighbours(i)
	}
	return s.described(i)
}

// mayFollowBlank reports whether padding has room for a parameter that would move parameter i.
func (s *goSignature) mayFollowBlank(i int) bool {
	one := types.Integer(1, false)
	blanks := []*types.Type{one, types.Floating(4)} // for a register of either kind, and then for the stack
	for size := 2; size <= 8; size++ {
		blanks = append(blanks, types.ArrayOf(one, int64(size)))
		if size&(size-1) == 0 {
			blanks = append(blanks, types.ArrayOf(types.Integer(size, false), 0))
		}
	}
	for at := range i + 1 {
		for _, blank := range blanks {
			other := s.layOut(slices.Insert(slices.Clone(s.argTypes), at, blank))
			if other.Size == s.call.Size && !reflect.DeepEqual(other.In[i+1], s.call.In[i]) {
				return true
			}
		}
	}
	return false
}

// described locates parameter i by its own DWARF. Where that is one place for the whole function, it may be the slot to
// which the function has yet to spill it.
func (s *goSignature) described(i int) loc.Location {
	d, t := s.args[i], s.argTypes[i]
	list := d.Locations(godwarf.AttrLocation)
	_, onStack := s.layOut([]*types.Type{t}).In[0].Address()
	if len(list) > 0 && !strings.HasPrefix(d.Name(), "&") && (list[0].Kind == dwarf.Bounded || onStack && s.known) {
		said := s.entry.Locate(d)
		if l, ok := abi.GoRegisters(s.entry.img.CPU, t, said); ok {
			return l
		}
		if l := s.entry.goVariable(d, t, said); l.Gone() == nil && l.Pieces[0].Addr != nil {
			return loc.Memory(l.Pieces[0].Addr)
		}
	}
	if len(list) == 1 && list[0].Kind == dwarf.Single && !strings.HasPrefix(d.Name(), "&") {
		if slot, ok := s.entry.Locate(d).Address(); ok && s.entry.isStackArgument(slot) {
			return s.beforeSpill(t, slot)
		}
	}
	return loc.Nowhere(s.doubt())
}

var errUnknownGo = loc.Unsupported("the calling convention of this release of Go is not known")

func (s *goSignature) doubt() error {
	if !s.known {
		return errUnknownGo
	}
	return loc.Unsupported("it may lie after parameters that the debug information leaves out")
}

// stackShift returns how much further up the stack the results lie than the listed parameters imply.
func (s *goSignature) stackShift() (int64, bool) {
	if s.complete || s.addsUp() || s.measured && s.entry.Fn.UsesGoStackABI() {
		return s.missing, true
	}
	for i, d := range s.results {
		implied, onStack := s.call.Out[i].Address()
		list := d.Locations(godwarf.AttrLocation)
		if !onStack || s.resultTypes[i].Size == 0 || len(list) != 1 || list[0].Kind != dwarf.Single || strings.HasPrefix(d.Name(), "&") {
			continue
		}
		if said, ok := s.entry.Locate(d).Address(); ok {
			base, offset := plan.SplitOffset(said)
			impliedBase, impliedOffset := plan.SplitOffset(implied)
			return offset - impliedOffset, base == impliedBase && offset >= impliedOffset
		}
	}
	return s.shiftBySpills()
}

var errHiddenResults = loc.Unsupported("the debug information may leave out results of a function that ranges over an iterator")

// mayLackResults reports whether DWARF may leave out some of the results. For a return inside a loop over an iterator,
// the compiler gives all the blank and unnamed ones hidden names. Results in registers take no room that would show it.
func (s *goSignature) mayLackResults() bool {
	isUnnamed := func(d dwarf.DIE) bool { return d.Name() == "_" || strings.HasPrefix(d.Name(), "~") }
	return !slices.ContainsFunc(s.results, isUnnamed) && s.entry.Fn.RangesOverFunc()
}

// GoResults returns the results of a Go function as it returns.
func (f *Frame) GoResults() []Operand {
	s := f.goSignature()
	if s.mayLackResults() {
		t := types.Raw(f.img.CPU.WordSize)
		t.Lang = types.Go // an index then means one of several results
		return []Operand{{Type: t, Loc: loc.Nowhere(errHiddenResults)}}
	}
	shift, anchored := s.stackShift()
	results := make([]Operand, len(s.results))
	for i, l := range s.call.Out {
		switch at, onStack := l.Address(); {
		case s.unordered:
			results[i] = absentWord("the debug information does not give the order of the results")
			continue
		case !s.known, onStack && !anchored && s.resultTypes[i].Size > 0:
			l = loc.Nowhere(s.doubt())
		case onStack:
			l = loc.Memory(plan.Plus(at, shift))
		}
		results[i] = Operand{Type: s.resultTypes[i], Loc: l}
	}
	return results
}

// listsGoParameters reports whether the parameters of the scope can be told by their positions. An inlined call
// never lists the blank ones.
func (f *Frame) listsGoParameters() bool {
	release, known := f.img.GoRelease()
	if release == goSortsByOffset && slices.ContainsFunc(f.goSignature().argTypes, func(t *types.Type) bool { return t.Size == 0 }) {
		return false
	}
	return f.Scope == f.Fn.DIE && (known && release >= goListsBlanks || f.goSignature().complete)
}
