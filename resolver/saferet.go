package resolver

import (
	"slices"

	"probescript/internal/plan"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/target/locate"
)

// proved says in which program some points for a site are safe. It returns nil for those that are then of no use.
func (g *gathering) proved(points *plan.ReturnProbe, site planner.Site) *plan.ReturnProbe {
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
				library, err := elffile.Open(f.Path)
				if err != nil {
					return true
				}
				defer library.Close()
				return image.LibraryMayDisturbCalls(library)
			}))
	}
	return *g.disturbed
}
