package crosscheck

import (
	"debug/dwarf"
	"debug/elf"
	"errors"
	"io"
	"path"
	"slices"
)

// table is what a build's DWARF says of where lines and functions begin, as the standard library reads it. Its
// addresses are distances from the clock, like those of events.
type table struct {
	// lines holds the address of each row of a line; where gcc marks statements, only of those that do.
	lines map[int][]int64
	// entries holds the entries of a function's copies, and the start of each range of an inlined one.
	entries map[string][]int64
	// shared holds the addresses that have several rows.
	shared map[int64]bool
	origin uint64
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
	t := &table{lines: map[int][]int64{}, entries: map[string][]int64{}, shared: map[int64]bool{}}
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
	for last := uint64(0); err == nil; {
		var row dwarf.LineEntry
		if err = r.Next(&row); err != nil || row.EndSequence {
			continue
		}
		at := int64(row.Address - t.origin)
		t.shared[at], last = row.Address == last, row.Address
		if (row.File == nil || path.Base(row.File.Name) == "t.c") && (row.IsStmt || !b.hasMarkers()) {
			t.lines[row.Line] = append(t.lines[row.Line], at)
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
		ranges = ranges[:1]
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
	switch {
	case !m.isEntry:
		return t.lines[m.line]
	case b.hasMarkers():
		return append(slices.DeleteFunc(slices.Clone(t.entries[m.function]), func(at int64) bool { return slices.Contains(t.lines[m.line], at) }), t.lines[m.line]...)
	}
	return t.entries[m.function]
}
