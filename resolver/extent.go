package resolver

import (
	"cmp"
	"errors"
	"fmt"

	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// Extents is Resolve for sites that make no events. They keep track of whether a thread or a goroutine is in a call of the
// function that q names, as a trace needs for its Filter.Under.
func (r *Resolver) Extents(q Query) (result Result, err error) {
	defer r.lockAndCatchSIGBUS(&err)()
	s, err := spec.Parse(q.Spec)
	switch {
	case err != nil:
		return Result{}, err
	case inKernel(s.Target) || s.Kind == spec.Tracepoint:
		return Result{}, errors.New("it is in the kernel; name a function of a program or a library")
	case s.Kind != spec.Entry:
		return Result{}, errors.New(`it has no calls; name a function, as in "tst:f"`)
	}
	q.Exprs = []string{}
	all, err := r.newCollector(s, q)
	if err != nil {
		return Result{}, err
	}
	targets, err := r.targetsOf(s.Target, q)
	if err != nil {
		return Result{}, err
	}
	var failure error
	for _, t := range targets {
		err := all.addExtents(t, r.imagesLike(t.Image, q.Programs.Executables))
		failure = cmp.Or(failure, t.Image.Err(), err)
	}
	// Of several files of one name, any may lack the function.
	if failure != nil && len(targets) == 1 || len(all.Sites) == 0 {
		return Result{}, cmp.Or(append([]error{failure}, all.refusals...)...)
	}
	return all.finish()
}

// imagesLike opens those of some files that are for the same CPU as one.
func (r *Resolver) imagesLike(one *image.Image, files []File) (all []*image.Image) {
	for _, file := range located(files) {
		if img, err := r.open(file); err == nil && img.CPU == one.CPU {
			all = append(all, img)
		}
	}
	return all
}

func (g *collector) addExtents(t target, programs []*image.Image) error {
	returns := g.spec
	returns.Kind = spec.Return // which tells an async fn from the function that builds its future
	anchors, err := t.Find(returns)
	if err != nil {
		return err
	}
	if len(anchors) > maxSites {
		return tooManySites(len(anchors))
	}
	for _, unseen := range t.Unseen {
		g.miss(t.name, unseen)
	}
	reentered := planner.Reentered(anchors, g.request)
	for _, p := range anchors {
		site, err := planner.BuildExtent(p, g.request, programs, reentered)
		if errors.As(err, new(planner.Refusal)) {
			g.refuse(t.name, p.Func, sites.Line{File: p.File, Number: p.Line}, fmt.Errorf("%s: %w", p.Func, err))
		} else if err != nil {
			return err
		} else {
			g.addSite(t, site)
		}
	}
	return nil
}
