package resolver

import (
	"os"
	"slices"

	"probescript/resolver/internal/format/elffile"
)

// hugePageCalls are the functions with which a program asks for huge pages, or replaces its code by a copy.
var hugePageCalls = []string{"madvise", "mremap", "memfd_create", "shmat"}

// MayMoveCode reports whether an ELF file could move its code to huge pages. That is so if it imports mprotect and one
// of hugePageCalls, or if it is a static program, whose calls cannot be seen, and is not written in Go.
func (f File) MayMoveCode() bool {
	found := false
	whole := inspectFile(f.Path, func(file *elffile.File) {
		relocations, err := file.Relocations()
		imports := func(name string) bool {
			return slices.ContainsFunc(relocations, func(r elffile.Relocation) bool { return r.Symbol == name })
		}
		isStatic := file.Interp == "" && file.Soname == "" && file.Entry != 0 && len(file.Needed) == 0
		found = err != nil || isStatic && !file.Has(".go.buildinfo") ||
			imports("mprotect") && slices.ContainsFunc(hugePageCalls, imports)
	})
	return found || !whole
}

// Layout is how a loader maps an ELF file.
type Layout struct {
	// Size is that of the pages from its first segment to its last.
	Size uint64
	// RelocatesText says that the loader makes the code writable, to relocate it.
	RelocatesText bool
}

// Layout returns the layout of the file, or the zero Layout if it is not an ELF file.
func (f File) Layout() (l Layout) {
	inspectFile(f.Path, func(file *elffile.File) {
		if len(file.Loads) == 0 {
			return
		}
		inPage, last := uint64(os.Getpagesize()-1), file.Loads[len(file.Loads)-1]
		l.Size = (uint64(last.Addr)+last.MemSize+inPage)&^inPage - uint64(file.Loads[0].Addr)&^inPage
		relocated, _ := file.TextRelocations()
		l.RelocatesText = len(relocated) > 0
	})
	return l
}
