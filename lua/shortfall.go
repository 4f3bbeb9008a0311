package lua

import (
	"cmp"

	"probescript/internal/bound"
	"probescript/resolver"
)

// shortfall is how a probe's events may differ from the passes through its sites, as that was last read.
type shortfall struct {
	// lost counts the hits that no handler got. Of them, settled came before all the events that still wait.
	lost, settled uint64
	// uncounted is for the misses that nothing could count.
	uncounted bound.Bound
	// bounded are the sites that have a bound, among the first examined, and the first unseen of the functions that have no site.
	bounded          []*resolver.Site
	examined, unseen int
}

func (f *shortfall) isExact() bool {
	return f.lost == 0 && f.uncounted.Kind == bound.Exact && len(f.bounded) == 0
}

// poll reads the probe's shortfall anew, and reports whether that has changed.
func (p *probe) poll() bool {
	f, was := &p.short, p.short
	f.lost, f.uncounted = max(f.lost, p.Stats().Lost+p.unhandled), p.Bound()
	for ; f.examined < len(p.Sites); f.examined++ {
		if site := &p.Sites[f.examined]; site.Bound.Kind != bound.Exact {
			f.bounded = append(f.bounded, site)
		}
	}
	for ; f.unseen < len(p.Unseen); f.unseen++ {
		f.bounded = append(f.bounded, &p.Unseen[f.unseen])
	}
	return f.lost != was.lost || f.uncounted != was.uncounted || len(f.bounded) != len(was.bounded) || f.examined != was.examined && !f.isExact()
}

// everywhere returns the bound that holds at all the probe's sites.
func (f *shortfall) everywhere() bound.Bound { return bound.Loss(f.lost).Join(f.uncounted) }

// ofHits returns the bound of the number of the probe's hits, which includes those that were lost.
func (f *shortfall) ofHits() bound.Bound {
	b := f.uncounted
	for _, site := range f.bounded {
		b = b.Join(site.Bound)
	}
	return b
}

// weakest returns the bound of the number of the probe's events.
func (f *shortfall) weakest() bound.Bound { return bound.Loss(f.lost).Join(f.ofHits()) }

// caveat is a bound that is no counted loss, with the function or the spec for which it holds.
type caveat struct {
	subject string
	bound.Bound
}

// ownCaveats returns those that hold for the whole probe.
func (p *probe) ownCaveats() []caveat {
	if p.short.uncounted.Kind == bound.Exact {
		return nil
	}
	return []caveat{{p.Name, p.short.uncounted}}
}

// siteCaveats returns those of the probe's sites. Sites of one function may repeat one.
func (p *probe) siteCaveats() (list []caveat) {
	for _, site := range p.short.bounded {
		list = append(list, caveat{cmp.Or(site.Func, p.Name), site.Bound})
	}
	return list
}
