package resolver

import (
	"slices"

	"probescript/resolver/internal/object"
)

// hugePageCalls are those by which a program asks for huge pages, or puts a copy in the place of its code.
var hugePageCalls = []string{"madvise", "mremap", "memfd_create", "shmat"}

// MayMoveCode reports whether an ELF file has the means to move code to huge pages: it imports mprotect and one of
// hugePageCalls, or is a static program that is not Go's, whose calls do not show.
func (f File) MayMoveCode() bool {
	found := false
	whole := inspectFile(f.Path, func(file *object.File) {
		relocations, err := file.Relocations()
		imports := func(name string) bool {
			return slices.ContainsFunc(relocations, func(r object.Relocation) bool { return r.Symbol == name })
		}
		isStatic := file.Interp == "" && file.Soname == "" && file.Entry != 0 && len(file.Needed) == 0
		found = err != nil || isStatic && !file.Has(".go.buildinfo") ||
			imports("mprotect") && slices.ContainsFunc(hugePageCalls, imports)
	})
	return found || !whole
}
