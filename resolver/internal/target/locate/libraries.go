package locate

import (
	"os"
	"slices"

	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/target/rooted"
)

// AnyLibrary reports whether match holds for a library of a program, if it is started in a setting: one that it is
// linked with, directly or indirectly, or that LD_PRELOAD, LD_AUDIT or /etc/ld.so.preload names.
// Each file is closed afterwards.
func AnyLibrary(program *elffile.File, settings []Setting, match func(*elffile.File) bool) bool {
	if len(settings) == 0 {
		settings = []Setting{{Dir: ".", Env: os.Environ()}}
	}
	return slices.ContainsFunc(settings, func(s Setting) bool {
		matched := false
		_, done := search{Setting: s, root: rooted.Root(s.Root)}.loaderOf(program).walk(func(_ string, library *elffile.File) bool {
			matched = match(library)
			return matched
		})
		done()
		return matched
	})
}
