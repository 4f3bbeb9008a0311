package image

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/query/names"
)

// IsFunction reports whether a symbol may name a function. Assembly often leaves its labels without a type.
func (img *Image) IsFunction(s elffile.Symbol) bool {
	switch s.Kind {
	case elffile.Func, elffile.IFunc:
		return img.Executable(s.Addr)
	case elffile.Untyped:
		section := img.SectionAt(s.Addr)
		return section != nil && section.Flags&elf.SHF_EXECINSTR != 0 && !strings.HasPrefix(s.Name, ".L")
	}
	return false
}

// after returns the index of the first symbol past an address.
func (img *Image) after(at addr.Link) int {
	i, _ := slices.BinarySearchFunc(img.Symbols(), at+1, func(s elffile.Symbol, at addr.Link) int { return cmp.Compare(s.Addr, at) })
	return i
}

// SymbolAt returns the function symbol that covers an address. Of aliases it takes the one that users know best.
func (img *Image) SymbolAt(at addr.Link) (elffile.Symbol, bool) {
	const maxSearched = 256 // labels inside one function
	all := img.Symbols()
	var best, label elffile.Symbol
	for i, end := img.after(at)-1, max(0, img.after(at)-maxSearched); i >= end && (best.Name == "" || all[i].Addr == best.Addr); i-- {
		s := all[i]
		switch {
		case !img.IsFunction(s):
		case s.Size == 0:
			if label.Name == "" || s.Addr == label.Addr && isBetterName(s, label) {
				label = s
			}
		case at < s.Addr+addr.Link(s.Size):
			if best.Name == "" || isBetterName(s, best) {
				best = s
			}
		default:
			end = i
		}
	}
	if best.Name == "" {
		return label, label.Name != "" && img.extent(label).Contains(at)
	}
	return best, true
}

func isBetterName(a, b elffile.Symbol) bool {
	rank := func(s elffile.Symbol) []int {
		underscores := len(s.Name) - len(strings.TrimLeft(s.Name, "_"))
		local := 0
		if s.Binding == elf.STB_LOCAL || !s.Default {
			local = 1
		}
		return []int{local, min(underscores, 2), len(s.Name)}
	}
	return slices.Compare(rank(a), rank(b)) <= 0
}

// SymbolNamed returns the symbol of this name in a function.
func (img *Image) SymbolNamed(name string, fn *Func) (elffile.Symbol, bool) {
	for _, s := range img.Symbols() {
		if s.Name == name && fn.Contains(s.Addr) {
			return s, true
		}
	}
	return elffile.Symbol{}, false
}

// extent returns the addresses of a symbol. One without a size ends with its unwind table, or else at the next symbol.
func (img *Image) extent(s elffile.Symbol) addr.Range {
	if s.Size > 0 {
		return addr.Range{Low: s.Addr, High: s.Addr + addr.Link(s.Size)}
	}
	if fde, err := img.Debug.Frames().FDEAt(s.Addr); err == nil {
		return addr.Range{Low: s.Addr, High: fde.Range.High}
	}
	r := addr.Range{Low: s.Addr, High: s.Addr + addr.Link(len(img.BytesFrom(s.Addr)))}
	if section := img.SectionAt(s.Addr); section != nil {
		r.High = section.Addr + addr.Link(section.Size)
	}
	for _, next := range img.Symbols()[img.after(s.Addr):] {
		if next.Kind != elffile.TLS && (next.Kind != elffile.Untyped || next.Binding != elf.STB_LOCAL) {
			r.High = min(r.High, next.Addr)
			break
		}
	}
	return r
}

// fragments returns the pieces that the compiler cut out of functions, by the symbol of the function.
func (img *Image) fragments() map[string][]elffile.Symbol {
	pieces := map[string][]elffile.Symbol{}
	for _, s := range img.Symbols() {
		if names.IsFragment(s.Name) {
			whole, _, cold := strings.Cut(s.Name, ".cold")
			if !cold {
				whole, _ = names.SplitClone(s.Name)
			}
			pieces[whole] = append(pieces[whole], s)
		}
	}
	return pieces
}

// HasFragments reports whether the compiler split a function so as to inline its beginning.
func (img *Image) HasFragments(fn *Func) bool {
	return slices.ContainsFunc(img.cold()[fn.Symbol], func(s elffile.Symbol) bool { return !strings.Contains(s.Name, ".cold") })
}

// bounds returns the ranges of the function around an address, by the symbols or else by the unwind tables. The
// first begins at its entry.
func (img *Image) bounds(at addr.Link) []addr.Range {
	if s, ok := img.SymbolAt(at); ok {
		return img.rangesOf(s)
	}
	if fde, err := img.Debug.Frames().FDEAt(at); err == nil {
		return []addr.Range{fde.Range}
	}
	return nil
}

func (img *Image) rangesOf(s elffile.Symbol) []addr.Range {
	ranges := []addr.Range{img.extent(s)}
	for _, piece := range img.cold()[s.Name] {
		if strings.Contains(piece.Name, ".cold") && (s.Binding != elf.STB_LOCAL || piece.File == s.File) {
			ranges = append(ranges, img.extent(piece))
		}
	}
	return ranges
}

// FuncAtSymbol returns the function that is entered at a symbol.
func (img *Image) FuncAtSymbol(s elffile.Symbol) *Func {
	if fn := img.FuncAt(s.Addr); fn != nil && fn.Entry == s.Addr {
		return fn
	}
	fn := img.function(s.Addr, img.rangesOf(s), dwarf.DIE{})
	fn.Symbol = s.Name
	return fn
}

// Unnamed returns a function of which only one instruction is known.
func (img *Image) Unnamed(at addr.Link) *Func {
	return img.function(0, []addr.Range{{Low: at, High: at + 1}}, dwarf.DIE{})
}

// Data returns the symbol that code at an address means by a name: that of its own source file, or the only one.
func (img *Image) Data(name string, from addr.Link) (elffile.Symbol, bool) {
	var found []elffile.Symbol
	for _, s := range img.Symbols() {
		if s.Name == name && s.Kind != elffile.TLS && (len(found) == 0 || s.Addr != found[0].Addr) {
			found = append(found, s)
		}
	}
	if len(found) > 1 {
		user, _ := img.SymbolAt(from)
		if fn := img.FuncAt(from); user.File == "" && fn != nil && fn.Unit() != nil {
			user.File = fn.Unit().Name[strings.LastIndexByte(fn.Unit().Name, '/')+1:]
		}
		own := slices.DeleteFunc(slices.Clone(found), func(s elffile.Symbol) bool { return s.Binding != elf.STB_LOCAL || s.File != user.File })
		if found = slices.DeleteFunc(found, func(s elffile.Symbol) bool { return s.Binding == elf.STB_LOCAL || user.File == "" }); len(own) > 0 {
			found = own
		}
	}
	if len(found) != 1 {
		return elffile.Symbol{}, false
	}
	return found[0], true
}

// DataAt returns the addresses of the data symbol that covers one.
func (img *Image) DataAt(at addr.Link) (addr.Range, bool) {
	if i := img.after(at); i > 0 {
		s := img.Symbols()[i-1]
		return img.extent(s), s.Kind == elffile.Object && at < s.Addr+addr.Link(s.Size)
	}
	return addr.Range{}, false
}

// DataSlot returns the word of the global offset table that holds the address of a variable. That has a name, and
// lies at own unless another file defines it.
func (img *Image) DataSlot(name string, own addr.Link) (addr.Link, bool) {
	aliases := []string{name}
	for i := img.after(own) - 1; i >= 0 && own != 0 && img.Symbols()[i].Addr == own; i-- {
		aliases = append(aliases, img.Symbols()[i].Name)
	}
	for _, r := range img.Relocations() {
		if r.Kind == elffile.GlobDat && slices.Contains(aliases, r.Symbol) {
			return r.Slot, true
		}
	}
	return 0, false
}

// ChoiceSlot returns a word in which the dynamic linker puts what the IFUNC resolver at an address returns, or 0.
func (img *Image) ChoiceSlot(resolver addr.Link) addr.Link {
	for _, r := range img.Relocations() {
		if r.Kind == elffile.IRelative && img.Untagged(addr.Link(r.Addend)) == resolver {
			return r.Slot
		}
	}
	return 0
}

// Imports reports whether the file takes a function of this name from another.
func (img *Image) Imports(name string) bool {
	return slices.ContainsFunc(img.Relocations(), func(r elffile.Relocation) bool { return r.Symbol == name })
}

// IsLocal reports whether only its own file can call a function by name.
func (img *Image) IsLocal(fn *Func) bool {
	s, ok := img.SymbolAt(fn.Entry)
	return ok && s.Binding == elf.STB_LOCAL
}
