package sites

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// markedEntries returns the entries of the inlined calls of one function. DWARF gives each call one entry, but
// jump threading and unrolling copy its marker with its code.
func (f *Finder) markedEntries(fn *image.Func, calls []dwarf.DIE) ([]Anchor, error) {
	m, err := f.newMarked(fn)
	if err != nil {
		return nil, err
	}
	origin := calls[0].Origin()
	if f.isFromMacro(fn, origin) {
		places, err := f.markedLine(fn, Line{origin.DeclFile(), origin.DeclLine()})
		for i := range places {
			places[i].Row = dwarf.Row{}
		}
		return slices.DeleteFunc(places, func(p Anchor) bool { return !slices.Contains(calls, p.Scope) }), err
	}
	var scopes []dwarf.DIE
	found := map[dwarf.DIE]bool{}
	enter := func(row dwarf.Row, call dwarf.DIE) {
		if _, ok := m.g.Index(row.Address); ok && !(Copy{Fn: fn, Scope: call}).isFragment() {
			m.add(row, true)
			m.add(row, false)
			scopes = append(scopes, call, call)
		}
		found[call] = true
	}
	set := newCopySet(fn, calls)
	for _, row := range f.markersOn(fn, Line{origin.DeclFile(), origin.DeclLine()}) {
		if isEntryMarker(row, origin) && (row.Address != fn.Entry || row.View != 0) {
			enter(row, set.callAt(row, true))
		}
	}
	var places []Anchor
	for _, start := range m.starts() {
		places = append(places, m.entry(m.rows[start.Boundary], scopes[start.Boundary], start))
	}
	for _, call := range calls {
		if err := f.Err(); err != nil {
			return nil, err
		}
		if !found[call] && !(Copy{Fn: fn, Scope: call}).isFragment() {
			places = append(places, m.unmarkedEntry(call)...)
		}
	}
	m.doubtIfBypassed(origin, places)
	return places, nil
}

func (m *marked) entry(row dwarf.Row, call dwarf.DIE, start disasm.Start) Anchor {
	return Anchor{
		Position: scope.Position{Fn: m.fn, At: row.Address, View: row.View, Scope: call},
		Start:    start, Rank: rankOf(row.View, depthOf(call)),
	}
}

// unmarkedEntry returns the entry of a call that has lost its marker, as one may that begins with a loop. Its
// first address then lies in that loop, whose rounds are no calls.
func (m *marked) unmarkedEntry(call dwarf.DIE) []Anchor {
	at, hasCode := call.EntryPC()
	if !call.Own(godwarf.AttrEntrypc).Present() {
		// A range with none of its statements may have been hoisted, even out of the caller's loop.
		if n := slices.IndexFunc(call.Ranges(), func(r addr.Range) bool { return len(m.markersOf(call.Origin(), m.fn.RowsIn(r))) > 0 }); n >= 0 {
			at = call.Ranges()[n].Low
		}
	}
	row := dwarf.Row{Address: m.Image.Untagged(at), View: scope.LastView}
	i, ok := m.g.Index(row.Address)
	if !hasCode || !ok {
		return nil
	}
	if view, recorded := call.EntryView(); recorded {
		row.View = view
	}
	var callersLoops []disasm.Edge
	for _, loop := range m.indexOf(m.fn).loopsAround(m.g, i) {
		if m.marksCaller(loop, call) {
			callersLoops = append(callersLoops, loop.Back)
		}
	}
	var places []Anchor
	for _, start := range m.g.Passes([]disasm.Boundary{{Inst: i, BeforeLabel: m.isAbove(i, row)}}, callersLoops) {
		places = append(places, m.entry(row, call, start))
	}
	return places
}

// marksCaller reports whether a loop has a statement of a function that an inlined call lies in.
func (m *marked) marksCaller(loop *disasm.Loop, call dwarf.DIE) bool {
	marks := memo(m.indexOf(m.fn).marks, loop, func() map[dwarf.DIE]bool {
		owners := map[dwarf.DIE]bool{}
		for _, i := range loop.Body {
			for _, row := range m.markersAt(i) {
				owners[m.ownerOfRow(m.fn, row)] = true
			}
		}
		return owners
	})
	for call.Tag() == godwarf.TagInlinedSubroutine {
		if call = image.Caller(call); marks[call.Origin()] {
			return true
		}
	}
	return false
}

// starts is Passes for marks that each follow an end. It follows the flow only if a jump can go past one.
func (m *marked) starts() []disasm.Start {
	if slices.ContainsFunc(m.marks, func(mark disasm.Boundary) bool { return mark.BeforeLabel || mark.DuplicateAfter != nil }) {
		return m.g.Passes(m.marks, nil)
	}
	var starts []disasm.Start
	for i, mark := range m.marks {
		if !mark.Ends {
			starts = append(starts, disasm.Start{Boundary: i})
		}
	}
	return starts
}
