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

// From goReceiverFirst on, a method's dictionary follows its receiver. From goListsBlanks on, the debug information lists
// blank and unnamed parameters.
const goReceiverFirst, goListsBlanks = 20, 22

// goSignature is a Go function's parameters as the debug information lists them, and the call that they imply.
//
// Heuristic: unlisted Go parameters. Go assigns registers and stack slots by the types of all earlier parameters, but
// before Go 1.22 the debug information leaves out blank and unnamed ones. So the implied call is used only if it fills
// exactly the argument area that the function table (pclntab) records.
type goSignature struct {
	entry *Frame
	// A dictionary that the debug information leaves out is among args, as a DIE that is not Valid.
	args, results         []dwarf.DIE
	argTypes, resultTypes []*types.Type
	call                  abi.GoCall
	// known says that the calling convention of this release of Go is known.
	known bool
	// measured says that the size of the argument area is known, and missing is how many of its bytes call does not explain.
	missing  int64
	measured bool
	// unordered says that the order of the results is not known.
	unordered bool
	// misordered says that the parameters may be listed in an order that gives them the wrong offsets.
	misordered bool
	// complete says that no parameter is left out.
	complete bool
}

// goArgumentArea is what Go's function table says of a function's arguments.
type goArgumentArea struct {
	// size is the bytes that the caller reserves, if measured, and params is the number of parameters, if counted.
	size              int64
	params            int
	measured, counted bool
}

func (f *Frame) goSignature() *goSignature {
	if f.signature == nil {
		var area goArgumentArea
		if record, ok := f.Fn.GoRecord(); ok {
			area.size, area.measured = record.ArgumentSize, true
			area.params, area.counted = record.Parameters()
		}
		f.signature = newGoSignature(f.entry(), area)
	}
	return f.signature
}

func newGoSignature(entry *Frame, area goArgumentArea) *goSignature {
	s := &goSignature{entry: entry}
	release, known := entry.img.GoRelease()
	s.list(release)
	s.argTypes, s.resultTypes = s.typesOf(s.args), s.typesOf(s.results)
	s.known, s.call = known, s.layOut(s.argTypes)
	if area.measured {
		s.missing, s.measured = area.size-s.call.Size, true
	}
	if area.counted && release < goListsBlanks {
		s.complete = area.params == len(s.args)
	}
	s.complete = (s.complete || release >= goListsBlanks) && known && s.missing == 0
	return s
}

// list fills args and results.
//
// Heuristic: duplicate results. Go lists the results of a function that defers twice. Only the first of each name
// counts, though several may be named _.
func (s *goSignature) list(release int) {
	fn := s.entry.Fn.DIE
	for _, d := range variablesOf(fn) {
		switch {
		case d.Tag() != godwarf.TagFormalParameter:
		case !isResult(d):
			s.args = append(s.args, d)
		case !slices.ContainsFunc(s.results, func(other dwarf.DIE) bool { return other.Name() == d.Name() && d.Name() != "_" }):
			s.results = append(s.results, d)
		}
	}
	if release == goSortsByOffset {
		s.restoreOrder()
	}
	s.addDictionary(release)
}

// addDictionary adds the hidden parameter of generic code to args, if it is not listed.
//
// Heuristic: generic dictionaries. Go compiles a generic function once for each shape of type, under a name with
// [go.shape. in it, and passes a dictionary that the debug information may leave out. The dictionary comes first, or
// after the receiver from Go 1.20 on. A closure inside such a function has none.
func (s *goSignature) addDictionary(release int) {
	name := s.entry.Fn.DIE.Name()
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

// fillsArgumentArea reports whether the listed parameters take exactly the bytes that the caller reserves.
func (s *goSignature) fillsArgumentArea() bool { return s.known && s.measured && s.missing == 0 }

// argument locates parameter i at the entry.
func (s *goSignature) argument(i int) loc.Location {
	switch {
	case s.complete, s.fillsArgumentArea() && !s.misordered && !s.mayFollowBlank(i), s.argTypes[i].Size == 0:
		return s.call.In[i]
	case s.known && s.measured && s.entry.Fn.UsesGoStackABI():
		return s.betweenNeighbors(i)
	}
	return s.described(i)
}

// mayFollowBlank reports whether an unlisted parameter could hide before parameter i, and move it.
//
// Heuristic: blanks in padding. A small blank parameter may fit in the padding of the argument area, so that the size
// is right though the registers are not. Each kind of small parameter is tried at each earlier position, and the
// implied location is used only if none of them both keeps the size and moves parameter i.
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

// described locates parameter i by its own debug information, for when the convention cannot be used. A single location
// for the whole function may be the slot to which the function has yet to spill the parameter, so beforeSpill checks
// it.
func (s *goSignature) described(i int) loc.Location {
	d, t := s.args[i], s.argTypes[i]
	list := d.Locations(godwarf.AttrLocation)
	_, onStack := s.layOut([]*types.Type{t}).In[0].Address()
	if len(list) > 0 && !strings.HasPrefix(d.Name(), "&") && (list[0].Kind == dwarf.Bounded || onStack && s.known) {
		stated := s.entry.Locate(d)
		if l, ok := abi.GoRegisters(s.entry.img.CPU, t, stated); ok {
			return l
		}
		if l := s.entry.goVariable(d, t, stated); l.Gone() == nil && l.Pieces[0].Addr != nil {
			return loc.Memory(l.Pieces[0].Addr)
		}
	}
	if len(list) == 1 && list[0].Kind == dwarf.Single && !strings.HasPrefix(d.Name(), "&") {
		if slot, ok := s.entry.Locate(d).Address(); ok && s.entry.isStackArgument(slot) {
			return s.beforeSpill(t, slot)
		}
	}
	return loc.Nowhere(s.errUnlocated())
}

var errUnknownGo = loc.Unsupported("the calling convention of this release of Go is not known")

func (s *goSignature) errUnlocated() error {
	if !s.known {
		return errUnknownGo
	}
	return loc.Unsupported("it may lie after parameters that the debug information leaves out")
}

// stackShift returns how much further up the stack the results lie than the listed parameters imply. It is false if
// that is not known.
//
// Heuristic: shifted results. Unlisted parameters on the stack push the results up. Where everything is on the stack,
// the shift is the unexplained part of the argument area. Otherwise it comes from a result whose slot Go does describe,
// or else from the spill area.
func (s *goSignature) stackShift() (int64, bool) {
	if s.complete || s.fillsArgumentArea() || s.measured && s.entry.Fn.UsesGoStackABI() {
		return s.missing, true
	}
	for i, d := range s.results {
		implied, onStack := s.call.Out[i].Address()
		list := d.Locations(godwarf.AttrLocation)
		if !onStack || s.resultTypes[i].Size == 0 || len(list) != 1 || list[0].Kind != dwarf.Single || strings.HasPrefix(d.Name(), "&") {
			continue
		}
		if stated, ok := s.entry.Locate(d).Address(); ok {
			base, offset := plan.SplitOffset(stated)
			impliedBase, impliedOffset := plan.SplitOffset(implied)
			return offset - impliedOffset, base == impliedBase && offset >= impliedOffset
		}
	}
	return s.shiftBySpills()
}

var errHiddenResults = loc.Unsupported("the debug information may leave out results of a function that ranges over an iterator")

// mayLackResults reports whether the debug information may leave out some of the results.
//
// Heuristic: range-over-func results. For a return inside a loop over an iterator, Go renames all the blank and unnamed
// results and does not describe them. Results in registers take no room that would reveal this. So the results of such
// a function are absent, unless an unnamed one is still listed.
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
			l = loc.Nowhere(s.errUnlocated())
		case onStack:
			l = loc.Memory(plan.Plus(at, shift))
		}
		results[i] = Operand{Type: s.resultTypes[i], Loc: l}
	}
	return results
}

// listsGoParameters reports whether the parameters of the scope are all listed and in order, so that $argN can count
// them. An inlined call never lists the blank ones.
func (f *Frame) listsGoParameters() bool {
	release, known := f.img.GoRelease()
	if release == goSortsByOffset && slices.ContainsFunc(f.goSignature().argTypes, func(t *types.Type) bool { return t.Size == 0 }) {
		return false
	}
	return f.Scope == f.Fn.DIE && (known && release >= goListsBlanks || f.goSignature().complete)
}
