package locate

import (
	"os"
	"slices"
	"strings"
	"unicode"

	"probescript/resolver/internal/object"
	"probescript/resolver/internal/rooted"
)

// AnyLibrary reports whether match holds for a library of a program, if it is started in a setting: one that it is
// linked with, at any remove, or that LD_PRELOAD, LD_AUDIT or /etc/ld.so.preload names.
// Each file is closed afterwards.
func AnyLibrary(program *object.File, settings []Setting, match func(*object.File) bool) bool {
	if len(settings) == 0 {
		settings = []Setting{{Dir: ".", Env: os.Environ()}}
	}
	return slices.ContainsFunc(settings, func(s Setting) bool {
		v := view{Setting: s, root: rooted.Root(s.Root)}
		cached, seen := v.cache(), map[string]bool{}
		var search func(from *object.File, names []string) bool
		search = func(from *object.File, names []string) bool {
			return slices.ContainsFunc(names, func(name string) bool {
				if seen[name] {
					return false
				}
				library := v.firstFor(program.CPU, v.candidates(name, from, program, cached))
				if library == nil {
					return false
				}
				defer library.Close()
				seen[name] = true
				return match(library) || search(library, library.Needed)
			})
		}
		const maxPreload = 1 << 16
		listed, _ := v.root.ReadFile("/etc/ld.so.preload", maxPreload)
		preloaded := strings.FieldsFunc(v.getenv("LD_PRELOAD")+":"+v.getenv("LD_AUDIT")+":"+string(listed), func(r rune) bool {
			return r == ':' || unicode.IsSpace(r)
		})
		return search(program, append(preloaded, program.Needed...))
	})
}
