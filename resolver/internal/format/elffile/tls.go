package elffile

import (
	"cmp"
	"debug/elf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

// TLSKind says how a slot of the global offset table leads to a thread-local. The more direct kinds come first.
type TLSKind uint8

// The kinds, as in "ELF Handling For Thread-Local Storage" and "Thread-Local Storage Descriptors".
const (
	TPOffset      TLSKind = iota // initial-exec: the distance from the thread pointer
	TLSDescriptor                // a function, and in the next word its argument
	TLSModule                    // general and local dynamic: a module's number, and in the next word the symbol's offset
)

// TLSSlot is a slot that the dynamic linker fills for a thread-local.
type TLSSlot struct {
	Slot addr.Link
	Kind TLSKind
	// Symbol is "" for the file's own block, in which Addend is then an offset.
	Symbol string
	Addend int64
}

// tlsTypes lists each CPU's relocation types, in the order of the kinds.
var tlsTypes = map[elf.Machine][]uint64{
	elf.EM_X86_64:  types(elf.R_X86_64_TPOFF64, elf.R_X86_64_TLSDESC, elf.R_X86_64_DTPMOD64),
	elf.EM_AARCH64: types(elf.R_AARCH64_TLS_TPREL64, elf.R_AARCH64_TLSDESC, elf.R_AARCH64_TLS_DTPMOD64),
}

// TLSSlots returns the slots of an x86-64 or arm64 file, by kind. Those that refer to a section are left out.
//
//nolint:misspell // the name of a format
func (f *File) TLSSlots() ([]TLSSlot, error) {
	known := tlsTypes[f.CPU.Machine]
	if known == nil {
		return nil, nil
	}
	var slots []TLSSlot
	var err error
	names, symbols := f.dynamicStrings(), f.dynamicTable(elf.DT_SYMTAB)
	for _, tags := range [][2]elf.DynTag{{elf.DT_RELA, elf.DT_RELASZ}, {elf.DT_JMPREL, elf.DT_PLTRELSZ}} {
		c := wire.At("a relocation table", f.dynamicTable(tags[0]), 0)
		for c = c.Sub(f.dynamic[tags[1]]); c.More(); {
			slot, info, addend := addr.Link(c.U64()), c.U64(), c.Int(8)
			kind := slices.Index(known, uint64(elf.R_TYPE64(info)))
			if kind < 0 {
				continue
			}
			index := uint64(elf.R_SYM64(info))
			entry := wire.At(".dynsym", symbols, index*f.symbolSize())
			symbol := f.readSymbol(&entry, names)
			c.Fail(entry.Err())
			switch {
			case index == 0, symbol.Info == elf.ST_INFO(elf.STB_LOCAL, elf.STT_TLS): // gold names the local symbol
				slots = append(slots, TLSSlot{Slot: slot, Kind: TLSKind(kind), Addend: addend + int64(symbol.Value)})
			case symbol.Name != "":
				slots = append(slots, TLSSlot{Slot: slot, Kind: TLSKind(kind), Symbol: symbol.Name, Addend: addend})
			}
		}
		err = cmp.Or(err, c.Err())
	}
	if err = cmp.Or(err, names.err); err != nil {
		return nil, f.wrap(err)
	}
	slices.SortStableFunc(slots, func(a, b TLSSlot) int { return cmp.Compare(a.Kind, b.Kind) })
	return slots, nil
}
