package dwarf

import (
	"debug/dwarf"
	"slices"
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

// named is an entry of a unit's index.
type named struct {
	// name shares its memory with a section of the file.
	name   string
	offset uint64
	// function is the subprogram that holds the code: for an inlined call, the one that it was inlined into.
	function uint64
	// again marks an inlined call of a function that the unit has inlined before.
	again bool
	// codeless marks the definition of a function that has no code of its own. Only Codeless returns it.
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

// Codeless returns, as Functions does, the subprograms that are defined and have no code of their own: the abstract
// instances, and those that the compiler dropped.
func (d *Data) Codeless(match func(name string) bool) []DIE {
	return d.lookUp(functionNames, match, isCodeless)
}

// Codeless is Data.Codeless for all of one unit.
func (u *Unit) Codeless() []DIE { return u.appendMatches(nil, functionNames, nil, isCodeless) }

func isCodeless(_ *Unit, n named) bool { return n.codeless }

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
		return len(tags) == 0 || slices.Contains(tags, DIE{u, n.offset}.Tag())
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

func (d *Data) lookUp(kind nameKind, match func(string) bool, keep func(*Unit, named) bool) []DIE {
	d.indexed[kind].Do(func() { parallel.Each(d.searched, func(u *Unit) { u.index(kind); u.release() }) })
	var found []DIE
	for _, u := range d.searched {
		found = u.appendMatches(found, kind, match, keep)
	}
	return found
}

func (u *Unit) appendMatches(found []DIE, kind nameKind, match func(string) bool, keep func(*Unit, named) bool) []DIE {
	for _, n := range u.index(kind) {
		if (match == nil || match(n.name)) && (keep == nil || keep(u, n)) {
			found = append(found, DIE{u, n.offset})
		}
	}
	return found
}

func (u *Unit) index(kind nameKind) []named {
	return u.names[kind].get(func() []named {
		if kind == functionNames {
			return u.indexFunctions()
		}
		return u.indexOutsideFunctions(kind)
	})
}

func (u *Unit) entry(offset, function uint64) named {
	name := DIE{u, offset}.Attr(dwarf.AttrName).text()
	return named{name: unsafe.String(unsafe.SliceData(name), len(name)), offset: offset, function: function}
}

func (u *Unit) indexFunctions() (index []named) {
	type enclosing struct {
		offset uint64
		depth  int
	}
	open, inlined := make([]enclosing, 0, 8), map[uint64]string{}
	u.scan(func(offset uint64, a *abbrev, depth int) {
		last := len(open) - 1
		switch {
		case a == nil:
			if last >= 0 && open[last].depth == depth {
				open = open[:last]
			}
		case !a.hasCode && a.tag == dwarf.TagSubprogram && !a.declaration:
			n := u.entry(offset, offset)
			n.codeless = true
			index = append(index, n)
		case !a.hasCode:
		case a.tag == dwarf.TagSubprogram:
			index = append(index, u.entry(offset, offset))
			if a.children {
				open = append(open, enclosing{offset, depth})
			}
		case a.tag == dwarf.TagInlinedSubroutine && last >= 0:
			origin := DIE{u, offset}.Own(dwarf.AttrAbstractOrigin)
			key := origin.number<<16 | uint64(origin.form)
			if name, again := inlined[key]; again && origin.Present() {
				index = append(index, named{name: name, offset: offset, function: open[last].offset, again: true})
			} else {
				index = append(index, u.entry(offset, open[last].offset))
				inlined[key] = index[len(index)-1].name
			}
		}
	})
	return index
}

func (u *Unit) indexOutsideFunctions(kind nameKind) (index []named) {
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
			if n := u.entry(offset, 0); n.name != "" && !(DIE{u, offset}).Own(dwarf.AttrSignature).Present() {
				index = append(index, n)
			}
		}
		if a.children && (isNamespace(a.tag) || kind == typeNames && isAggregate(a.tag)) {
			visible++
		}
	})
	return index
}

func isType(tag Tag) bool {
	switch tag {
	case dwarf.TagBaseType, dwarf.TagTypedef, dwarf.TagPointerType, dwarf.TagArrayType, dwarf.TagSubroutineType:
		return true
	}
	return isAggregate(tag)
}

// isLive reports whether the linker kept the code of an entry.
func isLive(u *Unit, n named) bool { return !n.codeless && len(DIE{u, n.function}.Ranges()) > 0 }
