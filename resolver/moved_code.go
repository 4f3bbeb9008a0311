package resolver

import (
	"os"
	"slices"

	"probescript/resolver/internal/format/elffile"
)

// hugePageCalls are those by which a program asks for huge pages, or puts a copy in the place of its code.
var hugePageCalls = []string{"madvise", "mremap", "memfd_create", "shmat"}

// MayMoveCode reports whether an ELF file has the means to move code to huge pages: it imports mprotect and one of
// hugePageCalls, or is a static program that is not Go's, whose calls do not show.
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

// Layout returns that of the file, or none if it is no ELF file.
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
