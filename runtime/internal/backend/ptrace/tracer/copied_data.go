package tracer

import (
	"cmp"
	"slices"
	"sync/atomic"
)

// Code that is saved as data. The program may run such a copy after the trace, for example if the trace ends while it
// moves its text. So the tracer searches its data before it detaches. The program runs during that search, and is stopped
// for a second one only if the first has found a copy.

const (
	// maxSearched bounds the bytes of data that are read, so that a large heap does not hold up the end of a trace.
	maxSearched = 1 << 30
	// maxSearchedRegion leaves out vast reservations, such as the shadow memory of a sanitizer.
	maxSearchedRegion = 16 << 30
)

// dataRegion is a region in which a program may have saved code.
type dataRegion struct {
	region
	space  *addressSpace
	search *copySearch
}

// dataRegions lists those of every address space, smallest first.
func (t *tracer) dataRegions() (all []dataRegion) {
	for s := range t.addressSpaces() {
		if len(s.breakpoints) == 0 {
			continue
		}
		search := s.newCopySearch()
		for _, r := range s.readMaps() {
			written := r.mayBeCopy() && (r.Writable || !r.Shared) || r.Writable && !r.Shared
			if written && r.Readable && !r.Executable && r.span().size() <= maxSearchedRegion {
				all = append(all, dataRegion{r, s, search})
			}
		}
	}
	slices.SortFunc(all, func(a, b dataRegion) int { return cmp.Compare(a.span().size(), b.span().size()) })
	return all
}

// searchData calls found for each copy, with the address of its original.
func searchData(all []dataRegion, found func(r dataRegion, at, from uint64)) {
	left := uint64(maxSearched)
	for _, r := range all {
		if left == 0 {
			return
		}
		used, _ := usedPages(r.space.pid, r.region, r.span())
		for _, p := range used {
			p.end = p.start + min(p.size(), left)
			left -= p.size()
			for at, from := range r.search.find(r.search.mem, p, asData) {
				found(r, at, from)
			}
		}
	}
}

// hasSavedCopies reports whether any program has a copied breakpoint in its data. It handles stops meanwhile.
func (t *tracer) hasSavedCopies() bool {
	all := t.dataRegions()
	if len(all) == 0 {
		return false
	}
	var found, done atomic.Bool
	go func() {
		searchData(all, func(dataRegion, uint64, uint64) { found.Store(true) })
		done.Store(true)
		t.wakeUp()
	}()
	for !done.Load() && t.runOnce() {
		continue
	}
	return found.Load()
}

// removeSavedCopies removes those copies. No thread may be running code, since it could reuse the memory.
func (t *tracer) removeSavedCopies() {
	searchData(t.dataRegions(), func(r dataRegion, at, from uint64) {
		o := r.search.originals[from]
		r.space.replace(at, o.Set.Trap(), o.Code)
	})
}
