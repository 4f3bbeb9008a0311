package elffile

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/format/wire"
)

// SymbolKind is what a symbol names.
type SymbolKind uint8

// The kinds of symbol.
const (
	Untyped SymbolKind = iota
	Func
	IFunc // Addr is that of the resolver
	Object
	TLS // Addr is an offset in the TLS segment
)

// Symbol is a symbol that the file defines.
type Symbol struct {
	// Name has no @VERSION.
	Name, Version string
	// File is the source file of a local symbol, from the STT_FILE entry before it.
	File string
	// Addr has no Thumb bit.
	Addr    addr.Link
	Size    uint64
	Binding elf.SymBind
	Kind    SymbolKind
	// Default says that the bare name means this symbol: it has no version, or the default one (name@@VERSION).
	Default bool
	// Dynamic says that it is in .dynsym.
	Dynamic bool
	Thumb   bool
}

// Mapping is an ARM or arm64 mapping symbol. It says what lies from Addr up to the next one.
type Mapping struct {
	Addr addr.Link
	// Kind is 'a' for ARM code, 't' for Thumb code, 'x' for arm64 code and 'd' for data.
	Kind byte
}

type symbolTables struct {
	symbols  []Symbol
	mappings []Mapping
}

// versionHidden is the bit of a .gnu.version entry that marks a version other than the default.
const versionHidden = 0x8000

// Symbols returns the defined symbols of .symtab and .dynsym, each once, by address and then name. Absolute symbols
// are left out, since they name no address in the file. The slice is shared: do not change it.
func (f *File) Symbols() ([]Symbol, error) {
	tables, err := f.symbols()
	return tables.symbols, err
}

// Mappings returns the mapping symbols of the code, by address. The slice is shared.
func (f *File) Mappings() ([]Mapping, error) {
	tables, err := f.symbols()
	return tables.mappings, err
}

// MergeSymbols joins lists of one program's symbols, in the order and without the repeats of Symbols.
func MergeSymbols(lists ...[]Symbol) []Symbol { return mergeInPlace(slices.Concat(lists...)) }

func mergeInPlace(all []Symbol) []Symbol {
	sortSymbols(all)
	for start, end := 0, 0; start < len(all); start = end {
		for end < len(all) && all[end].Addr == all[start].Addr {
			end++
		}
		slices.SortStableFunc(all[start:end], func(a, b Symbol) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(b.Version, a.Version))
		})
	}
	merged := all[:0]
	for _, s := range all {
		if n := len(merged); n > 0 {
			// A .symtab often leaves out the version that .dynsym gives. Those without one sort last.
			last := &merged[n-1]
			if last.Addr == s.Addr && last.Name == s.Name && last.Kind == s.Kind && (s.Version == last.Version || s.Version == "") {
				last.Dynamic = last.Dynamic || s.Dynamic
				last.File = cmp.Or(last.File, s.File)
				continue
			}
		}
		merged = append(merged, s)
	}
	return merged
}

func (f *File) readSymbols() (symbolTables, error) {
	var tables symbolTables
	if err := cmp.Or(f.readSymtab(&tables), f.readDynsym(&tables)); err != nil {
		return symbolTables{}, f.wrap(err)
	}
	tables.symbols = mergeInPlace(tables.symbols)
	slices.SortStableFunc(tables.mappings, func(a, b Mapping) int { return cmp.Compare(a.Addr, b.Addr) })
	return tables, nil
}

func (f *File) readSymtab(tables *symbolTables) error {
	section := f.findSection(func(s *Section) bool { return s.Type == elf.SHT_SYMTAB })
	if section == nil {
		return nil
	}
	data, err := section.stored()
	if err != nil {
		return err
	}
	names, err := f.stringsAt(uint64(section.link))
	if err != nil {
		return err
	}
	defer f.Release(data)
	dynamic, _ := f.dynamicSymbolCount() // readDynsym reports the damage
	dynamic = min(dynamic, uint64(len(data))/f.symbolSize())
	tables.symbols = make([]Symbol, 0, uint64(len(data))/f.symbolSize()+dynamic)
	source := ""
	c := wire.At(section.label(), data, 0)
	for c.More() {
		raw := f.readSymbol(&c, names)
		if elf.ST_TYPE(raw.Info) == elf.STT_FILE {
			source = raw.Name
		}
		s, ok := f.defined(raw)
		if !ok {
			continue
		}
		if f.isMapping(s) {
			// LLVM also puts them in debug and TLS sections, where their values are offsets, which look like addresses of code.
			if i := int(raw.Section); i >= len(f.Sections) || f.Sections[i].Flags&elf.SHF_EXECINSTR != 0 {
				tables.mappings = append(tables.mappings, Mapping{s.Addr, s.Name[1]})
			}
			continue
		}
		if s.Binding == elf.STB_LOCAL {
			s.File = source
		}
		// Go's names may hold an @ too, but then in a path.
		if name, version, ok := strings.Cut(s.Name, "@"); ok && name != "" && !strings.Contains(s.Name, "/") {
			s.Name = name
			s.Version, s.Default = strings.CutPrefix(version, "@")
		}
		tables.symbols = append(tables.symbols, s)
	}
	return cmp.Or(c.Err(), names.err)
}

func (f *File) readDynsym(tables *symbolTables) error {
	data := f.dynamicTable(elf.DT_SYMTAB)
	if data == nil {
		return nil
	}
	count, err := f.dynamicSymbolCount()
	if err != nil {
		return err
	}
	names := f.dynamicStrings()
	versions, err := f.versionNames(names)
	if err != nil {
		return err
	}
	indexes := wire.At(".gnu.version", f.dynamicTable(elf.DT_VERSYM), 0)
	c := wire.At(".dynsym", data, 0)
	for c = c.Sub(count * f.symbolSize()); c.More(); {
		var index uint16
		if indexes.More() {
			index = indexes.U16()
		}
		if s, ok := f.defined(f.readSymbol(&c, names)); ok {
			s.Dynamic, s.Version, s.Default = true, versions[index&^versionHidden], index&versionHidden == 0
			tables.symbols = append(tables.symbols, s)
		}
	}
	return cmp.Or(c.Err(), indexes.Err(), names.err)
}

func (f *File) symbolSize() uint64 {
	if f.is64() {
		return elf.Sym64Size
	}
	return elf.Sym32Size
}

func (f *File) readSymbol(c *wire.Cursor, names *stringTable) elf.Symbol {
	s := elf.Symbol{Name: names.at(c.Uint(4))}
	if !f.is64() {
		s.Value, s.Size = c.Uint(4), c.Uint(4)
	}
	s.Info, s.Other, s.Section = c.U8(), c.U8(), elf.SectionIndex(c.U16())
	if f.is64() {
		s.Value, s.Size = c.U64(), c.U64()
	}
	return s
}

// defined converts raw, if it names an address in this file.
func (f *File) defined(raw elf.Symbol) (Symbol, bool) {
	s := Symbol{Name: raw.Name, Addr: addr.Link(raw.Value), Size: raw.Size, Binding: elf.ST_BIND(raw.Info), Default: true}
	switch elf.ST_TYPE(raw.Info) {
	case elf.STT_NOTYPE:
	case elf.STT_FUNC:
		s.Kind = Func
	case elf.STT_GNU_IFUNC:
		s.Kind = IFunc
	case elf.STT_OBJECT:
		s.Kind = Object
	case elf.STT_TLS:
		s.Kind = TLS
	default:
		return s, false
	}
	if s.Kind == Func || s.Kind == IFunc {
		s.Addr, s.Thumb = f.splitThumb(raw.Value)
	}
	inSection := raw.Section != elf.SHN_UNDEF && (raw.Section < elf.SHN_LORESERVE || raw.Section == elf.SHN_XINDEX)
	return s, inSection && s.Name != ""
}

// isMapping follows "ELF for the Arm Architecture", section 5.5.5.
func (f *File) isMapping(s Symbol) bool {
	if f.CPU != arch.ARM && f.CPU != arch.ARM64 {
		return false
	}
	name, _, _ := strings.Cut(s.Name, ".")
	return name == "$a" || name == "$t" || name == "$d" || name == "$x"
}
