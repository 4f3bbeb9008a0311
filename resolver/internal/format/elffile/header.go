package elffile

import (
	"debug/elf"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/format/wire"
)

// headerTable is where the ELF header says that the program or section headers are.
type headerTable struct{ offset, entrySize, count uint64 }

// readHeaders decodes the ELF header and both tables (gABI, chapters 4 and 5).
func (f *File) readHeaders() error {
	c := wire.At("the ELF header", f.image, 0)
	ident := c.Bytes(elf.EI_NIDENT)
	f.Type = elf.Type(c.U16())
	machine := c.U16()
	if c.Err() != nil {
		return c.Err()
	}
	order := elf.Data(ident[elf.EI_DATA])
	if order == elf.ELFDATA2MSB {
		machine = machine<<8 | machine>>8
	}
	var err error
	if f.CPU, err = arch.ByELF(elf.Machine(machine), elf.Class(ident[elf.EI_CLASS]), order); err != nil {
		return err
	}
	var segments, sections headerTable
	c.Skip(4) // e_version
	f.Entry, _ = f.splitThumb(f.word(&c))
	segments.offset, sections.offset = f.word(&c), f.word(&c)
	const hardFloat = 0x400 // EF_ARM_ABI_FLOAT_HARD
	f.HardFloat = c.Uint(4)&hardFloat != 0 && f.CPU == arch.ARM
	c.Skip(2) // e_ehsize
	segments.entrySize, segments.count = c.Uint(2), c.Uint(2)
	sections.entrySize, sections.count = c.Uint(2), c.Uint(2)
	namesIndex := c.Uint(2)
	if c.Err() != nil {
		return c.Err()
	}
	if err := f.readSegments(segments); err != nil {
		return err
	}
	return f.readSections(sections, namesIndex)
}

func (f *File) word(c *wire.Cursor) uint64 { return c.Uint(f.CPU.WordSize) }

func (f *File) is64() bool { return f.CPU.WordSize == 8 }

// splitThumb separates a code address from the bit that marks Thumb code on ARM.
func (f *File) splitThumb(value uint64) (a addr.Link, thumb bool) {
	if f.CPU == arch.ARM {
		return addr.Link(value &^ 1), value&1 != 0
	}
	return addr.Link(value), false
}

func (f *File) readSegments(table headerTable) error {
	if table.count == 0 {
		return nil
	}
	c := wire.At("the program header table", f.image, table.offset)
	for range table.count {
		entry := c.Sub(table.entrySize)
		s := Segment{Type: elf.ProgType(entry.U32())}
		if f.is64() {
			s.Flags = elf.ProgFlag(entry.U32())
		}
		s.Offset, s.Addr = addr.Offset(f.word(&entry)), addr.Link(f.word(&entry))
		f.word(&entry) // p_paddr
		s.FileSize, s.MemSize = f.word(&entry), f.word(&entry)
		if !f.is64() {
			s.Flags = elf.ProgFlag(entry.U32())
		}
		s.Align = f.word(&entry)
		if entry.Err() != nil {
			return entry.Err()
		}
		f.Segments = append(f.Segments, s)
		if s.Type == elf.PT_LOAD {
			f.Loads = append(f.Loads, s)
		}
	}
	return nil
}

func (f *File) readSections(table headerTable, namesIndex uint64) error {
	if table.offset == 0 {
		return nil
	}
	c := wire.At("the section header table", f.image, table.offset)
	var nameOffsets []uint32
	for i := uint64(0); i < max(table.count, 1); i++ {
		entry := c.Sub(table.entrySize)
		nameOffsets = append(nameOffsets, entry.U32())
		s := &Section{file: f, Type: elf.SectionType(entry.U32()), Flags: elf.SectionFlag(f.word(&entry))}
		s.Addr, s.Offset, s.Size = addr.Link(f.word(&entry)), addr.Offset(f.word(&entry)), f.word(&entry)
		s.link, s.info = entry.U32(), entry.U32()
		s.align = f.word(&entry)
		if entry.Err() != nil {
			return entry.Err()
		}
		f.Sections = append(f.Sections, s)
		if table.count == 0 { // too many for the ELF header: the first entry has the count
			table.count = s.Size
		}
	}
	if namesIndex == uint64(elf.SHN_XINDEX) {
		namesIndex = uint64(f.Sections[0].link)
	}
	if namesIndex == 0 {
		return nil
	}
	names, err := f.stringsAt(namesIndex)
	if err != nil {
		return err
	}
	for i, s := range f.Sections {
		s.Name = names.at(uint64(nameOffsets[i]))
	}
	return names.err
}

// stringTable is a copy of an ELF string table, which all its strings share.
type stringTable struct {
	name, text string
	err        error // of the first bad look-up
}

func (f *File) stringsAt(index uint64) (*stringTable, error) {
	if index >= uint64(len(f.Sections)) {
		return nil, wire.Errorf("the section header table", 0, "string table %d is not among its %d sections",
			index, len(f.Sections))
	}
	s := f.Sections[index]
	data, err := s.stored()
	defer f.Release(data)
	return &stringTable{name: s.label(), text: string(data)}, err
}

func (t *stringTable) at(offset uint64) string {
	if t.err != nil {
		return ""
	}
	if offset < uint64(len(t.text)) {
		if s, _, ended := strings.Cut(t.text[offset:], "\x00"); ended {
			return s
		}
	}
	t.err = wire.Errorf(t.name, offset, "no string ends after there")
	return ""
}
