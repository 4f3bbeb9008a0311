package dwarf

import (
	"math"
	"slices"
	"sort"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

// Row is a row of a line table.
type Row struct {
	Address addr.Link
	// View tells apart the rows at one address, as location lists and EntryView count them.
	View uint64
	File string
	// Line is 0 for code that belongs to no line.
	Line, Column, Discriminator        int
	IsStmt, PrologueEnd, EpilogueBegin bool
	// EndSequence marks a row that only says where the one before it ends.
	EndSequence bool
}

// LineTable is the decoded line program of a unit. It is shared: do not change it.
type LineTable struct {
	// Rows are in the program's order. Addresses rise within a sequence, and each ends with an EndSequence row.
	// Sequences that the linker discarded are left out.
	Rows      []Row
	sequences spans[sequence]
}

// sequence is a run of Rows, by index.
type sequence struct{ first, end int }

// Index returns the index of the row that covers a, which is the last one at or before it, or -1.
func (t *LineTable) Index(a addr.Link) int {
	s, ok := t.sequences.at(a)
	if !ok {
		return -1
	}
	rows := t.Rows[s.first:s.end]
	return s.first + sort.Search(len(rows), func(i int) bool { return rows[i].Address > a }) - 1
}

// Lines returns the unit's line table, which is empty if it has none or a damaged one.
func (u *Unit) Lines() *LineTable {
	return u.lines.Get(func() *LineTable {
		h := u.lineHeader()
		if h == nil {
			return &LineTable{}
		}
		m := lineMachine{lineHeader: *h}
		m.files = slices.Clip(m.files)
		if !h.unit.file.check(m.run()) {
			return &LineTable{}
		}
		return &LineTable{m.rows[:m.first], m.sequences.sorted()}
	})
}

// Line program opcodes (DWARF 5, section 7.22).
const (
	lnsExtended         = 0
	lnsCopy             = 1
	lnsAdvancePC        = 2
	lnsAdvanceLine      = 3
	lnsSetFile          = 4
	lnsSetColumn        = 5
	lnsNegateStmt       = 6
	lnsConstAddPC       = 8
	lnsFixedAdvancePC   = 9
	lnsSetPrologueEnd   = 10
	lnsSetEpilogueBegin = 11

	lneEndSequence      = 1
	lneSetAddress       = 2
	lneDefineFile       = 3
	lneSetDiscriminator = 4
)

// lineMachine runs a line program (DWARF 5, section 6.2.5).
type lineMachine struct {
	lineHeader
	row       Row
	file      uint64
	discarded bool

	rows      []Row
	first     int // of the open sequence
	sequences spans[sequence]
}

func (m *lineMachine) run() error {
	const usualBytesPerRow = 3
	c := &m.program
	m.rows = make([]Row, 0, c.Left()/usualBytesPerRow)
	m.reset()
	for c.More() {
		if op := c.U8(); op >= m.opcodeBase {
			op -= m.opcodeBase
			m.advance(uint64(op / m.lineRange))
			m.row.Line += m.lineBase + int(op%m.lineRange)
			m.emit()
		} else {
			m.standard(c, op)
		}
	}
	return c.Err()
}

func (m *lineMachine) standard(c *wire.Cursor, op uint8) {
	switch op {
	case lnsExtended:
		operands := c.Sub(c.ULEB())
		m.extended(&operands)
		c.Fail(operands.Err())
	case lnsCopy:
		m.emit()
	case lnsAdvancePC:
		m.advance(c.ULEB())
	case lnsAdvanceLine:
		m.row.Line += int(c.SLEB())
	case lnsSetFile:
		m.file = c.ULEB()
	case lnsSetColumn:
		m.row.Column = position(c.ULEB())
	case lnsNegateStmt:
		m.row.IsStmt = !m.row.IsStmt
	case lnsConstAddPC:
		m.advance(uint64((255 - m.opcodeBase) / m.lineRange))
	case lnsFixedAdvancePC: // the only advance that does not reset the view
		m.row.Address += addr.Link(c.U16())
	case lnsSetPrologueEnd:
		m.row.PrologueEnd = true
	case lnsSetEpilogueBegin:
		m.row.EpilogueBegin = true
	default:
		for range m.operandCounts[op-1] {
			c.ULEB()
		}
	}
}

func (m *lineMachine) extended(c *wire.Cursor) {
	if !c.More() {
		return
	}
	switch c.U8() {
	case lneEndSequence:
		m.row.EndSequence = true
		m.emit()
		if len(m.rows) > m.first {
			m.sequences.add(sequence{m.first, len(m.rows)}, addr.Range{Low: m.rows[m.first].Address, High: m.rows[len(m.rows)-1].Address})
		}
		m.reset()
	case lneSetAddress:
		m.row.Address, m.row.View = addr.Link(c.Uint(int(c.Left()))), 0
		if len(m.rows) == m.first {
			m.discarded = m.unit.discarded(m.row.Address)
		}
	case lneDefineFile:
		name := string(c.CString())
		m.files = append(m.files, m.filePath(c, name, readOldFile(c)))
	case lneSetDiscriminator:
		m.row.Discriminator = int(c.ULEB())
	}
}

func (m *lineMachine) reset() {
	m.row, m.file, m.first, m.discarded = Row{Line: 1, IsStmt: m.defaultIsStmt}, 1, len(m.rows), true
}

func (m *lineMachine) advance(instructions uint64) {
	if instructions != 0 {
		m.row.Address += addr.Link(instructions * m.minLength)
		m.row.View = 0
	}
}

func (m *lineMachine) emit() {
	if !m.discarded {
		m.row.File = ""
		if m.file < uint64(len(m.files)) {
			m.row.File = m.files[m.file]
		}
		m.rows = append(m.rows, m.row)
		m.rows[len(m.rows)-1].Line = position(uint64(m.row.Line))
	}
	m.row.View++
	m.row.Discriminator, m.row.PrologueEnd, m.row.EpilogueBegin = 0, false, false
}

// position returns the number of a line or a column, or 0 for one that no source has, such as a negative one.
func position(n uint64) int {
	if n > math.MaxInt32 {
		return 0
	}
	return int(n)
}
