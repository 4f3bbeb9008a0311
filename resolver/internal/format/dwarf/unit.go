package dwarf

import (
	"debug/dwarf"
	"math"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/lazy"
	"probescript/resolver/internal/format/wire"
)

// Unit types (DWARF 5, section 7.5.1).
const (
	unitCompile      = 1
	unitType         = 2
	unitPartial      = 3
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// Encoding is what the size of a unit's fields depends on.
type Encoding struct {
	Version int
	// AddressSize and OffsetSize are 4 or 8.
	AddressSize, OffsetSize int
}

// Unit is a compilation, partial or type unit. Do not change its fields.
type Unit struct {
	Encoding
	// Language and Producer of a partial unit are those of the first unit that uses it.
	Language                Language
	Producer, Name, CompDir string
	// Missing is set for a skeleton whose split unit was not found, and lists the paths that were tried. Such a unit
	// has ranges and lines, but no functions or variables.
	Missing []string

	file                         *file
	section                      sectionID
	start, end, root, typeOffset uint64
	abbrevOffset                 uint64
	abbrevs                      *abbrevTable
	kind                         uint8
	partial, imported            bool
	// id is a type's signature, or the id that ties a split unit to its skeleton.
	id              uint64
	skeleton, split *Unit
	// uses are the partial units that it imports or refers to.
	uses []*Unit

	base                                                 listBase
	addrBase, strOffsetsBase, rnglistsBase, loclistsBase uint64
	// rangesBase is added to the range offsets of a DWARF 4 split unit.
	rangesBase uint64

	contents  lazy.Value[[]byte]
	tree      lazy.Value[[]scope]
	names     [nameKinds]lazy.Value[nameIndex]
	functions lazy.Value[spans[DIE]]
	header    lazy.Value[*lineHeader]
	lines     lazy.Value[*LineTable]
}

// readUnit decodes a unit's header and advances past the unit. It returns nil for padding and on failure.
func (f *file) readUnit(section *wire.Cursor, id sectionID) *Unit {
	start := section.Pos()
	c, offsetSize := section.Record()
	if !c.More() {
		return nil
	}
	u := &Unit{file: f, section: id, start: start, end: section.Pos(), kind: unitCompile}
	if u.end-u.start > math.MaxUint32 {
		c.Failf("a unit has %d bytes; the limit is 4 GiB", u.end-u.start)
	}
	u.Version, u.OffsetSize = int(c.U16()), offsetSize
	switch u.Version {
	case 2, 3, 4:
		u.abbrevOffset, u.AddressSize = c.Uint(offsetSize), int(c.U8())
		if id == secTypes {
			u.kind = unitType
		}
	case 5:
		u.kind, u.AddressSize, u.abbrevOffset = c.U8(), int(c.U8()), c.Uint(offsetSize)
	default:
		c.Failf("a unit has version %d; probescript reads DWARF 2 to 5", u.Version)
	}
	switch u.kind {
	case unitCompile, unitPartial:
	case unitSkeleton, unitSplitCompile:
		u.id = c.U64()
	case unitType, unitSplitType:
		u.id, u.typeOffset = c.U64(), c.Uint(offsetSize)
	default:
		c.Failf("unit type %#x is unknown", u.kind)
	}
	if u.AddressSize != 4 && u.AddressSize != 8 {
		c.Failf("a unit has addresses of %d bytes", u.AddressSize)
	}
	u.root = c.Pos()
	if section.Fail(c.Err()); c.Err() != nil || !c.More() {
		return nil
	}
	return u
}

// readRoot decodes the abbreviations, and the attributes of the root that the other DIEs depend on.
func (u *Unit) readRoot() {
	u.abbrevs = u.file.abbrevTable(u.abbrevOffset, u.Encoding)
	root := u.Root()
	u.partial = root.Tag() == dwarf.TagPartialUnit
	if u.file.split && u.Version >= 5 {
		// The bases are implied: each lies just past its section's header.
		length := uint64(2*u.OffsetSize - 4)
		u.strOffsetsBase, u.rnglistsBase, u.loclistsBase = length+4, length+8, length+8
	} else {
		u.strOffsetsBase = root.Own(dwarf.AttrStrOffsetsBase).number
		u.rnglistsBase = root.Own(dwarf.AttrRnglistsBase).number
		u.loclistsBase = root.Own(dwarf.AttrLoclistsBase).number
	}
	u.Language = Language(root.Own(dwarf.AttrLanguage).number)
	u.Producer, u.Name = root.Own(dwarf.AttrProducer).Text(), root.Own(dwarf.AttrName).Text()
	u.CompDir = root.Own(dwarf.AttrCompDir).Text()
	if id := root.Own(attrGNUDwoID); id.Present() {
		u.id = id.number
	}
	if u.file.split {
		return // the skeleton has the addresses
	}
	u.addrBase = root.Own(dwarf.AttrAddrBase).or(root.Own(attrGNUAddrBase)).number
	if low, ok := root.Own(dwarf.AttrLowpc).Address(); ok {
		// A unit with several ranges has a base of 0. A unit with one range at 0 was discarded by the linker.
		u.base = listBase{low, root.Own(dwarf.AttrHighpc).Present() && u.discarded(low)}
	}
}

// Root returns the unit's first DIE. That of a split unit has its skeleton's attributes too.
func (u *Unit) Root() DIE { return DIE{u, u.root} }

// full returns the split unit of a skeleton that has one, and otherwise u.
func (u *Unit) full() *Unit {
	if u.split != nil {
		return u.split
	}
	return u
}

// linked returns the skeleton of a split unit, and otherwise u.
func (u *Unit) linked() *Unit {
	if u.skeleton != nil {
		return u.skeleton
	}
	return u
}

func (u *Unit) isType() bool { return u.kind == unitType || u.kind == unitSplitType }

// Addr returns an entry of the unit's address table, as DW_OP_addrx and DW_OP_constx need.
func (u *Unit) Addr(index uint64) (addr.Link, bool) {
	u = u.linked()
	value, ok := u.tableEntry(secAddr, u.addrBase, index, u.AddressSize)
	return addr.Link(value), ok
}

// tableEntry reads from an array of integers at base.
func (u *Unit) tableEntry(id sectionID, base, index uint64, size int) (uint64, bool) {
	c := u.file.cursorReaching(id, base, (min(index, whole)+1)*uint64(size))
	if index >= c.Left()/uint64(size) {
		c.Failf("the table here has no entry %d", index)
	}
	c.Skip(index * uint64(size))
	return c.Uint(size), u.file.check(c.Err())
}

// DIEAt returns the DIE at an offset from the start of the unit, as DW_OP_convert, DW_OP_call4 and
// DW_OP_GNU_parameter_ref give it.
func (u *Unit) DIEAt(offset uint64) DIE { return u.dieAt(u.start + offset) }

// DIEInSection returns the DIE at an offset in the unit's .debug_info, as DW_OP_implicit_pointer and DW_OP_call_ref
// give it.
func (u *Unit) DIEInSection(offset uint64) DIE { return u.file.dieAt(offset) }

func (u *Unit) dieAt(offset uint64) DIE {
	if offset < u.root || offset >= u.end {
		u.failf(offset, "a reference leads here, outside the unit at %#x", u.start)
		return DIE{}
	}
	return DIE{u, offset}
}

// bytes returns the unit, from its header on. It is empty if the section was released and cannot be read again.
func (u *Unit) bytes() []byte {
	return u.contents.Get(func() []byte {
		if data := u.file.sections[u.section].data(); u.end <= uint64(len(data)) {
			return data[u.start:u.end]
		}
		return nil
	})
}

func (u *Unit) cursor(offset uint64) wire.Cursor {
	return wire.InPart(u.file.sections[u.section].name, u.bytes(), u.start, offset)
}

func (u *Unit) failf(offset uint64, format string, args ...any) {
	u.file.check(wire.Errorf(u.file.sections[u.section].name, offset, format, args...))
}

// discarded reports whether a is what a linker writes for code that it left out: 0 or a little more, -1 or -2.
func (u *Unit) discarded(a addr.Link) bool {
	return a < u.file.data.lowestCode || a >= u.maxAddress()-1
}

func (e Encoding) maxAddress() addr.Link { return 1<<(8*e.AddressSize) - 1 }
