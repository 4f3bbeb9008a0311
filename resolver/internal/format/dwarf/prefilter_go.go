package dwarf

import (
	"encoding/binary"
	"slices"
)

// FunctionsWith is a faster Functions for a caller that accepts only those functions of Go whose names hold a word. Go's linker
// puts a name in the DIE itself, and refers to an abstract instance by its offset in the section. So a unit of Go is decoded only if
// its raw bytes hold the word, or the offset of an abstract instance that matches.
func (d *Data) FunctionsWith(word string, match func(name string) bool) (found []DIE) {
	units := d.unitsNaming(word)
	if len(units) == len(d.searched) {
		return d.Functions(match)
	}
	var offsets [][]byte
	for _, abstract := range d.CodelessWith(word, match) {
		offsets = append(offsets, binary.LittleEndian.AppendUint32(nil, uint32(abstract.offset)))
	}
	if len(offsets) > maxPrefiltered {
		return d.Functions(match)
	}
	if len(offsets) > 0 {
		units = d.indexHolding(append(offsets, []byte(word)), (*Unit).hasOwnGoNames)
	}
	for _, u := range units {
		found = u.appendMatches(found, functionNames, match, isLive)
	}
	return found
}

// CodelessWith returns, as FunctionsWith does, the subprograms that are defined and have no code of their own: the abstract
// instances, and those that the compiler dropped.
func (d *Data) CodelessWith(word string, match func(name string) bool) (found []DIE) {
	for _, u := range d.unitsNaming(word) {
		found = u.appendCodeless(found, match)
	}
	return found
}

// unitsNaming returns the units that may define a function whose name holds a word, which are all but some of Go. The slice is shared.
func (d *Data) unitsNaming(word string) []*Unit {
	if units, ok := d.byWord.Load(word); ok {
		return units.([]*Unit)
	}
	if word == "" || !slices.ContainsFunc(d.searched, (*Unit).hasOwnGoNames) || d.prefiltered.Add(1) > maxPrefiltered {
		d.indexAll(functionNames)
		return d.searched
	}
	units := d.indexHolding([][]byte{[]byte(word)}, (*Unit).hasOwnGoNames)
	d.byWord.Store(word, units)
	return units
}

// hasOwnGoNames reports whether the unit is as Go's linker wrote it, and not as a tool such as dwz rewrote it.
func (u *Unit) hasOwnGoNames() bool {
	return u.Language == LangGo && u.file.data.alternateName == "" && !u.abbrevs.namesElsewhere
}
