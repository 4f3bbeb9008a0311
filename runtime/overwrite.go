package runtime

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"probescript/internal/bound"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/filewatch"
)

// A breakpoint belongs to an inode and an offset. Once the file is overwritten in place it lies in other code, perhaps in
// the middle of an instruction. So the points in a file come out before its writer may go on, and the probes that keep
// their queries are resolved again when it is done.

// origin is what the sites of a probe in one target were made from.
type origin struct {
	// query is nil if the sites are frozen.
	query *resolver.Query
	// path opens the target, and name is its Site.Target.
	path, name string
	// versions are of the files that the sites have points in, or rely on. The first is that of path.
	versions []*filewatch.Version

	// void says that one of those is over, so that the sites are placed no more. Hits from the time unseen on are dropped,
	// unless that is 0.
	void   bool
	unseen uint64
	// renewed says that other sites have taken the place of these, or that none will.
	renewed bool
	// excused says that its probe has no bound for it, since the trace was not live.
	excused bool
}

// overwrites watches the probed files, takes out the points of one that is about to be written, and bounds their probes.
type overwrites struct {
	notes   *notes
	table   *table
	backend *lockedBackend
	phase   *phase

	watcher *filewatch.Watcher // nil until a probe has a site in a file
	// knownUntil is a time before which the origins have heard of every change.
	knownUntil uint64

	// mu guards the rest, which the watcher changes from its own goroutine.
	mu sync.Mutex
	// points are those that have been given to the back end, by the versions of their origins.
	points map[*filewatch.Version][]backend.PointID
	// ended has filewatch.Config.Ending's time for each version that is over, and settled those that have a successor.
	ended   map[*filewatch.Version]uint64
	settled map[*filewatch.Version]bool
	news    bool
}

// watch returns the origin of each site, which is nil unless that is in a file. A file that cannot be read is left to the back end to refuse.
func (w *overwrites) watch(sites []resolver.Site, q *resolver.Query) []*origin {
	origins, byTarget := make([]*origin, len(sites)), map[string]*origin{}
	watched := map[[2]string]bool{}
	for i, site := range sites {
		first := planOf(&site).Points[0].UserCode()
		if first == nil {
			continue
		}
		o := cmp.Or(byTarget[first.File.Path], &origin{query: q, path: first.File.Path, name: site.Target})
		origins[i], byTarget[first.File.Path] = o, o
		add := func(path string) {
			if pair := [2]string{o.path, path}; path != "" && !watched[pair] {
				watched[pair] = true
				if v, err := w.watchFile(path); err == nil {
					o.versions = append(o.versions, v)
				}
			}
		}
		for _, pt := range planOf(&site).Points {
			add(pt.UserCode().File.Path)
		}
		if other := planOf(&site).ReturnProbe; other != nil {
			add(other.SafeIn)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.knownUntil, w.news = 0, len(w.ended) > 0 // a new origin may be void already
	return origins
}

func (w *overwrites) watchFile(path string) (*filewatch.Version, error) {
	if w.watcher == nil {
		w.points, w.ended, w.settled = map[*filewatch.Version][]backend.PointID{}, map[*filewatch.Version]uint64{}, map[*filewatch.Version]bool{}
		w.watcher = filewatch.New(filewatch.Config{Ending: w.noteEnding, Settled: w.noteSettled})
	}
	return w.watcher.Watch(path)
}

func (w *overwrites) close() error {
	if w.watcher == nil {
		return nil
	}
	return w.watcher.Close()
}

// enter notes points that have just been attached, and takes out and returns those whose files have been overwritten meanwhile.
func (w *overwrites) enter(points []*point) (stale []backend.PointID) {
	defer func() { w.takeOut(stale) }()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pt := range points {
		if pt.origin == nil {
			continue
		}
		for _, v := range pt.origin.versions {
			if _, over := w.ended[v]; over {
				stale = append(stale, pt.ID)
				break
			}
			w.points[v] = append(w.points[v], pt.ID)
		}
	}
	return stale
}

// noteEnding takes out the points that depend on a version. It cannot leave that to the goroutine that takes the events,
// which may be waiting for the writer.
func (w *overwrites) noteEnding(v *filewatch.Version, unseen uint64) {
	w.mu.Lock()
	stale := w.points[v]
	delete(w.points, v)
	w.ended[v], w.news = unseen, true
	w.mu.Unlock()
	w.takeOut(stale)
	w.notes.wake()
}

// takeOut detaches those of some points that are placed. Any goroutine may call it.
func (w *overwrites) takeOut(stale []backend.PointID) {
	if err := w.backend.detach(stale); err != nil {
		w.notes.warn("cannot take the probes out of a file that is being overwritten: " + err.Error())
	}
}

func (w *overwrites) noteSettled(v *filewatch.Version) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.settled[v], w.news = true, true
	w.notes.wake()
}

// isStale reports whether a hit may have been made in other code than its point was meant for.
func (w *overwrites) isStale(pt *point, at uint64) bool {
	if pt.origin == nil {
		return false
	}
	if at >= w.knownUntil {
		w.sync()
	}
	return pt.origin.unseen != 0 && at >= pt.origin.unseen
}

// sync voids the origins whose files have been overwritten so far.
func (w *overwrites) sync() {
	if w.watcher != nil && *w.phase < stopped {
		w.knownUntil = w.watcher.Sync()
	}
	w.voidOrigins()
}

// voidOrigins voids the origins of the versions that are known to be over, and bounds their probes.
func (w *overwrites) voidOrigins() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.news {
		return
	}
	for _, p := range w.table.probes {
		for _, o := range p.origins {
			if o == nil || o.void {
				continue
			}
			for _, v := range o.versions {
				if unseen, over := w.ended[v]; over {
					o.void, o.unseen = true, cmp.Or(min(o.unseen, unseen), o.unseen, unseen)
				}
			}
			if o.void {
				w.bound(p, o)
			}
		}
	}
}

func (w *overwrites) bound(p *Probe, o *origin) {
	if o.excused = *w.phase == waiting && o.query != nil; o.excused {
		return
	}
	why := fmt.Sprintf("%s was taken out of %q when a file that it probes was opened for writing", p.Name, o.name)
	if o.unseen != 0 && slices.ContainsFunc(p.placed, func(pt *point) bool { return pt.origin == o && pt.tallies != nil }) {
		p.bound = p.bound.Join(bound.Bound{Kind: bound.About, Why: why + ", and may have counted hits in the new code"})
	}
	p.mayMiss(why)
	if o.query == nil {
		w.notes.warn(why + ", and gives no more events from there, since it keeps no spec to resolve again")
	} else {
		w.notes.warn(why + ", so calls may be missing; it is placed again once the file is written")
	}
}

// boundUnrenewed bounds the probes that have gone live while a file of theirs is still being written.
func (w *overwrites) boundUnrenewed() {
	for _, p := range w.table.probes {
		for _, o := range p.origins {
			if o != nil && o.excused && !o.renewed {
				w.bound(p, o)
			}
		}
	}
}

// haveSettled reports whether some of the versions are over, and all of those have successors.
func (w *overwrites) haveSettled(versions []*filewatch.Version) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	some := false
	for _, v := range versions {
		if _, over := w.ended[v]; over && !w.settled[v] {
			return false
		}
		some = some || w.settled[v]
	}
	return some
}

// whenNews calls renew if a file has been overwritten or has settled since the last time, once its origins are void.
func (w *overwrites) whenNews(renew func()) {
	w.mu.Lock()
	news, heard := w.news, len(w.ended)+len(w.settled)
	w.mu.Unlock()
	if !news || *w.phase >= stopped {
		return
	}
	w.voidOrigins()
	renew()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.news = heard != len(w.ended)+len(w.settled)
}

func (o *origin) isVoid() bool { return o != nil && o.void }
