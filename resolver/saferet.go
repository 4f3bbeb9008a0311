package resolver

import (
	"slices"

	"probescript/resolver/internal/image"
	"probescript/resolver/internal/locate"
	"probescript/resolver/internal/object"
)

// librariesDisturb reports whether a library of the traced program may unwind from a signal's handler, as a profiler's
// does, or bring in code that does.
func (g *gathering) librariesDisturb(program *image.Image) bool {
	if g.disturbed == nil {
		g.disturbed = new(locate.AnyLibrary(program.File, g.traced.settings(), image.LibraryMayDisturbCalls) ||
			slices.ContainsFunc(g.traced.Loaded, func(f File) bool {
				library, err := object.Open(f.Path)
				if err != nil {
					return true
				}
				defer library.Close()
				return image.LibraryMayDisturbCalls(library)
			}))
	}
	return *g.disturbed
}
