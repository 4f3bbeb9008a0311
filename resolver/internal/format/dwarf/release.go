package dwarf

// Use is what the DWARF will still be asked about. Each includes those before it.
type Use uint8

// The uses.
const (
	Nothing Use = iota
	Types       // the DIEs of types, and their names
	Frames      // also the functions and lines at addresses
)

// firstUnused is, for each Use, the first of the sections that it does not need.
var firstUnused = [...]sectionID{Nothing: secInfo, Types: secRnglists, Frames: secLoclists}

// Size returns that of all the units, in bytes.
func (d *Data) Size() uint64 { return d.size }

// Release frees the indexes and the inflated sections that a Use does not need. DIEs stay valid: what they need is read
// again, which counts as damage if the file has been overwritten with other sections.
func (d *Data) Release(keep Use) {
	d.released.Store(true)
	for kind, needed := range [nameKinds]bool{functionNames: keep >= Frames, typeNames: keep >= Types} {
		if !needed {
			d.indexed[kind].Drop()
			for _, u := range d.searched {
				u.names[kind].Drop()
			}
		}
	}
	for _, u := range d.searched {
		u.release(keep)
	}
	for _, f := range []*file{d.main, d.alternate} {
		if f != nil {
			f.release(keep)
		}
	}
}

func (u *Unit) release(keep Use) {
	if keep < Frames {
		u.functions.Drop()
		u.lines.Drop()
		u.linked().header.Drop()
	}
	if keep < Types {
		u.tree.Drop()
		u.contents.Drop()
	}
}

func (f *file) release(keep Use) {
	for _, u := range f.units { // skeletons and unused units too
		u.release(keep)
	}
	for id := firstUnused[keep]; id < sectionCount; id++ {
		if id == secAbbrev { // the units' tables hold on to it
			continue
		}
		f.loaded[id].Drop()
		for _, s := range f.object.Sections {
			if s.Is(f.sections[id].name) {
				s.Release()
			}
		}
	}
	f.object.Release(f.object.Image())
}
