package dwarf

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"probescript/resolver/internal/format/parallel"
)

const (
	// maxSifts is how many look-ups together cost about what the index of all units does.
	maxSifts = 6
	// longestInline is the longest name that a compiler puts in a DIE itself, and not in .debug_str.
	longestInline = 7
	// largeInfo is the size of .debug_info from which a pass over it gives its memory back.
	largeInfo = 64 << 20
)

// FunctionsNamed is Functions for a caller that wants, of the functions in C, only those with these very names. It
// passes over the units whose bytes cannot refer to any of them, without decoding those.
func (d *Data) FunctionsNamed(names []string, match func(name string) bool) []DIE {
	if d.sifts.Add(1) > maxSifts {
		return d.Functions(match)
	}
	var needles [][]byte
	text := d.main.sections[secStr].data()
	for _, name := range names {
		ended := append([]byte(name), 0)
		if len(name) <= longestInline {
			needles = append(needles, ended)
		}
		// The linker lets a string be the end of a longer one.
		for at := 0; name != "" && bytes.Contains(text[at:], ended); at++ {
			at += bytes.Index(text[at:], ended)
			needles = append(needles, binary.LittleEndian.AppendUint32(nil, uint32(at)))
		}
	}
	if len(needles) > 2*maxSifts {
		return d.Functions(match)
	}
	var wanted sync.Map
	parallel.Each(d.searched, func(u *Unit) {
		own := u.bytes[u.start:]
		if !u.holdsItsNames() || slices.ContainsFunc(needles, func(needle []byte) bool { return bytes.Contains(own, needle) }) {
			wanted.Store(u, u.index(functionNames))
		}
		u.release()
	})
	var found []DIE
	for _, u := range d.searched {
		if _, ok := wanted.Load(u); ok {
			found = u.appendMatches(found, functionNames, match, isLive)
		}
	}
	return found
}

// holdsItsNames reports whether the unit is in C and gives every name itself, or by its offset in .debug_str.
func (u *Unit) holdsItsNames() bool {
	return u.Language.IsC() && u.file == u.file.data.main && u.file.data.alternateName == "" && u.strOffsetsBase == 0 && !u.abbrevs.leavesUnit
}

// release keeps a pass over a large file from holding all of it in memory.
func (u *Unit) release() {
	if len(u.file.sections[secInfo].data()) >= largeInfo {
		u.file.object.Release(u.bytes[u.start:])
	}
}
