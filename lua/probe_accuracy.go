package lua

import (
	"cmp"

	"probescript/internal/bound"
	"probescript/resolver"
)

// accuracy says how the number of a probe's events may differ from the number of times that the program reached its
// sites. It is a snapshot, which pollAccuracy renews.
type accuracy struct {
	// lost counts the hits that no handler got. settled counts those of them that came before all the waiting events.
	lost, settled uint64
	// uncounted is the bound for misses that nothing could count.
	uncounted bound.Bound
	// inexactSites are the sites that have a bound of their own, and the functions that have no site.
	inexactSites []*resolver.Site
	// sitesPolled and unseenPolled say how much of the probe's Sites and Unseen, which only grow, has been looked at.
	sitesPolled, unseenPolled int
}

func (a *accuracy) isExact() bool {
	return a.lost == 0 && a.uncounted.Kind == bound.Exact && len(a.inexactSites) == 0
}

// pollAccuracy renews the probe's accuracy, and reports whether that has changed.
func (p *probe) pollAccuracy() bool {
	a, was := &p.accuracy, p.accuracy
	a.lost, a.uncounted = max(a.lost, p.Stats().Lost+p.unhandled), p.Bound()
	for ; a.sitesPolled < len(p.Sites); a.sitesPolled++ {
		if site := &p.Sites[a.sitesPolled]; site.Bound.Kind != bound.Exact {
			a.inexactSites = append(a.inexactSites, site)
		}
	}
	for ; a.unseenPolled < len(p.Unseen); a.unseenPolled++ {
		a.inexactSites = append(a.inexactSites, &p.Unseen[a.unseenPolled])
	}
	return a.lost != was.lost || a.uncounted != was.uncounted || len(a.inexactSites) != len(was.inexactSites) ||
		a.sitesPolled != was.sitesPolled && !a.isExact()
}

// ofAllSites returns the bound that holds at every site of the probe.
func (a *accuracy) ofAllSites() bound.Bound { return bound.Loss(a.lost).Join(a.uncounted) }

// ofHits returns the bound on the number of the probe's hits, which includes those that were lost.
func (a *accuracy) ofHits() bound.Bound {
	b := a.uncounted
	for _, site := range a.inexactSites {
		b = b.Join(site.Bound)
	}
	return b
}

// ofEvents returns the bound on the number of the probe's events.
func (a *accuracy) ofEvents() bound.Bound { return bound.Loss(a.lost).Join(a.ofHits()) }

// caveat is a bound that has another cause than counted losses, with the function or the spec for which it holds.
type caveat struct {
	subject string
	bound.Bound
}

// ownCaveats returns the caveats that hold for the whole probe.
func (p *probe) ownCaveats() []caveat {
	if p.accuracy.uncounted.Kind == bound.Exact {
		return nil
	}
	return []caveat{{p.Name, p.accuracy.uncounted}}
}

// siteCaveats returns the caveats of the probe's sites. Two sites of one function may give the same one.
func (p *probe) siteCaveats() (list []caveat) {
	for _, site := range p.accuracy.inexactSites {
		list = append(list, caveat{cmp.Or(site.Func, p.Name), site.Bound})
	}
	return list
}
