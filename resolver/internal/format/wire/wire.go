// Package wire reads little-endian data that may be damaged. A Cursor checks every read against its bounds. After
// the first failure it stands at its end and gives zeros, so a decoder reads a whole record and asks Err once.
package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// Error says where a file is damaged.
type Error struct {
	Section string
	Offset  uint64
	Problem string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s is damaged at offset %#x: %s", e.Section, e.Offset, e.Problem)
}

// Errorf returns an *Error.
func Errorf(section string, offset uint64, format string, args ...any) error {
	return &Error{section, offset, fmt.Sprintf(format, args...)}
}

// Cursor is a position in a section. A copy is an independent cursor.
type Cursor struct {
	section string
	data    []byte
	// base is the offset of data in the section.
	base uint64
	pos  int
	err  error
}

// At returns a cursor at offset in data. Its errors name section.
func At(section string, data []byte, offset uint64) Cursor { return InPart(section, data, 0, offset) }

// InPart is At for the part of a section that begins at base. Offsets count from the start of the section.
func InPart(section string, part []byte, base, offset uint64) Cursor {
	c := Cursor{section: section, data: part, base: base}
	c.MoveTo(offset)
	return c
}

// Err returns the first failure.
func (c *Cursor) Err() error { return c.err }

// Pos returns the offset of the next byte.
func (c *Cursor) Pos() uint64 { return c.base + uint64(c.pos) }

// Left returns how many bytes remain.
func (c *Cursor) Left() uint64 { return uint64(len(c.data) - c.pos) }

// More reports whether a byte remains. It is false after a failure.
func (c *Cursor) More() bool { return c.pos < len(c.data) }

// Failf records a failure at the current position, unless there is one already.
func (c *Cursor) Failf(format string, args ...any) {
	if c.err == nil {
		c.Fail(Errorf(c.section, c.Pos(), format, args...))
	}
}

// Fail adopts err, such as that of another cursor, as the failure. A nil err changes nothing.
func (c *Cursor) Fail(err error) {
	if c.err == nil && err != nil {
		c.err, c.pos = err, len(c.data)
	}
}

// MoveTo moves to an offset, which may be the end.
func (c *Cursor) MoveTo(offset uint64) {
	switch {
	case c.err != nil:
	case offset-c.base > uint64(len(c.data)):
		c.Fail(Errorf(c.section, offset, "it ends before that, at %#x", c.base+uint64(len(c.data))))
	default:
		c.pos = int(offset - c.base)
	}
}

// Skip advances by n bytes.
func (c *Cursor) Skip(n uint64) {
	if n > c.Left() {
		c.short(n)
		return
	}
	c.pos += int(n)
}

func (c *Cursor) short(n uint64) { c.Failf("%d bytes are needed and %d remain", n, c.Left()) }

// Bytes returns the next n bytes without copying them, or nil.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > c.Left() {
		c.short(n)
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.data[start:c.pos:c.pos]
}

// Sub advances by n bytes, and returns a cursor that is confined to them. It counts offsets as c does.
func (c *Cursor) Sub(n uint64) Cursor {
	start := c.pos
	if c.Skip(n); c.err != nil {
		return *c
	}
	return Cursor{section: c.section, data: c.data[:c.pos], base: c.base, pos: start}
}

// U8 reads one byte.
func (c *Cursor) U8() uint8 {
	if !c.More() {
		c.short(1)
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// U16 reads two bytes.
func (c *Cursor) U16() uint16 { return uint16(c.Uint(2)) }

// U32 reads four bytes.
func (c *Cursor) U32() uint32 { return uint32(c.Uint(4)) }

// U64 reads eight bytes.
func (c *Cursor) U64() uint64 { return c.Uint(8) }

// Uint reads an unsigned integer of size bytes, from 0 to 8.
func (c *Cursor) Uint(size int) uint64 {
	if uint(size) > 8 {
		c.Failf("an integer of %d bytes", size)
		return 0
	}
	if rest := c.data[c.pos:]; len(rest) >= 8 {
		c.pos += size
		return binary.LittleEndian.Uint64(rest) & (1<<(8*uint(size)) - 1)
	}
	var word [8]byte
	copy(word[:], c.Bytes(uint64(size)))
	return binary.LittleEndian.Uint64(word[:])
}

// Int reads a signed integer of size bytes, from 0 to 8.
func (c *Cursor) Int(size int) int64 {
	spare := uint(64 - 8*size)
	return int64(c.Uint(size)<<spare) >> spare
}

// ULEB reads an unsigned LEB128 number (DWARF 5, section 7.6). Bits past the 64th are dropped.
func (c *Cursor) ULEB() uint64 {
	if c.pos < len(c.data) && c.data[c.pos] < 0x80 {
		c.pos++
		return uint64(c.data[c.pos-1])
	}
	value, _ := c.leb()
	return value
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	value, bits := c.leb()
	spare := 64 - min(bits, 64)
	return int64(value<<spare) >> spare
}

func (c *Cursor) leb() (value uint64, bits uint) {
	for i, b := range c.data[c.pos:] {
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			c.pos += i + 1
			return value, bits
		}
	}
	c.Failf("a LEB128 number does not end")
	return 0, 0
}

// CString returns the bytes before the next NUL without copying them, and advances past the NUL.
func (c *Cursor) CString() []byte {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		c.Failf("a string does not end")
		return nil
	}
	return c.Bytes(uint64(n) + 1)[:n:n]
}

// Record reads a DWARF initial length (DWARF 5, section 7.4) and advances past that record. It returns a
// cursor over that record, and the size of the offsets in it: 4 or 8.
func (c *Cursor) Record() (body Cursor, offsetSize int) {
	if length := c.U32(); length != 0xffffffff {
		return c.Sub(uint64(length)), 4
	}
	return c.Sub(c.U64()), 8
}
