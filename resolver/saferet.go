package resolver

import (
	"slices"

	"probescript/internal/plan"
	"probescript/resolver/internal/assemble"
	"probescript/resolver/internal/image"
	"probescript/resolver/internal/locate"
	"probescript/resolver/internal/object"
)

// proved says in which program some points for a site are safe. It returns nil for those that are then of no use.
func (g *gathering) proved(points *plan.KernelReturn, site assemble.Site) *plan.KernelReturn {
	if points == nil {
		return nil
	}
	if len(g.traced.Executables) == 1 && len(g.programs) == 1 && !site.MayUnwind {
		if program := g.programs[0]; !program.MayDisturbCalls() && !site.Fn.Image.MayDisturbCalls() && !g.librariesDisturb(program) {
			points.SafeIn = program.Path
		}
	}
	if points.SafeIn == "" && !points.Fuller {
		return nil
	}
	return points
}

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
