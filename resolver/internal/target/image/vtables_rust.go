package image

import (
	"cmp"
	godwarf "debug/dwarf"
	"fmt"
	"maps"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/format/wire"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/types"
)

// TraitVtables returns the vtables of Rust's trait objects, by address.
func (img *Image) TraitVtables() []types.Vtable { return img.traitVtables() }

// vtableHeader is the number of words before a vtable's methods: the destructor, the size and the alignment.
const vtableHeader = 3

// describedVtable is a variable "<T as Trait>::{vtable}", whose type has T as its DW_AT_containing_type.
type describedVtable struct {
	// at is 0 if the linker has discarded the table, or folded it into another.
	at    addr.Link
	of    *types.Type
	trait string
	words int
	unit  *dwarf.Unit
}

// readTraitVtables finds those vtables. Identical tables may be merged, and their variables then share an address.
//
// Heuristic: a vtable without code. If a table has neither a destructor nor a method, rustc uses it for every type of that size
// and alignment, and describes only one of those. So it says nothing of the type.
func (img *Image) readTraitVtables() []types.Vtable {
	if img.DWARF() == nil {
		return nil
	}
	tables, described := map[addr.Link]types.Vtable{}, img.describedVtables()
	folded, constants := img.foldedVtables(described), img.constantsSharing()
	for _, d := range described {
		words := img.vtableWords(d.at, d.words)
		if d.at == 0 || d.words == vtableHeader && words[0] == 0 {
			continue
		}
		others, untraceable := folded(d)
		t, size := d.of, int64(words[1])
		if size == 0 && t.Kind == types.Pointer { // a function item is described as a pointer to it
			t = types.StructOf(t.String(), 0)
		}
		v, seen := tables[d.at]
		if !seen {
			v = types.Vtable{Pointers: addr.Range{Low: d.at, High: d.at + 1}, Size: size, Type: func() *types.Type { return t }}
		}
		for _, name := range append(others, t.String()) {
			if !slices.Contains(v.Names, name) {
				v.Names = append(v.Names, name)
			}
		}
		if untraceable && len(v.Names) == 1 {
			v.Names = append(v.Names, "a type without debug information")
		}
		v.Constants = cmp.Or(v.Constants, constants(d))
		if len(v.Names) > 1 || t.Size != size {
			v.Type = nil
		}
		v.Traits = append(v.Traits, d.trait)
		tables[d.at] = v
	}
	for _, v := range img.standardVtables() {
		if _, seen := tables[v.Pointers.Low]; !seen {
			tables[v.Pointers.Low] = v
		}
	}
	return slices.SortedFunc(maps.Values(tables), func(a, b types.Vtable) int { return cmp.Compare(a.Pointers.Low, b.Pointers.Low) })
}

func (img *Image) describedVtables() (tables []describedVtable) {
	const suffix, mostWords = ">::{vtable}", 1 << 10
	word := img.CPU.WordSize
	for _, d := range img.DWARF().Variables(func(name string) bool { return strings.HasSuffix(name, suffix) }) {
		at, of := staticAddress(d, word), d.Type().Attr(godwarf.AttrContainingType).Ref()
		size, _ := d.Type().Attr(godwarf.AttrByteSize).Uint()
		words := int(min(size/uint64(word), mostWords))
		if !of.Valid() || words < vtableHeader || !d.Own(godwarf.AttrLocation).Present() {
			continue
		}
		if img.SectionAt(at) == nil || len(img.Bytes(at, words*word)) < words*word {
			at = 0
		}
		implementation := strings.TrimSuffix(d.Name(), suffix)
		_, trait, _ := strings.Cut(names.Plain(implementation[min(1, len(implementation)):]), " as ")
		tables = append(tables, describedVtable{at, img.Types().Read(of), trait, words, d.Unit()})
	}
	return tables
}

func (img *Image) vtableWords(at addr.Link, n int) []addr.Link {
	words := make([]addr.Link, n)
	for i := range words {
		words[i] = img.pointer(at + addr.Link(i*img.CPU.WordSize))
	}
	return words
}

// foldedVtables returns a function that names the types whose tables the linker may have folded into one, and reports whether
// it may also have folded one that is not described.
//
// Heuristic: folded data. A linker that is told to fold identical data leaves no trace of it: the variable of a folded table looks like
// that of one which was not used. It has not done so if two identical tables remain. Otherwise a table may stand for any lost one
// of its trait and size whose methods can have become the same: in one unit by LLVM, or else by the linker, which keeps the symbols.
// So if each of its functions has several symbols, it may also stand for one of a crate without debug information.
func (img *Image) foldedVtables(described []describedVtable) func(describedVtable) ([]string, bool) {
	type kind struct {
		trait string
		size  int64
	}
	lost, contents := map[kind][]describedVtable{}, map[string]addr.Link{}
	for _, d := range described {
		if d.at == 0 {
			lost[kind{d.trait, d.of.Size}] = append(lost[kind{d.trait, d.of.Size}], d)
			continue
		}
		content := fmt.Sprint(img.vtableWords(d.at, d.words))
		if other, seen := contents[content]; seen && other != d.at {
			return func(describedVtable) ([]string, bool) { return nil, false }
		}
		contents[content] = d.at
	}
	symbols := map[addr.Link]int{}
	for _, s := range img.Symbols() {
		symbols[s.Addr]++
	}
	return func(d describedVtable) (names []string, untraceable bool) {
		hasOwnMethod := slices.ContainsFunc(img.vtableFunctions(d), func(method addr.Link) bool { return symbols[method] == 1 })
		for _, other := range lost[kind{d.trait, d.of.Size}] {
			if other.unit == d.unit || !hasOwnMethod {
				names = append(names, other.of.String())
			}
		}
		return names, !hasOwnMethod
	}
}

// vtableFunctions returns the methods of a table, and its destructor if it has one.
func (img *Image) vtableFunctions(d describedVtable) []addr.Link {
	words := img.vtableWords(d.at, d.words)
	return slices.DeleteFunc(slices.Delete(words, 1, vtableHeader), func(at addr.Link) bool { return at == 0 })
}

// constantsSharing returns a function that gives the Constants of a table.
//
// Heuristic: the vtables of constants. rustc does not describe a table that only a constant uses. If LLVM merges identical functions,
// and after that identical data, such a table becomes one with that of another type, and leaves no trace. It does so in
// optimized code of rustc 1.70. In 1.95 and 1.96 it merges data first, so that only a library, which LTO optimizes a second time, is affected.
// The values of constants lie in the file itself.
func (img *Image) constantsSharing() func(describedVtable) addr.Range {
	const mergesDataFirst = 95
	crateOf := func(u *dwarf.Unit) string {
		root, _, _ := strings.Cut(u.Name, "/@/")
		return u.CompDir + "/" + root
	}
	var program string
	for _, d := range img.DWARF().Functions(func(name string) bool { return name == "main" }) {
		if d.Attr(godwarf.AttrMainSubprogram).Present() {
			program = crateOf(d.Unit())
		}
	}
	var loaded addr.Range
	if n := len(img.Loads); n > 0 {
		loaded = addr.Range{Low: img.Loads[0].Addr, High: img.Loads[n-1].Addr + addr.Link(img.Loads[n-1].MemSize)}
	}
	isUnoptimized := func(at addr.Link) bool {
		fn := img.FuncAt(at)
		return fn != nil && fn.DIE.Valid() && !fn.IsOptimized()
	}
	return func(d describedVtable) addr.Range {
		by := producer.Of(d.unit.Producer)
		if by.Is(producer.Rust) && by.Release >= mergesDataFirst && crateOf(d.unit) == program || slices.ContainsFunc(img.vtableFunctions(d), isUnoptimized) {
			return addr.Range{}
		}
		return loaded
	}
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
