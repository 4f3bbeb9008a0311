package resolver

import (
	"slices"

	"probescript/internal/plan"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/target/locate"
)

// safeReturnProbe records in which program the kernel's return probe is safe for a site. It returns nil if the probe is
// neither safe nor sees more returns than the site's own points.
func (g *collector) safeReturnProbe(points *plan.ReturnProbe, site planner.Site) *plan.ReturnProbe {
	if points == nil {
		return nil
	}
	if len(g.traced.Executables) == 1 && len(g.programs) == 1 && !site.MayUnwind {
		if program := g.programs[0]; !program.MayDisturbCalls() && !site.Fn.Image.MayDisturbCalls() && !g.librariesMayUnwind(program) {
			points.SafeIn = program.Path
		}
	}
	if points.SafeIn == "" && !points.Fuller {
		return nil
	}
	return points
}

// librariesMayUnwind reports whether a library of the traced program may unwind the stack from a signal handler, as a
// profiler does, or may load code that does.
func (g *collector) librariesMayUnwind(program *image.Image) bool {
	if g.mayUnwind == nil {
		g.mayUnwind = new(locate.AnyLibrary(program.File, g.traced.settings(), image.LibraryMayDisturbCalls) ||
			slices.ContainsFunc(g.traced.Loaded, func(f File) bool {
				library, err := elffile.Open(f.Path)
				if err != nil {
					return true
				}
				defer library.Close()
				return image.LibraryMayDisturbCalls(library)
			}))
	}
	return *g.mayUnwind
}
