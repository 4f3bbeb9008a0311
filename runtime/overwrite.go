package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"os"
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

// overwrites is what the watcher has told, on any goroutine.
type overwrites struct {
	watcher *filewatch.Watcher // nil until a probe has a site in a file
	// knownUntil is a time before which the origins have heard of every change.
	knownUntil uint64

	mu sync.Mutex
	// points are those that have been given to the back end, by the versions of their origins.
	points map[*filewatch.Version][]backend.PointID
	// ended has filewatch.Config.Ending's time for each version that is over, and settled those that have a successor.
	ended   map[*filewatch.Version]uint64
	settled map[*filewatch.Version]bool
	news    bool
}

// watch returns the origin of each site, which is nil in the kernel. A file that cannot be read is left to the back end to refuse.
func (t *Trace) watch(sites []resolver.Site, q *resolver.Query) []*origin {
	origins, byTarget := make([]*origin, len(sites)), map[string]*origin{}
	watched := map[[2]string]bool{}
	for i, site := range sites {
		first := planOf(&site).Points[0]
		if first.Source.InKernel() {
			continue
		}
		o := cmp.Or(byTarget[first.UserCode().File.Path], &origin{query: q, path: first.UserCode().File.Path, name: site.Target})
		origins[i], byTarget[first.UserCode().File.Path] = o, o
		add := func(path string) {
			if pair := [2]string{o.path, path}; path != "" && !watched[pair] {
				watched[pair] = true
				if v, err := t.watcher().Watch(path); err == nil {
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
	t.overwrites.mu.Lock()
	defer t.overwrites.mu.Unlock()
	t.overwrites.knownUntil, t.overwrites.news = 0, len(t.overwrites.ended) > 0 // a new origin may be void already
	return origins
}

func (t *Trace) watcher() *filewatch.Watcher {
	w := &t.overwrites
	if w.watcher == nil {
		w.points, w.ended, w.settled = map[*filewatch.Version][]backend.PointID{}, map[*filewatch.Version]uint64{}, map[*filewatch.Version]bool{}
		w.watcher = filewatch.New(filewatch.Config{Ending: t.noteOverwrite, Settled: t.noteSettled})
	}
	return w.watcher
}

func (w *overwrites) close() error {
	if w.watcher == nil {
		return nil
	}
	return w.watcher.Close()
}

// enter notes points that have just been attached, and returns those whose files have been overwritten meanwhile.
func (w *overwrites) enter(points []*point) (stale []backend.PointID) {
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

// noteOverwrite takes out the points that depend on a version. It cannot leave that to the goroutine that takes the events,
// which may be waiting for the writer.
func (t *Trace) noteOverwrite(v *filewatch.Version, unseen uint64) {
	w := &t.overwrites
	w.mu.Lock()
	stale := w.points[v]
	delete(w.points, v)
	w.ended[v], w.news = unseen, true
	w.mu.Unlock()
	t.takeOut(stale)
	t.wake()
}

// takeOut detaches those of some points that are placed. Any goroutine may call it.
func (t *Trace) takeOut(stale []backend.PointID) {
	t.lock.Lock()
	defer t.lock.Unlock()
	if stale = slices.DeleteFunc(stale, func(id backend.PointID) bool { return !t.lock.placed[id] }); len(stale) == 0 {
		return
	}
	if err := t.lock.detach(stale); err != nil {
		t.warn("cannot take the probes out of a file that is being overwritten: " + err.Error())
	}
}

func (t *Trace) noteSettled(v *filewatch.Version) {
	w := &t.overwrites
	w.mu.Lock()
	defer w.mu.Unlock()
	w.settled[v], w.news = true, true
	t.wake()
}

// isStale reports whether a hit may have been made in other code than its point was meant for.
func (t *Trace) isStale(pt *point, at uint64) bool {
	if pt.origin == nil {
		return false
	}
	if at >= t.overwrites.knownUntil {
		t.syncOverwrites()
	}
	return pt.origin.unseen != 0 && at >= pt.origin.unseen
}

// syncOverwrites voids the origins whose files have been overwritten so far.
func (t *Trace) syncOverwrites() {
	if w := &t.overwrites; w.watcher != nil && !t.stopped {
		w.knownUntil = w.watcher.Sync()
	}
	t.voidOverwritten()
}

// voidOverwritten voids the origins of the versions that are known to be over, and bounds their probes.
func (t *Trace) voidOverwritten() {
	w := &t.overwrites
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.news {
		return
	}
	for _, p := range t.probes {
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
				t.boundOverwritten(p, o)
			}
		}
	}
}

func (t *Trace) boundOverwritten(p *Probe, o *origin) {
	if o.excused = !t.live && o.query != nil; o.excused {
		return
	}
	why := fmt.Sprintf("%s was taken out of %q when a file that it probes was opened for writing", p.Name, o.name)
	if o.unseen != 0 && slices.ContainsFunc(p.placed, func(pt *point) bool { return pt.origin == o && pt.tallies != nil }) {
		p.bound = p.bound.Join(bound.Bound{Kind: bound.About, Why: why + ", and may have counted hits in the new code"})
	}
	p.mayMiss(why)
	if o.query == nil {
		t.warn(why + ", and gives no more events from there, since it keeps no spec to resolve again")
	} else {
		t.warn(why + ", so calls may be missing; it is placed again once the file is written")
	}
}

// boundUnrenewed bounds the probes that have gone live while a file of theirs is still being written.
func (t *Trace) boundUnrenewed() {
	for _, p := range t.probes {
		for _, o := range p.origins {
			if o != nil && o.excused && !o.renewed {
				t.boundOverwritten(p, o)
			}
		}
	}
}

// renewOverwritten drops the points of the void origins, and resolves their queries again where the files have settled.
func (t *Trace) renewOverwritten() {
	w := &t.overwrites
	w.mu.Lock()
	news, heard := w.news, len(w.ended)+len(w.settled)
	w.mu.Unlock()
	if !news || t.stopped {
		return
	}
	t.voidOverwritten()
	for _, p := range slices.Clone(t.probes) {
		t.dropVoid(p)
		for _, o := range slices.Compact(slices.Clone(p.origins)) {
			if o != nil && o.void && !o.renewed && o.query != nil && w.haveSettled(o.versions) {
				t.renew(p, o)
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.news = heard != len(w.ended)+len(w.settled)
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

// dropVoid closes the account of a probe's points whose origins are void.
func (t *Trace) dropVoid(p *Probe) {
	var void, rest []*point
	for _, pt := range p.placed {
		if pt.origin.isVoid() {
			void = append(void, pt)
		} else {
			rest = append(rest, pt)
		}
	}
	if void == nil {
		return
	}
	if err := t.unplace(void); err != nil {
		t.warn(err.Error())
	}
	p.placed = rest
}

func (o *origin) isVoid() bool { return o != nil && o.void }

// renew gives a probe the sites that the query of a void origin has now. If there are none, it waits for the next change.
func (t *Trace) renew(p *Probe, o *origin) {
	result, err := t.resolver().Resolve(*o.query)
	p.later.covered = slices.DeleteFunc(p.later.covered, func(info os.FileInfo) bool { return os.SameFile(info, o.versions[0].Info) })
	if err == nil {
		if result.Sites = p.later.cover(result.Sites); len(result.Sites) == 0 && p.later.unmet(o.path) != nil {
			err = errors.New("it has no site there")
		} else {
			err = t.extend(p, *o.query, result)
		}
	}
	if o.renewed = err == nil; o.renewed {
		return
	}
	p.later.claim(o.path)
	p.mayMiss(fmt.Sprintf("%s gives no events from %q since that was overwritten", p.Name, o.name))
	t.warn(fmt.Sprintf("%s gives no events from %q since that was overwritten: %v", p.Name, o.name, err))
	next, err := t.watcher().Watch(o.path)
	o.versions, o.renewed = []*filewatch.Version{next}, err != nil
}
