package elffile

import (
	"bytes"
	"debug/elf"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

// readDynamic decodes PT_INTERP and PT_DYNAMIC. A separate debug file has their headers but not their contents.
func (f *File) readDynamic() error {
	if s := f.SectionHeader(".dynamic"); s != nil && s.Type == elf.SHT_NOBITS {
		return nil
	}
	if s, ok := f.Segment(elf.PT_INTERP); ok {
		path, _, _ := bytes.Cut(f.contents(s), []byte{0})
		f.Interp = string(path)
	}
	s, ok := f.Segment(elf.PT_DYNAMIC)
	if !ok {
		return nil
	}
	f.dynamic = map[elf.DynTag]uint64{}
	var needed []uint64
	c := wire.At(".dynamic", f.contents(s), 0)
	for c.More() {
		tag, value := elf.DynTag(f.word(&c)), f.word(&c)
		if tag == elf.DT_NULL {
			break
		}
		if tag == elf.DT_NEEDED {
			needed = append(needed, value)
		}
		f.dynamic[tag] = value
	}
	names := f.dynamicStrings()
	for _, offset := range needed {
		f.Needed = append(f.Needed, names.at(offset))
	}
	if offset, ok := f.dynamic[elf.DT_SONAME]; ok {
		f.Soname = names.at(offset)
	}
	if offset, ok := f.dynamic[elf.DT_RPATH]; ok {
		f.RPath = strings.Split(names.at(offset), ":")
	}
	if offset, ok := f.dynamic[elf.DT_RUNPATH]; ok {
		f.RunPath = strings.Split(names.at(offset), ":")
	}
	c.Fail(names.err)
	return c.Err()
}

// Dynamic returns the value of a tag in the dynamic section, such as DT_PLTGOT.
func (f *File) Dynamic(tag elf.DynTag) (uint64, bool) {
	value, ok := f.dynamic[tag]
	return value, ok
}

// dynamicTable returns the bytes from the address that tag gives to the end of their segment.
func (f *File) dynamicTable(tag elf.DynTag) []byte {
	if a, ok := f.dynamic[tag]; ok {
		return f.BytesFrom(addr.Link(a))
	}
	return nil
}

func (f *File) dynamicStrings() *stringTable {
	data := f.dynamicTable(elf.DT_STRTAB)
	return &stringTable{name: ".dynstr", text: string(data[:min(uint64(len(data)), f.dynamic[elf.DT_STRSZ])])}
}

// dynamicSymbolCount returns the length of .dynsym, which without section headers only the hash tables tell.
func (f *File) dynamicSymbolCount() (uint64, error) {
	if s := f.findSection(func(s *Section) bool { return s.Type == elf.SHT_DYNSYM }); s != nil {
		return s.Size / f.symbolSize(), nil
	}
	if data := f.dynamicTable(elf.DT_HASH); data != nil {
		c := wire.At(".hash", data, 4)
		return c.Uint(4), c.Err()
	}
	// The table ends with the last chain, and a chain with a word whose low bit is set.
	c := wire.At(".gnu.hash", f.dynamicTable(elf.DT_GNU_HASH), 0)
	bucketCount, first, bloomWords := c.Uint(4), c.Uint(4), c.Uint(4)
	c.Skip(4 + bloomWords*uint64(f.CPU.WordSize))
	var last uint64
	for buckets := c.Sub(4 * bucketCount); buckets.More(); {
		last = max(last, buckets.Uint(4))
	}
	if last < first {
		return first, c.Err()
	}
	c.Skip(4 * (last - first))
	for c.U32()&1 == 0 && c.Err() == nil {
		last++
	}
	return last + 1, c.Err()
}

// versionNames maps the indexes in .gnu.version to names, for the versions that the file defines and those that it
// needs (LSB Core, "Symbol Versioning").
func (f *File) versionNames(names *stringTable) (map[uint16]string, error) {
	const verFlagBase = 1 // the entry that names the file itself
	versions := map[uint16]string{}
	defined := wire.At(".gnu.version_d", f.dynamicTable(elf.DT_VERDEF), 0)
	walkChain(&defined, 16, func(start uint64) {
		defined.Skip(2)
		flags, index := defined.U16(), defined.U16()
		defined.Skip(6)
		defined.MoveTo(start + defined.Uint(4))
		if name := names.at(defined.Uint(4)); flags&verFlagBase == 0 {
			versions[index] = name
		}
	})
	needed := wire.At(".gnu.version_r", f.dynamicTable(elf.DT_VERNEED), 0)
	entries := 0
	walkChain(&needed, 12, func(start uint64) {
		needed.Skip(8)
		needed.MoveTo(start + needed.Uint(4))
		walkChain(&needed, 12, func(uint64) {
			needed.Skip(6)
			index := needed.U16()
			versions[index] = names.at(needed.Uint(4))
			if entries++; entries > versionHidden {
				needed.Failf("it has more versions than an index can name")
			}
		})
	})
	defined.Fail(needed.Err())
	return versions, defined.Err()
}

// walkChain visits records that each hold, at nextField, the distance to the next one or 0.
func walkChain(c *wire.Cursor, nextField uint64, visit func(start uint64)) {
	for c.More() {
		start := c.Pos()
		visit(start)
		c.MoveTo(start + nextField)
		next := c.Uint(4)
		if next == 0 {
			return
		}
		c.MoveTo(start + next)
	}
}
