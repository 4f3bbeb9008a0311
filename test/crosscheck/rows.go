package crosscheck

import (
	"debug/dwarf"
	"debug/elf"
	"errors"
	"io"
	"slices"
)

// table is what a build's DWARF says of where lines and functions begin, as the standard library reads it. Its
// addresses are distances from the clock, like those of events.
type table struct {
	// lines holds the address of each row of a line; where gcc marks statements, only of those that do.
	lines map[int][]row
	// entries holds the entries of a function's copies, and the start of each range of an inlined one.
	entries map[string][]int64
	// isCalled holds the entries of machine functions.
	isCalled map[int64]bool
	origin   uint64
}

// row is one of a line table. Its view counts the rows before it at its address.
type row struct {
	at     int64
	view   uint64
	column int
}

func readTable(file string, b build) (*table, error) {
	f, err := elf.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	symbols, err := f.Symbols()
	if err != nil {
		return nil, err
	}
	data, err := f.DWARF()
	if err != nil {
		return nil, err
	}
	t := &table{lines: map[int][]row{}, entries: map[string][]int64{}, isCalled: map[int64]bool{}}
	t.origin = symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == clock.root })].Value
	for r := data.Reader(); ; {
		e, err := r.Next()
		if e == nil {
			return t, err
		}
		switch name, _ := e.Val(dwarf.AttrName).(string); {
		case e.Tag == dwarf.TagCompileUnit && name != "t.c":
			r.SkipChildren()
		case e.Tag == dwarf.TagCompileUnit:
			err = t.addRows(data, e, b)
		case e.Tag == dwarf.TagSubprogram || e.Tag == dwarf.TagInlinedSubroutine:
			err = t.addEntries(data, e, b)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (t *table) addRows(data *dwarf.Data, unit *dwarf.Entry, b build) error {
	r, err := data.LineReader(unit)
	for last := (row{}); err == nil; {
		var e dwarf.LineEntry
		if err = r.Next(&e); err != nil || e.EndSequence {
			last = row{}
			continue
		}
		if at := int64(e.Address - t.origin); at == last.at {
			last.view++
		} else {
			last = row{at: at}
		}
		if last.column = e.Column; e.IsStmt || !b.hasMarkers() {
			t.lines[e.Line] = append(t.lines[e.Line], last)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (t *table) addEntries(data *dwarf.Data, e *dwarf.Entry, b build) error {
	ranges, err := data.Ranges(e)
	if len(ranges) == 0 || b.hasMarkers() && e.Tag == dwarf.TagInlinedSubroutine {
		return err
	}
	if e.Tag == dwarf.TagSubprogram {
		ranges, t.isCalled[int64(ranges[0][0]-t.origin)] = ranges[:1], true
	}
	for e.Val(dwarf.AttrAbstractOrigin) != nil {
		r := data.Reader()
		r.Seek(e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset))
		if e, err = r.Next(); err != nil {
			return err
		}
	}
	name, _ := e.Val(dwarf.AttrName).(string)
	for _, r := range ranges {
		t.entries[name] = append(t.entries[name], int64(r[0]-t.origin))
	}
	return nil
}

// starts returns the addresses at which DWARF lets a pass through a mark begin, one for each row.
func (t *table) starts(m mark, b build) []int64 {
	var list []int64
	if !m.isEntry || b.hasMarkers() {
		for _, r := range t.lines[m.line] {
			list = append(list, r.at)
		}
	}
	if m.isEntry {
		for _, at := range t.entries[m.function] {
			if !slices.Contains(list, at) {
				list = append(list, at)
			}
		}
	}
	return list
}
