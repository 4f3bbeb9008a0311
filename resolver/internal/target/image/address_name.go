package image

import (
	"debug/elf"
	"fmt"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/query/names"
)

// AddressName names the function or the global that covers an address, as in "table" or "table+0x10". In a program that
// is not position-independent, the address of a library's function is that of its entry in the PLT.
func (img *Image) AddressName(at addr.Link) (string, bool) {
	if r, ok := img.Import(disasm.Inst{Target: at}); at != 0 && ok && r.Kind == elffile.JumpSlot && img.CPU.WordSize == 8 && at%16 == 0 {
		return names.Source(r.Symbol), true
	}
	s, ok := img.objectAt(at)
	if code := img.Untagged(at); !ok && img.Executable(code) {
		s, ok = img.SymbolAt(code)
		at = code
	}
	switch {
	case !ok:
		return "", false
	case at == s.Addr:
		return names.Source(s.Name), true
	}
	return fmt.Sprintf("%s+%#x", names.Source(s.Name), uint64(at-s.Addr)), true
}

// objectAt returns the data symbol that covers an address. Of aliases it takes the one that users know best.
func (img *Image) objectAt(at addr.Link) (best elffile.Symbol, found bool) {
	const maxSearched = 256 // labels and thread-locals whose values lie inside one object
	all, end := img.Symbols(), img.after(at)
	for i := end - 1; i >= max(0, end-maxSearched) && (!found || all[i].Addr == best.Addr); i-- {
		if s := all[i]; s.Kind == elffile.Object && uint64(at-s.Addr) < s.Size && (!found || isBetterName(s, best)) {
			best, found = s, true
		}
	}
	return best, found
}

// CodeAddress returns the link address at which an executable mapping has a position of the file. Unlike LinkAddress, it
// takes the start of a mapping, which is rounded down to a page and may so lie in the segment before.
func (img *Image) CodeAddress(offset addr.Offset) (addr.Link, bool) {
	for _, s := range img.Loads {
		if s.Flags&elf.PF_X != 0 && offset < s.Offset+addr.Offset(s.FileSize) {
			return s.Addr + addr.Link(offset) - addr.Link(s.Offset), true
		}
	}
	return 0, false
}
