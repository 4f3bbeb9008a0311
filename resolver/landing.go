package resolver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/locate"
)

// ErrNoLanding is the error for a %unwind spec whose files have no code that unwinds the stack.
var ErrNoLanding = sites.ErrNoLanding

// Landings returns the %unwind query for all the code that may unwind the calls of the function that q names.
func (q Query) Landings() Query {
	programs := q.Programs
	programs.Executables = slices.Concat(programs.Executables, q.Files())
	return Query{Spec: "%unwind", Programs: programs}
}

// Landings is Extents for the query of [Query.Landings]. Its sites end the calls that are unwound.
func (r *Resolver) Landings(q Query) (result Result, err error) {
	defer r.lockAndCatchSIGBUS(&err)()
	q.Exprs = []string{}
	all, err := r.newCollector(spec.Spec{Kind: spec.Unwind}, q)
	if err != nil {
		return Result{}, err
	}
	return r.addAllFiles(all, q, all.addLandings)
}

// addAllFiles passes add each file of a query that names all. One that cannot be read bounds the result.
func (r *Resolver) addAllFiles(g *collector, q Query, add func(target) error) (Result, error) {
	for _, file := range q.Files() {
		img, err := r.open(locate.File(file))
		if err == nil {
			err = add(target{&sites.Finder{Image: img}, file.Name})
		}
		if err != nil {
			g.miss(file.Name, sites.Unseen{Caveat: sites.Caveatf(sites.UnseenLanding, "%v", err)})
		}
	}
	if len(g.Sites)+len(g.missed) == 0 {
		return Result{}, fmt.Errorf("the traced program: %w", ErrNoLanding)
	}
	return g.finish()
}

// addLandings adds the sites that end the extents of the calls which a file's code unwinds.
func (g *collector) addLandings(t target) error {
	built, err := planner.BuildLandings(t.Finder, g.request)
	for _, site := range built {
		g.addSite(t, site)
	}
	for _, unseen := range t.Unseen {
		g.miss(t.name, unseen)
	}
	return cmp.Or(t.Image.Err(), err)
}

// addAnyLandings is addTarget for a file that need have none.
func (g *collector) addAnyLandings(t target) error {
	if err := g.addTarget(t); !errors.Is(err, ErrNoLanding) {
		return err
	}
	return nil
}
