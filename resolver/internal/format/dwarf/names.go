package dwarf

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"slices"
	"sync"
	"unsafe"

	"probescript/resolver/internal/format/parallel"
)

type nameKind int

const (
	functionNames nameKind = iota
	variableNames
	typeNames
	nameKinds
)

// nameIndex is a unit's index of one kind.
type nameIndex struct {
	// names share their memory with a section of the file. All inlined calls of a function have one.
	names   []string
	entries []named
}

// named is an entry of a nameIndex. A large program has millions. Its offsets count from the start of the unit.
type named struct {
	name, offset uint32
	// function is the subprogram that holds the code: for an inlined call, the one that it was inlined into.
	function uint32
	// again marks an inlined call of a function that the unit has inlined before.
	again bool
	// codeless marks the definition of a function that has no code of its own. Only the look-ups named Codeless return it.
	codeless bool
}

// Functions returns every subprogram that has code, and every inlined call, whose unqualified name match accepts. They
// come in the file's order, without those that the linker discarded. Several units may describe the same copy of a
// C++ inline function. A nil match accepts all.
//
// The first look-up of each kind passes over all units, in parallel; later ones only run match. It is called on the
// caller's goroutine, and must clone a name to keep it past the closing of the files.
func (d *Data) Functions(match func(name string) bool) []DIE {
	return d.lookUp(functionNames, match, isLive)
}

// Codeless is Data.CodelessWith for all of one unit.
func (u *Unit) Codeless() []DIE { return u.appendCodeless(nil, nil) }

func (u *Unit) appendCodeless(found []DIE, match func(string) bool) []DIE {
	index := u.index(functionNames)
	for _, n := range index.entries {
		if n.codeless && (match == nil || match(index.names[n.name])) {
			found = append(found, u.within(n.offset))
		}
	}
	return found
}

// Variables returns the variables at the level of a file or namespace, as Functions does. Definitions come before
// declarations, and stand for those that they complete.
func (d *Data) Variables(match func(name string) bool) []DIE {
	var definitions, declarations []DIE
	completed := map[DIE]bool{}
	for _, v := range d.lookUp(variableNames, match, nil) {
		if v.IsDeclaration() {
			declarations = append(declarations, v)
		} else {
			definitions = append(definitions, v)
			completed[v.Origin()] = true
		}
	}
	return append(definitions, slices.DeleteFunc(declarations, func(v DIE) bool { return completed[v] })...)
}

// Types returns the definitions of named types outside functions, as Functions does: base types, typedefs, structures,
// classes, unions and enumerations, and the pointer, array and function types that Go and Rust name. Given tags, it
// returns only those.
func (d *Data) Types(match func(name string) bool, tags ...Tag) []DIE {
	return d.lookUp(typeNames, match, func(u *Unit, n named) bool {
		return len(tags) == 0 || slices.Contains(tags, u.within(n.offset).Tag())
	})
}

// Distinct returns the unit's subprograms that have code or had it, and one inlined call of each function.
func (u *Unit) Distinct() []DIE {
	return u.appendMatches(nil, functionNames, nil, func(_ *Unit, n named) bool { return !n.again && !n.codeless })
}

// Functions is Data.Functions for one unit.
func (u *Unit) Functions(match func(name string) bool) []DIE {
	return u.appendMatches(nil, functionNames, match, isLive)
}

func (d *Data) indexAll(kind nameKind) {
	d.indexed[kind].Get(func() struct{} {
		parallel.Each(d.searched, func(u *Unit) { u.index(kind); u.releasePages() })
		return struct{}{}
	})
}

func (d *Data) lookUp(kind nameKind, match func(string) bool, keep func(*Unit, named) bool) []DIE {
	d.indexAll(kind)
	var found []DIE
	for _, u := range d.searched {
		found = u.appendMatches(found, kind, match, keep)
	}
	return found
}

func (u *Unit) appendMatches(found []DIE, kind nameKind, match func(string) bool, keep func(*Unit, named) bool) []DIE {
	index := u.index(kind)
	var matched []bool
	for i := 0; match != nil && i < len(index.names); i++ {
		if match(index.names[i]) {
			if matched == nil {
				matched = make([]bool, len(index.names))
			}
			matched[i] = true
		}
	}
	if match != nil && matched == nil {
		return found
	}
	for _, n := range index.entries {
		if (match == nil || matched[n.name]) && (keep == nil || keep(u, n)) {
			found = append(found, u.within(n.offset))
		}
	}
	return found
}

// within returns the DIE at an offset that the unit's index has.
func (u *Unit) within(offset uint32) DIE { return DIE{u, u.start + uint64(offset)} }

// drafts are the indexes in which those of units grow, before they are copied at their final size.
var drafts = sync.Pool{New: func() any { return new(nameIndex) }}

func (u *Unit) index(kind nameKind) nameIndex {
	return u.names[kind].Get(func() nameIndex {
		draft := drafts.Get().(*nameIndex)
		if kind == functionNames {
			u.indexFunctions(draft)
		} else {
			u.indexOutsideFunctions(draft, kind)
		}
		index := nameIndex{append([]string(nil), draft.names...), slices.Clone(draft.entries)}
		clear(draft.names)
		draft.names, draft.entries = draft.names[:0], draft.entries[:0]
		drafts.Put(draft)
		return index
	})
}

// addName returns the number that it gives to a name.
func (x *nameIndex) addName(name []byte) uint32 {
	x.names = append(x.names, unsafe.String(unsafe.SliceData(name), len(name)))
	return uint32(len(x.names) - 1)
}

func (d DIE) nameInPlace() []byte { return d.Attr(dwarf.AttrName).text() }

func (u *Unit) indexFunctions(index *nameIndex) {
	type enclosing struct {
		offset uint32
		depth  int
	}
	open, inlined, data := make([]enclosing, 0, 8), map[uint64]uint32{}, u.bytes()
	u.scan(func(offset uint64, a *abbrev, depth int) {
		d, own, last := DIE{u, offset}, uint32(offset-u.start), len(open)-1
		switch {
		case a == nil:
			if last >= 0 && open[last].depth == depth {
				open = open[:last]
			}
		case a.tag == dwarf.TagSubprogram && (a.hasCode || !a.declaration):
			index.entries = append(index.entries, named{name: index.addName(d.nameInPlace()), offset: own, function: own, codeless: !a.hasCode})
			if a.hasCode && a.children {
				open = append(open, enclosing{own, depth})
			}
		case a.tag == dwarf.TagInlinedSubroutine && a.hasCode && last >= 0:
			origin := d.originOfCall(data, a)
			key := origin.number<<16 | uint64(origin.form)
			name, again := inlined[key]
			if again = again && origin.Present(); !again {
				name = index.addName(cmp.Or(origin.Ref(), d).nameInPlace())
				inlined[key] = name
			}
			index.entries = append(index.entries, named{name: name, offset: own, function: open[last].offset, again: again})
		}
	})
}

// originOfCall is a faster Own(AttrAbstractOrigin), for a DIE that scan has checked. Data is the bytes of its unit.
func (d DIE) originOfCall(data []byte, a *abbrev) Value {
	const oneByteCodes = 0x80
	at, first := d.offset-d.unit.start, &a.fields[0] // it has one that gives its code
	if first.attr == dwarf.AttrAbstractOrigin && first.size == 4 && at+5 <= uint64(len(data)) && data[at] < oneByteCodes {
		return Value{unit: d.unit, form: first.form, number: uint64(binary.LittleEndian.Uint32(data[at+1:]))}
	}
	return d.Own(dwarf.AttrAbstractOrigin)
}

func (u *Unit) indexOutsideFunctions(index *nameIndex, kind nameKind) {
	visible := 1 // the depth down to which all enclosing DIEs are of the sort that is searched
	u.scan(func(offset uint64, a *abbrev, depth int) {
		if a == nil {
			visible = min(visible, depth)
			return
		}
		if depth != visible {
			return
		}
		if kind == variableNames && a.tag == dwarf.TagVariable || kind == typeNames && isType(a.tag) && !a.declaration {
			d := DIE{u, offset}
			if name := d.nameInPlace(); len(name) > 0 && !d.Own(dwarf.AttrSignature).Present() {
				index.entries = append(index.entries, named{name: index.addName(name), offset: uint32(offset - u.start)})
			}
		}
		if a.children && (isNamespace(a.tag) || kind == typeNames && isAggregate(a.tag)) {
			visible++
		}
	})
}

func isType(tag Tag) bool {
	switch tag {
	case dwarf.TagBaseType, dwarf.TagTypedef, dwarf.TagPointerType, dwarf.TagArrayType, dwarf.TagSubroutineType:
		return true
	}
	return isAggregate(tag)
}

// isLive reports whether the linker kept the code of an entry.
func isLive(u *Unit, n named) bool { return !n.codeless && len(u.within(n.function).Ranges()) > 0 }
