package dwarf

import (
	"debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

// Range list entries (DWARF 5, section 7.25).
const (
	rleEnd = iota
	rleBaseAddressx
	rleStartxEndx
	rleStartxLength
	rleOffsetPair
	rleBaseAddress
	rleStartEnd
	rleStartLength
)

// Ranges returns the addresses of d's code, in the recorded order and with the empty ranges. Those that the linker
// discarded are left out.
func (d DIE) Ranges() []addr.Range {
	if list := d.Own(dwarf.AttrRanges); list.Present() {
		return list.ranges()
	}
	low, ok := d.Own(dwarf.AttrLowpc).Address()
	if !ok || d.unit.discarded(low) {
		return nil
	}
	v := d.Own(dwarf.AttrHighpc)
	high, ok := v.Address()
	if !ok {
		high = low + addr.Link(v.number)
	}
	if high < low {
		return nil
	}
	return []addr.Range{{Low: low, High: high}}
}

// Contains reports whether d has code at a.
func (d DIE) Contains(a addr.Link) bool {
	return slices.ContainsFunc(d.Ranges(), func(r addr.Range) bool { return r.Contains(a) })
}

// EntryPC returns where d is entered: at DW_AT_entry_pc, or else at the start of its first range (DWARF 5, sections
// 2.17 and 2.18). Own(AttrEntrypc) tells which.
func (d DIE) EntryPC() (addr.Link, bool) {
	v := d.Own(dwarf.AttrEntrypc)
	if a, ok := v.Address(); ok {
		return a, !d.unit.discarded(a)
	}
	ranges := d.Ranges()
	if len(ranges) == 0 {
		return 0, false
	}
	return ranges[0].Low + addr.Link(v.number), true
}

// EntryView returns the location view at EntryPC, if GCC recorded one.
func (d DIE) EntryView() (uint64, bool) { return d.Own(attrGNUEntryView).Uint() }

// listBase is the address that a list's offsets count from.
type listBase struct {
	address   addr.Link
	discarded bool
}

// listReader reads the addresses of a range or location list.
type listReader struct {
	wire.Cursor
	unit *Unit
	base listBase
}

// openList returns a reader at the list that v points to. For an index, tableBase is that of the unit's offsets.
// The reader may end after reach bytes.
func (v Value) openList(f *file, id sectionID, tableBase, reach uint64) (listReader, bool) {
	offset, ok := v.number, v.isOffset()
	if v.form == formRnglistx || v.form == formLoclistx {
		offset, ok = v.unit.tableEntry(id, tableBase, v.number, v.unit.OffsetSize)
		offset += tableBase
	}
	return listReader{f.cursorReaching(id, offset, reach), v.unit, v.unit.linked().base}, ok
}

func (r *listReader) address() addr.Link { return addr.Link(r.Uint(r.unit.AddressSize)) }

func (r *listReader) indexed() addr.Link {
	a, _ := r.unit.Addr(r.ULEB())
	return a
}

// absolute returns a range, and whether it is one of live code.
func (r *listReader) absolute(low, high addr.Link) (addr.Range, bool) {
	return addr.Range{Low: low, High: high}, r.Err() == nil && low <= high && !r.unit.discarded(low)
}

func (r *listReader) relative(low, high addr.Link) (addr.Range, bool) {
	span, live := r.absolute(r.base.address+low, r.base.address+high)
	return span, live && !r.base.discarded
}

// pair reads an entry of DWARF 2 to 4, and returns the kind that DWARF 5 has for such an entry.
func (r *listReader) pair() (kind uint8, span addr.Range, live bool) {
	low, high := r.address(), r.address()
	switch {
	case low == 0 && high == 0:
		return rleEnd, span, false
	case low == r.unit.maxAddress():
		// A base of 0 is how a producer goes back to absolute addresses.
		r.base = listBase{high, high != 0 && r.unit.discarded(high)}
		return rleBaseAddress, span, false
	}
	span, live = r.relative(low, high)
	return rleOffsetPair, span, live
}

// entry reads the operands of a DWARF 5 entry.
func (r *listReader) entry(kind uint8) (span addr.Range, live bool) {
	switch kind {
	case rleEnd:
	case rleBaseAddressx:
		r.setBase(r.indexed())
	case rleBaseAddress:
		r.setBase(r.address())
	case rleStartxEndx:
		return r.absolute(r.indexed(), r.indexed())
	case rleStartEnd:
		return r.absolute(r.address(), r.address())
	case rleOffsetPair:
		return r.relative(addr.Link(r.ULEB()), addr.Link(r.ULEB()))
	case rleStartxLength:
		low := r.indexed()
		return r.absolute(low, low+addr.Link(r.ULEB()))
	case rleStartLength:
		low := r.address()
		return r.absolute(low, low+addr.Link(r.ULEB()))
	default:
		r.Failf("a list has an entry of an unknown kind")
	}
	return span, false
}

func (r *listReader) setBase(a addr.Link) { r.base = listBase{a, r.unit.discarded(a)} }

func (v Value) ranges() []addr.Range {
	u := v.unit
	f, id := u.file, secRnglists
	if u.Version < 5 {
		f, id = u.linked().file, secRanges
		v.number += u.rangesBase
	}
	r, ok := v.openList(f, id, u.rnglistsBase, whole)
	if !ok {
		return nil
	}
	var ranges []addr.Range
	for kind := uint8(rleOffsetPair); kind != rleEnd; {
		var span addr.Range
		var live bool
		if u.Version < 5 {
			kind, span, live = r.pair()
		} else {
			kind = r.U8()
			span, live = r.entry(kind)
		}
		if live {
			ranges = append(ranges, span)
		}
	}
	if !f.check(r.Err()) {
		return nil
	}
	return ranges
}
