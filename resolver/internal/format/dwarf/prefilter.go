package dwarf

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"probescript/resolver/internal/format/parallel"
)

const (
	// maxPrefiltered is how many prefiltered look-ups cost about as much as indexing all units. Later ones use the index.
	maxPrefiltered = 6
	// longestInline is the longest name that a compiler puts in a DIE itself, and not in .debug_str.
	longestInline = 7
	// largeInfo is the size of all the units from which a scan releases the pages that it has read.
	largeInfo = 64 << 20
)

// FunctionsNamed is a faster Functions for a caller that wants only C functions with exactly these names. It searches
// the raw bytes of each C unit for a reference to one of the names, and does not decode the units that have none.
func (d *Data) FunctionsNamed(names []string, match func(name string) bool) []DIE {
	if d.prefiltered.Add(1) > maxPrefiltered {
		return d.Functions(match)
	}
	var needles [][]byte
	text := d.main.sections[secStr].data()
	for _, name := range names {
		ended := append([]byte(name), 0)
		if len(name) <= longestInline {
			needles = append(needles, ended)
		}
		// The linker merges a string into a longer one that ends with it, so every occurrence counts.
		for at := 0; name != "" && bytes.Contains(text[at:], ended); at++ {
			at += bytes.Index(text[at:], ended)
			needles = append(needles, binary.LittleEndian.AppendUint32(nil, uint32(at)))
		}
	}
	if len(needles) > 2*maxPrefiltered {
		return d.Functions(match)
	}
	var found []DIE
	for _, u := range d.indexHolding(needles, (*Unit).hasDirectNames) {
		found = u.appendMatches(found, functionNames, match, isLive)
	}
	return found
}

// indexHolding indexes the functions of the units that hold any of the needles or are not searchable, and returns those units.
func (d *Data) indexHolding(needles [][]byte, isSearchable func(*Unit) bool) []*Unit {
	var wanted sync.Map
	parallel.Each(d.searched, func(u *Unit) {
		if !isSearchable(u) || slices.ContainsFunc(needles, func(needle []byte) bool { return bytes.Contains(u.bytes(), needle) }) {
			u.index(functionNames)
			wanted.Store(u, true)
		}
		u.releasePages()
	})
	return slices.DeleteFunc(slices.Clone(d.searched), func(u *Unit) bool { _, ok := wanted.Load(u); return !ok })
}

// hasDirectNames reports whether the unit is in C and gives every name itself, or by its offset in .debug_str.
func (u *Unit) hasDirectNames() bool {
	return u.Language.IsC() && u.file == u.file.data.main && u.file.data.alternateName == "" && u.strOffsetsBase == 0 && !u.abbrevs.leavesUnit
}

// releasePages drops the pages of the unit, so that a scan of a large file does not keep all of it in memory.
func (u *Unit) releasePages() {
	if u.file.data.size >= largeInfo {
		u.file.object.Release(u.bytes())
	}
}
