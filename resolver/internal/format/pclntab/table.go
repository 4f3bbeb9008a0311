// Package pclntab reads the pclntab: the table from which Go's runtime names its own frames, and which stripping
// therefore leaves in a program. It knows the layouts of Go 1.16 to 1.27 (runtime/symtab.go).
//
// [Open] finds the table, and the module data that says where its offsets count from. A [Func] gives a function's
// name, its [Line] list, its frame size at each instruction, and the calls that were inlined there. A Table is
// read in place, and is safe for concurrent use while its file is open.
package pclntab

import (
	"bytes"
	"math"
	"sort"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

const section = ".gopclntab"

// The first word of the table.
const (
	magic116 = 0xfffffffa
	magic118 = 0xfffffff0
	magic120 = 0xfffffff1
)

// Table is the pclntab of one program or library.
type Table struct {
	header
	memory memory
	// module is the address of the runtime.moduledata.
	module addr.Link
	// text is where the offsets of code count from, and funcData where those of inline trees and the like do. Before
	// Go 1.18 the table holds addresses, and both are 0.
	text, funcData addr.Link
	// wrapper is the funcID of generated functions. Its number changes between releases, but it is always the last.
	wrapper  uint8
	inliners func() (map[string][]addr.Link, error)
}

// header is a decoded pcHeader. Each part runs on to the end of the table's segment.
type header struct {
	magic                              uint32
	quantum                            addr.Link
	count                              int
	names, units, files, values, funcs []byte
	// These are the addresses of names and of funcs.
	namesAt, funcsAt addr.Link
	// slot is the size of each of the two fields of an entry in the index of functions.
	slot uint64
}

func isMagic(word uint32) bool { return word == magic116 || word == magic118 || word == magic120 }

func readHeader(data []byte, at addr.Link, wordSize int) (header, error) {
	c := wire.At(section, data, 0)
	h := header{magic: c.U32(), slot: 4}
	padding, quantum, size := c.U16(), c.U8(), c.U8()
	if !isMagic(h.magic) || padding != 0 || quantum == 0 || int(size) != wordSize {
		return h, wire.Errorf(section, 0, "this is not the table of Go 1.16 to 1.27")
	}
	count := c.Uint(wordSize)
	c.Skip(uint64(wordSize)) // the count of files
	if h.magic == magic116 {
		h.slot = uint64(wordSize)
	} else {
		c.Skip(uint64(wordSize)) // the start of the text, which Go 1.26 no longer fills
	}
	for _, part := range []*[]byte{&h.names, &h.units, &h.files, &h.values, &h.funcs} {
		offset := c.Uint(wordSize)
		if offset > uint64(len(data)) {
			return h, wire.Errorf(section, c.Pos(), "a part lies outside the table")
		}
		*part = data[offset:]
	}
	if count >= uint64(len(h.funcs))/(2*h.slot) {
		c.Failf("%d functions do not fit in the table", count)
	}
	h.quantum, h.count = addr.Link(quantum), int(count)
	h.namesAt, h.funcsAt = at+addr.Link(len(data)-len(h.names)), at+addr.Link(len(data)-len(h.funcs))
	return h, c.Err()
}

// entry returns where function i begins, or for i == count where the last one ends.
func (t *Table) entry(i int) addr.Link {
	c := wire.At(section, t.funcs, 2*t.slot*uint64(i))
	return t.address(&c, t.text)
}

// address reads an offset from base, or before Go 1.18 a pointer, at a cursor in funcs. It is 0 for none.
func (t *Table) address(c *wire.Cursor, base addr.Link) addr.Link {
	if t.magic == magic116 {
		at := t.funcsAt + addr.Link(c.Pos())
		c.Skip(t.slot)
		return t.memory.pointer(at)
	}
	if offset := c.U32(); offset != math.MaxUint32 {
		return base + addr.Link(offset)
	}
	return 0
}

// PassesInRegisters reports whether Go functions take their arguments in registers, on a CPU that has such a
// convention. Go 1.17 has one only for x86-64, and with it a function that spills them.
func (t *Table) PassesInRegisters() bool {
	return t.magic != magic116 || bytes.Contains(t.names, []byte("\x00runtime.spillArgs\x00"))
}

// Version returns that of the Go which linked the file, as in "go1.21.3", or "". Since Go 1.18 it follows the header of the
// build information (debug/buildinfo). The table's own format tells the two releases before that.
func (t *Table) Version() string {
	const magic, flagsAt, inline, headerSize = "\xff Go buildinf:", 15, 2, 32
	switch {
	case t.magic == magic116 && t.PassesInRegisters():
		return "go1.17"
	case t.magic == magic116:
		return "go1.16"
	}
	for _, s := range t.memory.Sections {
		if s.Name != ".go.buildinfo" {
			continue
		}
		if info := t.memory.BytesFrom(s.Addr); len(info) > headerSize && bytes.HasPrefix(info, []byte(magic)) && info[flagsAt]&inline != 0 {
			c := wire.At(s.Name, info, headerSize)
			return string(c.Bytes(c.ULEB()))
		}
	}
	return ""
}

// Funcs returns the functions, by address.
func (t *Table) Funcs() ([]Func, error) {
	funcs := make([]Func, 0, t.count)
	for i := range t.count {
		f, err := t.function(i)
		if err != nil {
			return nil, err
		}
		if f.sizes != 0 {
			funcs = append(funcs, f)
		}
	}
	return funcs, nil
}

// FuncAt returns the function that has code at an address. The C functions that Go's linker lists are not found.
func (t *Table) FuncAt(at addr.Link) (f Func, found bool, err error) {
	i := sort.Search(t.count+1, func(i int) bool { return t.entry(i) > at }) - 1
	if i < 0 || i == t.count {
		return f, false, nil
	}
	f, err = t.function(i)
	return f, err == nil && f.Range.Contains(at), err
}

// text returns the string at an offset in a part of the table.
func text(part []byte, offset uint32) (string, error) {
	c := wire.At(section, part, uint64(offset))
	if c.More() && offset > 0 && part[offset-1] != 0 {
		c.Failf("no name begins here")
	}
	s := string(c.CString())
	return s, c.Err()
}
