package dwarf

import (
	"debug/dwarf"
	"slices"
	"sync"
	"sync/atomic"

	"probescript/resolver/internal/format/lazy"
	"probescript/resolver/internal/format/wire"
)

// maxAttributes bounds the attributes of one DIE, and so the work that one byte of .debug_info can ask for.
const maxAttributes = 255

// field is one attribute of an abbreviation.
type field struct {
	implicit int64
	attr     Attr
	form     form
	size     int8 // or varies
}

// abbrev is the layout that DIEs of one code share (DWARF 5, section 7.5.3).
type abbrev struct {
	fields []field
	tag    Tag
	// size is that of the leading fields of fixed size, and fixed their count.
	size, fixed uint16
	children    bool
	hasCode     bool
	declaration bool
	inherits    bool
	leavesUnit  bool
}

// abbrevTable is decoded when a DIE other than a unit's root needs it: most look-ups enter few units.
type abbrevTable struct {
	source          wire.Cursor
	encoding        Encoding
	abbrevs, fields int
	// leavesUnit says that some DIE may refer to another unit.
	leavesUnit bool
	// namesElsewhere says that some DIE has its name in another section.
	namesElsewhere bool
	rootCode       uint64
	root           abbrev

	once sync.Once
	// dense has the codes that count up from 1, as most producers' do.
	dense  []abbrev
	sparse map[uint64]*abbrev
}

func (t *abbrevTable) find(code uint64) *abbrev {
	if code == t.rootCode {
		return &t.root
	}
	if t.once.Do(t.decode); code-1 < uint64(len(t.dense)) {
		return &t.dense[code-1]
	}
	return t.sparse[code]
}

type abbrevKey struct {
	offset   uint64
	encoding Encoding
}

// abbrevCache lets units share a table.
type abbrevCache struct {
	mu     sync.Mutex
	tables map[abbrevKey]*lazy.Value[*abbrevTable]
	// decoded counts the bytes of all the tables. It is limited, since a damaged file could make overlapping tables fill
	// the memory.
	decoded atomic.Uint64
}

func newAbbrevCache() *abbrevCache {
	return &abbrevCache{tables: map[abbrevKey]*lazy.Value[*abbrevTable]{}}
}

// abbrevTable returns the table at offset. A damaged one is empty.
func (f *file) abbrevTable(offset uint64, e Encoding) *abbrevTable {
	const maxOverlap = 8
	cache, key := f.abbrevs, abbrevKey{offset, e}
	cache.mu.Lock()
	if cache.tables[key] == nil {
		cache.tables[key] = new(lazy.Value[*abbrevTable])
	}
	entry := cache.tables[key]
	cache.mu.Unlock()
	return entry.Get(func() *abbrevTable {
		c := f.cursor(secAbbrev, offset)
		if cache.decoded.Load() > maxOverlap*(c.Pos()+c.Left()) {
			c.Failf("its tables overlap")
		}
		table := scanAbbrevs(&c, e)
		cache.decoded.Add(c.Pos() - offset)
		if !f.check(c.Err()) {
			return &abbrevTable{}
		}
		return table
	})
}

// scanAbbrevs checks and measures a table, and decodes the layout of a compilation unit's root.
func scanAbbrevs(c *wire.Cursor, e Encoding) *abbrevTable {
	t := &abbrevTable{source: *c, encoding: e}
	for c.More() {
		code := c.ULEB()
		if code == 0 {
			break
		}
		start, first := *c, t.fields
		tag := Tag(c.ULEB())
		c.Skip(1)
		for f := readField(c); f.form != 0; f = readField(c) {
			t.fields++
			t.leavesUnit = t.leavesUnit || f.form.leavesUnit()
			t.namesElsewhere = t.namesElsewhere || f.attr == dwarf.AttrName && f.form != formString
		}
		if t.abbrevs++; t.fields-first > maxAttributes {
			c.Failf("a DIE has more than %d attributes", maxAttributes)
		} else if tag == dwarf.TagCompileUnit && t.rootCode == 0 {
			t.rootCode = code
			t.root.read(&start, e, nil)
		}
	}
	return t
}

func readField(c *wire.Cursor) field {
	f := field{attr: Attr(c.ULEB()), form: form(c.ULEB())}
	if f.form == formImplicitConst {
		f.implicit = c.SLEB()
	}
	return f
}

// decode decodes the whole table. It cannot fail, since scanAbbrevs has checked it.
func (t *abbrevTable) decode() {
	c := t.source
	all, fields := make([]abbrev, t.abbrevs), make([]field, 0, t.fields)
	for i := range all {
		code := c.ULEB()
		fields = all[i].read(&c, t.encoding, fields)
		if len(t.dense) == i && code == uint64(i+1) {
			t.dense = all[:i+1]
			continue
		}
		if t.sparse == nil {
			t.sparse = map[uint64]*abbrev{}
		}
		t.sparse[code] = &all[i]
	}
}

// read decodes what follows the code. It appends the fields to those of the table so far.
func (a *abbrev) read(c *wire.Cursor, e Encoding, fields []field) []field {
	first := len(fields)
	a.tag, a.children = Tag(c.ULEB()), c.U8() != 0
	for f := readField(c); f.form != 0; f = readField(c) {
		f.size = int8(f.form.size(e))
		fields = append(fields, f)
	}
	a.fields = slices.Clip(fields[first:])
	a.summarize()
	return fields
}

func (a *abbrev) summarize() {
	for i, f := range a.fields {
		if f.size != varies && int(a.fixed) == i {
			a.size += uint16(f.size)
			a.fixed++
		}
		a.leavesUnit = a.leavesUnit || f.form.leavesUnit()
		switch f.attr {
		case dwarf.AttrLowpc, dwarf.AttrRanges, dwarf.AttrEntrypc:
			a.hasCode = true
		case dwarf.AttrDeclaration:
			a.declaration = true
		case dwarf.AttrAbstractOrigin, dwarf.AttrSpecification, dwarf.AttrSignature:
			a.inherits = true
		}
	}
}

// readAbbrev reads the code that begins a DIE. It returns nil at the end of a list of children, and on failure.
func (u *Unit) readAbbrev(c *wire.Cursor) *abbrev {
	code := c.ULEB()
	if code == 0 {
		return nil
	}
	a := u.abbrevs.find(code)
	if a == nil {
		c.Failf("abbreviation %d is not defined", code)
	}
	return a
}

// skipDIE skips the attributes of a DIE.
func (u *Unit) skipDIE(c *wire.Cursor, a *abbrev) {
	c.Skip(uint64(a.size))
	u.skipFields(c, a.fields[a.fixed:])
}

func (u *Unit) skipFields(c *wire.Cursor, fields []field) {
	var pending uint64
	for i := range fields {
		if f := &fields[i]; f.size != varies {
			pending += uint64(f.size)
		} else {
			c.Skip(pending)
			pending = 0
			f.form.read(c, u.Encoding)
		}
	}
	c.Skip(pending)
}
