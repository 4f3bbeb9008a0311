package dwarf

import (
	"fmt"
	"sort"

	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/lazy"
	"probescript/resolver/internal/format/wire"
)

type sectionID int

// The sections, in the order in which a look-up comes to need them.
const (
	secInfo sectionID = iota
	secAbbrev
	secStr
	secLineStr
	secStrOffsets
	secAddr
	secTypes
	secRnglists
	secRanges
	secAranges
	secLine
	secLoclists
	secLoc
	sectionCount
)

// firstStreamed begins the sections of which a probe needs only the parts that belong to its own units.
const firstStreamed = secLine

var sectionNames = [sectionCount]string{
	".debug_info", ".debug_abbrev", ".debug_str", ".debug_line_str", ".debug_str_offsets", ".debug_addr",
	".debug_types", ".debug_rnglists", ".debug_ranges", ".debug_aranges", ".debug_line", ".debug_loclists", ".debug_loc",
}

type section struct {
	name string
	data func() []byte
	// streamed is set for a compressed section that is inflated only as far as it is read.
	streamed *elffile.Section
}

// file is a set of sections that refer to each other: those of one ELF file, or one unit's share of a package.
type file struct {
	data     *Data
	object   *elffile.File
	split    bool
	sections [sectionCount]section
	loaded   [sectionCount]lazy.Value[[]byte]
	// units has those of .debug_info, by offset, and then those of .debug_types.
	units     []*Unit
	infoUnits int
	abbrevs   *abbrevCache
}

// newFile takes the sections of obj whose names end in suffix.
func (d *Data) newFile(obj *elffile.File, suffix string) *file {
	f := &file{data: d, object: obj, split: suffix != "", abbrevs: newAbbrevCache()}
	for id, name := range sectionNames {
		name += suffix
		f.sections[id] = section{name: name, data: func() []byte { return f.loaded[id].Get(func() []byte { return f.load(name) }) }}
		if all := f.named(name); sectionID(id) >= firstStreamed && !f.split && len(all) == 1 && all[0].IsCompressed() {
			f.sections[id].streamed = all[0]
		}
	}
	return f
}

func (f *file) named(name string) (all []*elffile.Section) {
	for _, s := range f.object.Sections {
		if s.Is(name) {
			all = append(all, s)
		}
	}
	return all
}

// load joins the sections of one name: a .dwo file has one for each type unit.
func (f *file) load(name string) []byte {
	var all []byte
	for _, s := range f.named(name) {
		data, err := s.Data()
		switch {
		case err != nil:
			f.data.fail(err)
			return nil
		case all == nil:
			all = data[:len(data):len(data)]
		case len(all)+len(data) > elffile.MaxInflated:
			f.check(fmt.Errorf("the sections named %s hold more than the limit of 2 GiB", name))
			return nil
		default:
			all = append(all, data...)
		}
	}
	return all
}

func (f *file) cursor(id sectionID, offset uint64) wire.Cursor {
	return wire.At(f.sections[id].name, f.sections[id].data(), offset)
}

// whole is a reach past the end of any compressed section.
const whole = elffile.MaxInflated

// cursorReaching is cursor for a caller that reads at most so many bytes.
func (f *file) cursorReaching(id sectionID, offset, reach uint64) wire.Cursor {
	s := &f.sections[id]
	if s.streamed == nil {
		return f.cursor(id, offset)
	}
	data, err := s.streamed.Prefix(min(offset, whole) + reach)
	if err != nil {
		f.data.fail(err)
	}
	return wire.At(s.name, data, offset)
}

// check records err, if there is one, and reports whether all is well.
func (f *file) check(err error) bool {
	if err != nil {
		f.data.fail(fmt.Errorf("%s: %w", f.object.Name, err))
	}
	return err == nil
}

func (f *file) stringAt(id sectionID, offset uint64) []byte {
	c := f.cursor(id, offset)
	s := c.CString()
	f.check(c.Err())
	return s
}

// readUnits decodes the header of every unit.
func (f *file) readUnits() {
	for _, id := range []sectionID{secInfo, secTypes} {
		f.infoUnits = len(f.units)
		c := f.cursor(id, 0)
		for c.More() {
			if u := f.readUnit(&c, id); u != nil {
				f.units = append(f.units, u)
			}
		}
		f.check(c.Err())
	}
}

// unitHolding returns the unit that covers an offset in .debug_info, or nil.
func (f *file) unitHolding(offset uint64) *Unit {
	i := sort.Search(f.infoUnits, func(i int) bool { return offset < f.units[i].end })
	if i == f.infoUnits {
		return nil
	}
	return f.units[i]
}

// dieAt returns the DIE at an offset in .debug_info.
func (f *file) dieAt(offset uint64) DIE {
	u := f.unitHolding(offset)
	if u == nil {
		f.check(wire.Errorf(f.sections[secInfo].name, offset, "a reference leads here, past the last unit"))
		return DIE{}
	}
	return u.dieAt(offset)
}
