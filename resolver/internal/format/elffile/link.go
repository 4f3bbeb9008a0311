package elffile

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/format/wire"
)

// Layout gives sections their addresses, by name.
type Layout map[string]addr.Link

// linkBase is where Link starts if it is given no address. It is where x86-64 loads modules, and as there, an address
// fits in a signed 32-bit field.
const linkBase addr.Link = 0xffffffffc0000000

// Link returns a copy of a relocatable file as if it had been linked: each section that is loaded has an address and
// a load segment of its own, symbols have addresses, and relocations are applied, in the debug sections too (gABI,
// chapter 4, "Relocation"). Sections that the layout does not name follow those that it does, a page apart. After them
// each undefined symbol gets an address at which there is nothing: see Undefined.
//
// The copy shares no memory with f.
func (f *File) Link(layout Layout) (*File, error) {
	if f.CPU != arch.AMD64 && f.CPU != arch.ARM64 {
		return nil, fmt.Errorf("%s is for %s; only modules for x86-64 and arm64 can be read", f.Name, f.CPU.Name)
	}
	linked := &File{Path: f.Path, Name: f.Name, BuildID: f.BuildID, image: bytes.Clone(f.image), undefined: map[string]addr.Link{}}
	linked.symbols = sync.OnceValues(linked.readSymbols)
	if err := linked.readHeaders(); err != nil {
		return nil, f.wrap(err)
	}
	values, err := linked.symbolValues(linked.layOut(layout))
	for _, s := range linked.Sections {
		if err == nil && s.Type == elf.SHT_RELA && int(s.info) < len(linked.Sections) { //nolint:misspell // the name of a format
			err = linked.relocate(linked.Sections[s.info], s, values)
		}
	}
	if err != nil {
		return nil, f.wrap(err)
	}
	return linked, nil
}

// IsLinked reports whether f came from Link.
func (f *File) IsLinked() bool { return f.undefined != nil }

// Layout returns the addresses of the sections that are loaded.
func (f *File) Layout() Layout {
	layout := Layout{}
	for _, s := range slices.Backward(f.Sections) {
		if s.Flags&elf.SHF_ALLOC != 0 {
			layout[s.Name] = s.Addr
		}
	}
	return layout
}

// Undefined returns the address that Link gave to a symbol of another file.
func (f *File) Undefined(name string) (addr.Link, bool) {
	at, ok := f.undefined[name]
	return at, ok
}

// layOut returns the first address after the sections.
func (f *File) layOut(layout Layout) addr.Link {
	const page = 0x1000
	var rest []*Section
	var next addr.Link
	placed := map[string]bool{}
	for _, s := range f.Sections {
		at, given := layout[s.Name]
		switch s.Addr = 0; {
		case s.Flags&elf.SHF_ALLOC == 0:
		case given && !placed[s.Name]:
			s.Addr, placed[s.Name], next = at, true, max(next, at+addr.Link(s.Size))
		case s.Name == ".text": // first, so that its addresses end as objdump's do
			rest = slices.Insert(rest, 0, s)
		default:
			rest = append(rest, s)
		}
	}
	next = cmp.Or(next, linkBase-1)
	for _, s := range rest {
		s.Addr = next&^(page-1) + page
		next = s.Addr + addr.Link(s.Size)
	}
	f.Loads = nil
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_ALLOC == 0 || s.Size == 0 {
			continue
		}
		load := Segment{Type: elf.PT_LOAD, Flags: elf.PF_R, Offset: s.Offset, Addr: s.Addr, MemSize: s.Size}
		if s.Type != elf.SHT_NOBITS {
			load.FileSize = s.Size
		}
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			load.Flags |= elf.PF_X
		}
		f.Loads = append(f.Loads, load)
	}
	return next&^(page-1) + page
}

// symbolValues rewrites the symbol table with addresses, and returns them by index.
func (f *File) symbolValues(free addr.Link) ([]uint64, error) {
	const valueField, apart = 8, 8
	table := f.findSection(func(s *Section) bool { return s.Type == elf.SHT_SYMTAB })
	if table == nil {
		return nil, nil
	}
	data, err := table.stored()
	if err != nil {
		return nil, err
	}
	names, err := f.stringsAt(uint64(table.link))
	if err != nil {
		return nil, err
	}
	var values []uint64
	for ; len(data) >= elf.Sym64Size; data = data[elf.Sym64Size:] {
		c := wire.At(table.label(), data, 0)
		switch s := f.readSymbol(&c, names); {
		case s.Section == elf.SHN_UNDEF && s.Name != "":
			f.undefined[s.Name], values, free = free, append(values, uint64(free)), free+apart
		case s.Section < elf.SHN_LORESERVE && int(s.Section) < len(f.Sections):
			values = append(values, s.Value+uint64(f.Sections[s.Section].Addr))
			binary.LittleEndian.PutUint64(data[valueField:], values[len(values)-1])
		default:
			values = append(values, s.Value)
		}
	}
	return values, names.err
}

// relocate applies a table to its section, which it inflates first if need be.
func (f *File) relocate(target, table *Section, values []uint64) error {
	data, err := target.Data()
	entries, tableErr := table.stored()
	if err != nil || tableErr != nil || len(data) == 0 {
		return cmp.Or(tableErr, err)
	}
	c := wire.At(table.label(), entries, 0)
	for c.More() {
		offset, info, addend := c.U64(), c.U64(), c.U64()
		if symbol := uint64(elf.R_SYM64(info)); symbol >= uint64(len(values)) || offset >= uint64(len(data)) {
			c.Failf("a relocation here names no symbol, or no offset in %s", target.label())
			break
		}
		kind := formOf(f.CPU, elf.R_TYPE64(info))
		switch {
		case kind.size > len(data[offset:]):
			c.Failf("a relocation here reaches past the end of %s", target.label())
		case kind.size > 0:
			kind.apply(data[offset:], values[elf.R_SYM64(info)]+addend, uint64(target.Addr)+offset)
		case target.Flags&elf.SHF_ALLOC == 0 && elf.R_TYPE64(info) != 0:
			c.Failf("the relocation type %d is not known", elf.R_TYPE64(info))
		}
	}
	return c.Err()
}

// form says how a type of relocation stores its value: in bits bits from the bit shift of a field of size bytes, after
// dropping the low bits that scale counts.
type form struct {
	size, shift, bits, scale int
	relative                 bool
}

// formOf knows data, calls and jumps. It gives the zero form for the rest, such as arm64's halves of an address, which
// do not change where control flows (x86-64 psABI, section 4.4.1; "ELF for the Arm 64-bit Architecture", section 5.7).
func formOf(c *arch.CPU, kind uint32) form {
	if c == arch.AMD64 {
		return formsAMD64[elf.R_X86_64(kind)]
	}
	return formsARM64[elf.R_AARCH64(kind)]
}

var formsAMD64 = map[elf.R_X86_64]form{
	elf.R_X86_64_64:    {size: 8, bits: 64},
	elf.R_X86_64_32:    {size: 4, bits: 32},
	elf.R_X86_64_32S:   {size: 4, bits: 32},
	elf.R_X86_64_PC64:  {size: 8, bits: 64, relative: true},
	elf.R_X86_64_PC32:  {size: 4, bits: 32, relative: true},
	elf.R_X86_64_PLT32: {size: 4, bits: 32, relative: true},
}

var formsARM64 = map[elf.R_AARCH64]form{
	elf.R_AARCH64_ABS64:    {size: 8, bits: 64},
	elf.R_AARCH64_ABS32:    {size: 4, bits: 32},
	elf.R_AARCH64_PREL64:   {size: 8, bits: 64, relative: true},
	elf.R_AARCH64_PREL32:   {size: 4, bits: 32, relative: true},
	elf.R_AARCH64_CALL26:   {size: 4, bits: 26, scale: 2, relative: true},
	elf.R_AARCH64_JUMP26:   {size: 4, bits: 26, scale: 2, relative: true},
	elf.R_AARCH64_CONDBR19: {size: 4, shift: 5, bits: 19, scale: 2, relative: true},
	elf.R_AARCH64_TSTBR14:  {size: 4, shift: 5, bits: 14, scale: 2, relative: true},
}

func (k form) apply(field []byte, value, at uint64) {
	if k.relative {
		value -= at
	}
	var word [8]byte
	copy(word[:], field[:k.size])
	mask := ^uint64(0) >> (64 - k.bits) << k.shift
	binary.LittleEndian.PutUint64(word[:], binary.LittleEndian.Uint64(word[:])&^mask|value>>k.scale<<k.shift&mask)
	copy(field, word[:k.size])
}
