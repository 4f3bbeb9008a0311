package tracer

import (
	"slices"
	"sync/atomic"

	"probescript/runtime/internal/codecopy"
)

// Code that is saved as data. The program may run such a copy after the trace, for example if the trace ends while it
// moves its text. So the tracer searches its data before it detaches. The program runs during that search, and is stopped
// for a second one only if the first has found a copy.

// dataSearches returns the address spaces that have breakpoints, and a search of each.
func (t *tracer) dataSearches() (spaces []*addressSpace, searches []codecopy.Process) {
	for s := range t.addressSpaces() {
		if len(s.breakpoints) > 0 {
			spaces, searches = append(spaces, s), append(searches, s.copySearch(s.readMaps()...))
		}
	}
	return spaces, searches
}

// hasSavedCopies reports whether any program has a copied breakpoint in its data. It handles stops meanwhile.
func (t *tracer) hasSavedCopies() bool {
	_, searches := t.dataSearches()
	if len(searches) == 0 {
		return false
	}
	var found, done atomic.Bool
	go func() {
		found.Store(slices.ContainsFunc(codecopy.InAllData(searches), func(f codecopy.Found) bool { return len(f) > 0 }))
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
	spaces, searches := t.dataSearches()
	for i, found := range codecopy.InAllData(searches) {
		for at, from := range found {
			b := spaces[i].breakpoints[from]
			spaces[i].replace(at, b.Set.Trap(), b.Code)
		}
	}
}
