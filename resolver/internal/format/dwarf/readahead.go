package dwarf

import (
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/parallel"
)

// ExpectLocations starts to inflate the location lists, for a caller that will ask where variables are.
func (d *Data) ExpectLocations() {
	d.idle.Store(false)
	d.main.inflateAhead(secLoclists, sectionCount)
}

// StopReadAhead ends the inflating that New and ExpectLocations began. It does not wait.
func (d *Data) StopReadAhead() { d.idle.Store(true) }

// inflateAhead has a range of sections inflated while the caller is busy with others.
func (f *file) inflateAhead(first, end sectionID) {
	for _, s := range f.sections[first:end] {
		if stored := f.object.SectionHeader(s.name); stored != nil && stored.IsCompressed() {
			parallel.Ahead(func() { f.data.inflateUntilIdle(stored, s.streamed != nil) })
		}
	}
}

// inflateUntilIdle ignores errors, since a section keeps its own for whoever needs it.
func (d *Data) inflateUntilIdle(s *elffile.Section, inSteps bool) {
	wanted := uint64(whole)
	if inSteps {
		wanted = 1
	}
	for !d.idle.Load() {
		data, _ := s.Prefix(wanted)
		if uint64(len(data)) < wanted {
			return
		}
		wanted = uint64(len(data)) + 1
	}
}
