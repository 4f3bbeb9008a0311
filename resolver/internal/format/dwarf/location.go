package dwarf

import (
	"bytes"
	"debug/dwarf"
	"math"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

// LocationKind says when a Location holds.
type LocationKind uint8

// The kinds of location.
const (
	Single  LocationKind = iota // not in a list: throughout the DIE's scope
	Bounded                     // in its Range
	Default                     // wherever no Bounded one of its list does
)

// Location is an expression that says where a value is, and the addresses for which it says so.
type Location struct {
	Kind LocationKind
	// Range is all addresses unless the Kind is Bounded. It may be empty, and then holds between its views.
	Range addr.Range
	// LowView is the first view at Range.Low for which it holds, and HighView the first at Range.High for which it does
	// not. Both are 0 unless HasViews.
	LowView, HighView uint64
	HasViews          bool
	// Expr is empty where the value was optimized out.
	Expr []byte
	// Unit gives the sizes, addresses and DIEs that Expr refers to.
	Unit *Unit
}

// Location list entries (DWARF 5, section 7.7.3). Those below lleDefault are numbered as in a range list, and the
// others one higher.
const (
	lleDefault     = 5
	lleGNUViewPair = 9
)

var everywhere = addr.Range{High: math.MaxUint64}

// Locations decodes an attribute such as DW_AT_location or DW_AT_frame_base, inherited or not: one Single, or the
// entries of a list in the recorded order. It returns nil if the attribute is absent or of another class.
func (d DIE) Locations(attr Attr) []Location {
	for links := 0; d.Valid(); d, links = d.inheritsFrom(links), links+1 {
		switch v := d.Own(attr); {
		case v.Class() == Block:
			return []Location{{Range: everywhere, Expr: v.data, Unit: v.unit}}
		case v.Present() && attr == dwarf.AttrLocation:
			return v.locations(d.Own(attrGNULocviews))
		case v.Present():
			return v.locations(Value{})
		}
	}
	return nil
}

// locations decodes a list. Its length is not known, so the rest of the section is inflated only for one that runs on.
func (v Value) locations(viewList Value) []Location {
	const usualReach = 16 << 10
	list, err := v.readLocations(viewList, usualReach)
	if err != nil {
		list, err = v.readLocations(viewList, whole)
	}
	if !v.unit.file.check(err) {
		return nil
	}
	return list
}

// readLocations may fail for a list of more than reach bytes. GCC keeps its views apart, as a pair of numbers for each bounded entry.
func (v Value) readLocations(viewList Value, reach uint64) ([]Location, error) {
	u, id := v.unit, secLoclists
	if u.Version < 5 {
		id = secLoc
	}
	r, ok := v.openList(u.file, id, u.loclistsBase, reach)
	if !ok {
		return nil, nil
	}
	var views wire.Cursor
	if viewList.Present() {
		if u.file.split { // there, GCC counts from the table of offsets
			viewList.number += u.loclistsBase
		}
		views = u.file.cursorReaching(id, viewList.number, reach)
	}
	var list []Location
	next := Location{Kind: Bounded, Unit: u}
	for {
		kind, live := r.locationEntry(&next)
		if kind == rleEnd {
			break
		}
		if kind == rleBaseAddress || kind == rleBaseAddressx || kind == lleGNUViewPair {
			continue
		}
		if u.Version < 5 {
			next.Expr = r.Bytes(r.Uint(2))
		} else {
			next.Expr = r.Bytes(r.ULEB())
		}
		next.Expr = bytes.Clone(next.Expr) // so that the section can be released
		if viewList.Present() && next.Kind == Bounded {
			next.LowView, next.HighView, next.HasViews = views.ULEB(), views.ULEB(), true
		}
		if live {
			list = append(list, next)
		}
		next = Location{Kind: Bounded, Unit: u}
	}
	r.Fail(views.Err())
	return list, r.Err()
}

// locationEntry reads what comes before an entry's expression into l. It numbers kinds as a range list does.
func (r *listReader) locationEntry(l *Location) (kind uint8, live bool) {
	old := r.unit.Version < 5
	if old && !r.unit.file.split {
		kind, l.Range, live = r.pair()
		return kind, live
	}
	switch kind = r.U8(); {
	case kind == lleGNUViewPair:
		l.LowView, l.HighView, l.HasViews = r.ULEB(), r.ULEB(), true
	case kind == lleDefault:
		l.Kind, l.Range = Default, everywhere
		return rleOffsetPair, true
	case old && kind == rleStartxLength: // GNU's split DWARF 4 has four bytes for a length
		low := r.indexed()
		l.Range, live = r.absolute(low, low+addr.Link(r.U32()))
	default:
		if kind > lleDefault {
			kind--
		}
		l.Range, live = r.entry(kind)
	}
	return kind, live
}
