package image

import (
	"cmp"
	godwarf "debug/dwarf"
	"maps"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/wire"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/types"
)

// TraitVtables returns the vtables of Rust's trait objects, by address.
func (img *Image) TraitVtables() []types.Vtable { return img.traitVtables() }

// readTraitVtables finds those vtables. rustc describes each as a variable "<T as Trait>::{vtable}",
// whose type has T as its DW_AT_containing_type. Identical tables may be merged, and their variables then share an address.
func (img *Image) readTraitVtables() []types.Vtable {
	const suffix = ">::{vtable}"
	if img.DWARF() == nil {
		return nil
	}
	tables, word := map[addr.Link]types.Vtable{}, img.CPU.WordSize
	for _, d := range img.DWARF().Variables(func(name string) bool { return strings.HasSuffix(name, suffix) }) {
		at, described := staticAddress(d, word), d.Type().Attr(godwarf.AttrContainingType).Ref()
		header := wire.At("", img.BytesFrom(at), uint64(word)) // the destructor, and then the size
		size := int64(header.Uint(word))
		if img.SectionAt(at) == nil || at == 0 || header.Err() != nil || !described.Valid() { // the linker discarded it
			continue
		}
		t := img.Types().Read(described)
		v, seen := tables[at]
		if !seen {
			v = types.Vtable{Pointers: addr.Range{Low: at, High: at + 1}, Size: size, Type: func() *types.Type { return t }}
		}
		if !slices.Contains(v.Names, t.String()) {
			v.Names = append(v.Names, t.String())
		}
		if len(v.Names) > 1 || t.Size != size {
			v.Type = nil
		}
		implementation := strings.TrimSuffix(d.Name(), suffix)
		if _, trait, ok := strings.Cut(names.Plain(implementation[min(1, len(implementation)):]), " as "); ok {
			v.Traits = append(v.Traits, trait)
		}
		tables[at] = v
	}
	return slices.SortedFunc(maps.Values(tables), func(a, b types.Vtable) int { return cmp.Compare(a.Pointers.Low, b.Pointers.Low) })
}

// staticAddress returns the address of a variable whose location is a single DW_OP_addr or DW_OP_addrx, or else 0.
func staticAddress(variable dwarf.DIE, word int) addr.Link {
	const opAddr, opAddrx, opGNUAddrIndex = 0x03, 0xa1, 0xfb
	in := wire.At("", variable.Own(godwarf.AttrLocation).Block(), 0)
	var at addr.Link
	switch in.U8() {
	case opAddr:
		at = addr.Link(in.Uint(word))
	case opAddrx, opGNUAddrIndex:
		at, _ = variable.Unit().Addr(in.ULEB())
	}
	if in.More() || in.Err() != nil {
		return 0
	}
	return at
}
