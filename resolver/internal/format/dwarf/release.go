package dwarf

import (
	"bytes"
	"slices"
)

// Use is a set of what the DWARF will still be asked about.
type Use uint8

// The uses.
const (
	// Types are the DIEs of types, and their names. Those in a function of Go are not among them.
	Types Use = 1 << iota
	// Frames are the functions and lines at addresses, but not those of Go, which its own table gives.
	Frames

	Nothing Use = 0
)

// indexUses are those that need each kind of index.
var indexUses = [nameKinds]Use{functionNames: Frames, typeNames: Types}

// Size returns that of all the units, in bytes.
func (d *Data) Size() uint64 { return d.size }

// Release frees the indexes and the inflated sections that a Use does not need. DIEs stay valid: what they need is read
// again, which counts as damage if the file has been overwritten with other sections.
func (d *Data) Release(keep Use) {
	d.StopReadAhead()
	d.byWord.Clear()
	d.prefiltered.Store(0)
	if !slices.ContainsFunc(d.searched, func(u *Unit) bool { return u.Language != LangGo }) {
		keep &^= Frames
	}
	// If only some units are needed, each gets a copy of its bytes, so that the section can go.
	info := d.main.object.SectionHeader(sectionNames[secInfo])
	copies := keep != Nothing && info != nil && info.IsCompressed() && slices.ContainsFunc(d.searched, (*Unit).hasOwnGoNames)
	if copies && keep&Types != 0 {
		d.indexAll(typeNames)
	}
	if copies && keep&Frames != 0 {
		d.byAddress()
	}
	for kind, use := range indexUses {
		if keep&use == 0 {
			d.indexed[kind].Drop()
		}
	}
	for _, u := range d.searched {
		if copies {
			u.detach(keep)
		} else {
			u.release(keep)
		}
	}
	for _, f := range []*file{d.main, d.alternate} {
		if f != nil {
			f.release(keep, copies)
		}
	}
}

func (u *Unit) release(keep Use) {
	for kind, use := range indexUses {
		if keep&use == 0 {
			u.names[kind].Drop()
		}
	}
	if keep&Frames == 0 {
		u.functions.Drop()
		u.lines.Drop()
		u.linked().header.Drop()
	}
	if keep == Nothing {
		u.tree.Drop()
		u.contents.Drop()
	}
}

// detach is release, after which the unit holds nothing of its section.
func (u *Unit) detach(keep Use) {
	if u.Language == LangGo {
		keep &^= Frames
		if keep != Nothing && len(u.index(typeNames).entries) == 0 {
			u.release(Nothing)
			u.names[typeNames].Set(nameIndex{})
			return
		}
	}
	if u.release(keep); keep != Nothing {
		u.contents.Set(bytes.Clone(u.bytes()))
		for kind := range u.names { // the names lie in the section
			u.names[kind].Drop()
		}
	}
}

// release frees the sections that a Use does not need, and .debug_info too if its units are detached.
func (f *file) release(keep Use, detached bool) {
	firstUnused := secInfo
	switch {
	case keep&Frames != 0:
		firstUnused = secLoclists
	case keep&Types != 0:
		firstUnused = secRnglists
	}
	for _, u := range f.units {
		if !detached { // skeletons and unused units too
			u.release(keep)
		}
	}
	for id := range sectionCount {
		if id == secAbbrev || id < firstUnused && (id != secInfo || !detached) { // the units' tables hold on to the abbreviations
			continue
		}
		f.loaded[id].Drop()
		for _, s := range f.named(f.sections[id].name) {
			s.Release()
		}
	}
	f.object.Release(f.object.Image())
}
