package resolver

import (
	"slices"

	"probescript/resolver/internal/image"
	"probescript/resolver/internal/locate"
	"probescript/resolver/internal/object"
)

// librariesDisturb reports whether a library of the programs, or of a file that is probed, may unwind from a signal's
// handler, as a profiler's does.
func (g *gathering) librariesDisturb(probed *image.Image) bool {
	disturb, known := g.disturbed[probed]
	if !known {
		disturb = slices.ContainsFunc(g.traced.Loaded, func(f File) bool {
			library, err := object.Open(f.Path)
			if err != nil {
				return false // it is mapped as data
			}
			defer library.Close()
			return image.LibraryMayDisturbCalls(library)
		})
		for i, img := range append([]*image.Image{probed}, g.programs...) {
			disturb = disturb || (i == 0 || img != probed) && locate.AnyLibrary(img.File, g.traced.settings(), image.LibraryMayDisturbCalls)
		}
		if g.disturbed == nil {
			g.disturbed = map[*image.Image]bool{}
		}
		g.disturbed[probed] = disturb
	}
	return disturb
}
