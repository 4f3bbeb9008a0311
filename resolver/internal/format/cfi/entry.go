package cfi

import (
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/format/wire"
)

// encoding is a DW_EH_PE code: a format in the low four bits, and what the number counts from in the next three.
type encoding uint8

const (
	word      encoding = 0x00
	uleb      encoding = 0x01
	unsigned2 encoding = 0x02
	unsigned4 encoding = 0x03
	unsigned8 encoding = 0x04
	sleb      encoding = 0x09
	signed2   encoding = 0x0a
	signed4   encoding = 0x0b
	signed8   encoding = 0x0c

	formatMask   encoding = 0x0f
	pcRelative   encoding = 0x10
	dataRelative encoding = 0x30
	omitted      encoding = 0xff
)

// read decodes a pointer in a section that is loaded at base. A null one stays null.
func (e encoding) read(c *wire.Cursor, base addr.Link, wordSize int) addr.Link {
	here := base + addr.Link(c.Pos())
	var value addr.Link
	switch format := e & formatMask; format {
	case word:
		value = addr.Link(c.Uint(wordSize))
	case uleb:
		value = addr.Link(c.ULEB())
	case sleb:
		value = addr.Link(c.SLEB())
	case unsigned2, unsigned4, unsigned8:
		value = addr.Link(c.Uint(2 << (format - unsigned2)))
	case signed2, signed4, signed8:
		value = addr.Link(c.Int(2 << (format - signed2)))
	default:
		c.Failf("pointer encoding %#x is unknown", uint8(e))
	}
	switch from := e &^ formatMask; {
	case from == 0 || value == 0:
	case from == pcRelative:
		value += here
	default:
		c.Failf("pointer encoding %#x is not supported", uint8(e))
	}
	return truncate(value, wordSize)
}

func truncate(a addr.Link, wordSize int) addr.Link { return a & (1<<(8*wordSize) - 1) }

// cie is what several FDEs share.
type cie struct {
	section           *section
	codeAlign         uint64
	dataAlign         int64
	addressSize       int
	returnAddress     arch.Reg
	pointers          encoding
	augmented, signal bool
	// start and end bound its instructions in the section.
	start, end uint64
}

// readHeader advances past an entry. It returns the rest of its body and, for an FDE, the offset of its CIE.
func (s *section) readHeader(c *wire.Cursor) (body wire.Cursor, cieOffset uint64, isFDE bool) {
	body, size := c.Record()
	if !body.More() {
		return body, 0, false
	}
	if s.name == ehFrame {
		here, distance := body.Pos(), body.Uint(4)
		return body, here - distance, distance != 0
	}
	id := body.Uint(size)
	return body, id, id != 1<<(8*size)-1
}

// readEntry advances past an entry, and returns it if it is the FDE of code that the linker kept.
func (s *section) readEntry(c *wire.Cursor) (fde FDE, live bool) {
	body, cieOffset, isFDE := s.readHeader(c)
	if !isFDE {
		return FDE{}, false
	}
	shared, err := s.cieAt(cieOffset)
	if err != nil {
		c.Fail(err)
		return FDE{}, false
	}
	fde = FDE{cie: shared, Signal: shared.signal, ReturnAddress: shared.returnAddress}
	low := shared.pointer(&body, shared.pointers)
	if s.file.CPU == arch.ARM {
		low &^= 1 // Thumb
	}
	fde.Range = addr.Range{Low: low, High: low + shared.pointer(&body, shared.pointers&formatMask)}
	if shared.augmented {
		body.Skip(body.ULEB()) // the address of its exception table
	}
	fde.start, fde.end = body.Pos(), c.Pos()
	c.Fail(body.Err())
	return fde, c.Err() == nil && low != 0 && low < fde.Range.High && low < truncate(^addr.Link(1), shared.addressSize)
}

func (e *cie) pointer(c *wire.Cursor, how encoding) addr.Link {
	return how.read(c, e.section.loaded, e.addressSize)
}

func (s *section) cieAt(offset uint64) (*cie, error) {
	if known, ok := s.cies.Load(offset); ok {
		return known.(*cie), nil
	}
	whole := wire.At(s.name, s.data, offset)
	c, _, isFDE := s.readHeader(&whole)
	if isFDE {
		c.Failf("a CIE should be here")
	}
	e := &cie{section: s, addressSize: s.file.CPU.WordSize}
	version, augmentation := c.U8(), string(c.CString())
	switch version {
	case 1, 3:
	case 4:
		if size, segmentSize := int(c.U8()), c.U8(); size != e.addressSize || segmentSize != 0 {
			c.Failf("a CIE has addresses of %d bytes and segments of %d", size, segmentSize)
		}
	default:
		c.Failf("a CIE has version %d", version)
	}
	e.codeAlign, e.dataAlign = c.ULEB(), c.SLEB()
	if version == 1 {
		e.returnAddress = arch.Reg(c.U8())
	} else {
		e.returnAddress = register(&c)
	}
	e.readAugmentation(&c, augmentation)
	e.start, e.end = c.Pos(), whole.Pos()
	if c.Err() != nil {
		return nil, c.Err()
	}
	s.cies.Store(offset, e)
	return e, nil
}

func (e *cie) readAugmentation(c *wire.Cursor, letters string) {
	var data wire.Cursor
	if letters, e.augmented = strings.CutPrefix(letters, "z"); e.augmented {
		data = c.Sub(c.ULEB())
	}
	for _, letter := range letters {
		switch {
		case letter == 'S':
			e.signal = true
		case letter == 'B' || letter == 'G': // arm64's second signing key, and its tagged stacks
		case letter == 'L' && e.augmented:
			data.U8() // how an exception table's address is encoded
		case letter == 'R' && e.augmented:
			e.pointers = encoding(data.U8())
		case letter == 'P' && e.augmented:
			e.pointer(&data, encoding(data.U8())&formatMask)
		default:
			c.Failf("augmentation %q is unknown", letter)
		}
	}
	c.Fail(data.Err())
}
