package elffile

import (
	"cmp"
	"debug/elf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

// RelocationKind says what the dynamic linker writes into a slot, on any CPU.
type RelocationKind uint8

// The kinds of relocation.
const (
	Relative  RelocationKind = iota + 1 // the load bias plus Addend
	IRelative                           // what the resolver at the link address Addend returns
	JumpSlot                            // Symbol's address, for the PLT
	GlobDat                             // Symbol's address, for the GOT
	Copy                                // Symbol's contents
	Absolute                            // Symbol's address plus Addend
)

// Relocation is a dynamic relocation.
type Relocation struct {
	Slot addr.Link
	Kind RelocationKind
	// Addend comes from the slot where the format keeps it there. On ARM it may carry the Thumb bit.
	Addend int64
	Symbol string
}

// relocationTypes lists each CPU's numbers, in the order of the kinds.
var relocationTypes = map[elf.Machine][]uint64{
	elf.EM_X86_64: types(elf.R_X86_64_RELATIVE, elf.R_X86_64_IRELATIVE, elf.R_X86_64_JMP_SLOT,
		elf.R_X86_64_GLOB_DAT, elf.R_X86_64_COPY, elf.R_X86_64_64),
	elf.EM_386: types(elf.R_386_RELATIVE, elf.R_386_IRELATIVE, elf.R_386_JMP_SLOT,
		elf.R_386_GLOB_DAT, elf.R_386_COPY, elf.R_386_32),
	elf.EM_AARCH64: types(elf.R_AARCH64_RELATIVE, elf.R_AARCH64_IRELATIVE, elf.R_AARCH64_JUMP_SLOT,
		elf.R_AARCH64_GLOB_DAT, elf.R_AARCH64_COPY, elf.R_AARCH64_ABS64),
	elf.EM_ARM: types(elf.R_ARM_RELATIVE, elf.R_ARM_IRELATIVE, elf.R_ARM_JUMP_SLOT,
		elf.R_ARM_GLOB_DAT, elf.R_ARM_COPY, elf.R_ARM_ABS32),
}

func types[T ~int](list ...T) (numbers []uint64) {
	for _, n := range list {
		numbers = append(numbers, uint64(n))
	}
	return numbers
}

// The dynamic tags of packed relative relocations, which debug/elf lacks.
const (
	dtRelrSize elf.DynTag = 35
	dtRelr     elf.DynTag = 36
)

// Relocations decodes the dynamic relocations of the kinds above (REL, RELA and RELR) and sorts them by slot. A
// static program has those that its start-up code applies. The Relative ones are left to Pointers.
//
//nolint:misspell // the name of a format
func (f *File) Relocations() ([]Relocation, error) {
	r := relocationReader{file: f}
	if err := r.readAll(); err != nil {
		return nil, err
	}
	sorted := sortByAddress(r.found, func(r *Relocation) addr.Link { return r.Slot })
	return slices.Compact(sorted), nil // DT_RELASZ may take in the PLT's table
}

// TextRelocations returns, in order, the addresses in the code that the dynamic linker writes to. There are some only
// in a file that was not compiled as position-independent, and is marked as having them.
func (f *File) TextRelocations() ([]addr.Link, error) {
	if _, has := f.dynamic[elf.DT_TEXTREL]; !has && f.dynamic[elf.DT_FLAGS]&uint64(elf.DF_TEXTREL) == 0 {
		return nil, nil
	}
	r := relocationReader{file: f, wantsPointers: true}
	err := r.readAll()
	for _, entry := range r.found {
		r.noteIfInCode(entry.Slot)
	}
	for _, p := range r.pointers {
		r.noteIfInCode(p.Slot)
	}
	slices.Sort(r.inCode)
	return r.inCode, err
}

//nolint:misspell // the name of a format
func (r *relocationReader) readAll() error {
	f := r.file
	r.names, r.symbols = f.dynamicStrings(), f.dynamicTable(elf.DT_SYMTAB)
	table := func(name string, start, size elf.DynTag) wire.Cursor {
		c := wire.At(name, f.dynamicTable(start), 0)
		return c.Sub(f.dynamic[size])
	}
	err := cmp.Or(
		r.read(table(".rela.dyn", elf.DT_RELA, elf.DT_RELASZ), true),
		r.read(table(".rel.dyn", elf.DT_REL, elf.DT_RELSZ), false),
		r.read(table("the PLT's relocation table", elf.DT_JMPREL, elf.DT_PLTRELSZ), f.dynamic[elf.DT_PLTREL] == uint64(elf.DT_RELA)),
		r.readPacked(table(".relr.dyn", dtRelr, dtRelrSize)),
	)
	for _, s := range f.Sections {
		if f.dynamic == nil && s.Flags&elf.SHF_ALLOC != 0 && (s.Type == elf.SHT_RELA || s.Type == elf.SHT_REL) {
			data, dataErr := s.stored()
			err = cmp.Or(err, dataErr, r.read(wire.At(s.label(), data, 0), s.Type == elf.SHT_RELA))
		}
	}
	return f.wrap(cmp.Or(err, r.names.err))
}

type relocationReader struct {
	file          *File
	wantsPointers bool

	names    *stringTable
	symbols  []byte
	found    []Relocation
	pointers []Pointer
	// inCode begins as the slots in the code that have a relocation of an unknown kind.
	inCode []addr.Link
}

func (r *relocationReader) noteIfInCode(slot addr.Link) {
	if r.file.Executable(slot) {
		r.inCode = append(r.inCode, slot)
	}
}

func (r *relocationReader) read(c wire.Cursor, hasAddends bool) error {
	f, whole := r.file, c
	defer f.Release(whole.Bytes(whole.Left()))
	numbers, word, typeBits, words := relocationTypes[f.CPU.Machine], f.CPU.WordSize, 8, 2
	if f.is64() {
		typeBits = 32
	}
	if hasAddends {
		words++
	}
	if r.wantsPointers {
		r.pointers = slices.Grow(r.pointers, int(c.Left())/(words*word))
	}
	for c.More() {
		slot, info := addr.Link(c.Uint(word)), c.Uint(word)
		kind := RelocationKind(slices.Index(numbers, info&(1<<typeBits-1)) + 1)
		entry := Relocation{Slot: slot, Kind: kind}
		if hasAddends {
			entry.Addend = c.Int(word)
		} else if kind == Relative && r.wantsPointers || kind == IRelative || kind == Absolute {
			entry.Addend = r.storedAddend(slot, kind)
		}
		switch {
		case kind == 0:
			r.noteIfInCode(slot)
		case kind != Relative:
			if index := info >> typeBits; index != 0 {
				symbol := wire.At(".dynsym", r.symbols, index*f.symbolSize())
				entry.Symbol = f.readSymbol(&symbol, r.names).Name
				c.Fail(symbol.Err())
			}
			r.found = append(r.found, entry)
		case r.wantsPointers:
			r.pointers = append(r.pointers, Pointer{slot, addr.Link(entry.Addend)})
		}
	}
	return c.Err()
}

// readPacked decodes RELR: an even word is a slot, and an odd one a bitmap of the slots that follow.
func (r *relocationReader) readPacked(c wire.Cursor) error {
	size := addr.Link(r.file.CPU.WordSize)
	var next addr.Link
	for c.More() {
		word := r.file.word(&c)
		bitmap, slots := word>>1, 8*size-1
		if word&1 == 0 {
			next, bitmap, slots = addr.Link(word), 1, 1
		}
		for slot := next; bitmap != 0; slot, bitmap = slot+size, bitmap>>1 {
			if bitmap&1 != 0 && r.wantsPointers {
				r.pointers = append(r.pointers, Pointer{slot, addr.Link(r.storedAddend(slot, Relative))})
			}
		}
		next += slots * size
	}
	return c.Err()
}

// storedAddend reads the addend in a slot: a distance for Absolute, an address otherwise. In .bss it is 0.
func (r *relocationReader) storedAddend(slot addr.Link, kind RelocationKind) int64 {
	c := wire.At("", r.file.BytesFrom(slot), 0)
	if kind == Absolute {
		return c.Int(r.file.CPU.WordSize)
	}
	return int64(r.file.word(&c))
}
