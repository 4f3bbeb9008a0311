package runtime

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"probescript/resolver"
	"probescript/runtime/internal/process"
)

// later is what a probe keeps in order to gain the sites of files that are mapped after it was made.
type later struct {
	query   resolver.Query
	pending bool
	// covered are the files that have been resolved, with or without success.
	covered []os.FileInfo
	// judged are the mapped files that need no second look.
	judged map[*process.File]bool
}

// changes are the processes that have mapped a file since they were last looked at.
type changes struct {
	mu   sync.Mutex
	pids map[int]bool
	// wanted says that some probe has kept its query.
	wanted bool
	// awaited are the queries of the pending probes, and met the mapped files that revisit has dealt with.
	awaited []resolver.Query
	met     map[*process.File]bool
	// held are the processes in which a thread waits for its probes, once for each hold.
	held []int
}

func (c *changes) meet(files []*process.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.met == nil {
		c.met = map[*process.File]bool{}
	}
	for _, f := range files {
		c.met[f] = true
	}
}

func (c *changes) take() (pids map[int]bool, held []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pids, held, c.pids, c.held = c.pids, c.held, nil, nil
	return pids, held
}

// AttachQuery is Attach for all the sites of a query, which the probe keeps. It gains the sites of each further file
// that the query's TARGET names: those that a command would find, before it starts, and those that a traced process
// maps, when the events are next taken. The latter come too late for the first calls, and Config.Warn is told so;
// but under ptrace, a thread that maps the file of a pending probe waits until then.
// A pending probe may begin with no sites. Without a scope, only a pending probe gains any.
func (t *Trace) AttachQuery(q resolver.Query, sites []resolver.Site, pending bool) (*Probe, error) {
	l := &later{query: q, pending: pending, judged: map[*process.File]bool{}}
	l.cover(sites)
	t.changes.mu.Lock()
	t.changes.wanted = true
	if pending {
		t.changes.awaited, t.changes.met = append(t.changes.awaited, q), nil
	}
	t.changes.mu.Unlock()
	return t.add(&Probe{Name: q.Spec, Sites: slices.Clone(sites), trace: t, later: l})
}

// unmet describes the file at a path, unless it is covered or there is none.
func (l *later) unmet(path string) os.FileInfo {
	info, err := os.Stat(path)
	if err != nil || slices.ContainsFunc(l.covered, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil
	}
	return info
}

// claim notes a file as covered, and reports whether it is new.
func (l *later) claim(path string) bool {
	info := l.unmet(path)
	if info != nil {
		l.covered = append(l.covered, info)
	}
	return info != nil
}

// cover claims the files of some sites, and returns the sites in those that are new.
func (l *later) cover(sites []resolver.Site) (fresh []resolver.Site) {
	isNew := map[string]bool{}
	for _, site := range sites {
		if len(planOf(&site).Points) == 0 || planOf(&site).Points[0].UserCode() == nil {
			continue
		}
		path := planOf(&site).Points[0].UserCode().File.Path
		if _, met := isNew[path]; !met {
			isNew[path] = l.claim(path)
		}
		if isNew[path] {
			fresh = append(fresh, site)
		}
	}
	return fresh
}

// awaitFiles makes sure that the mappings which pending probes wait for, and stacks lead through, are heard of.
func (t *Trace) awaitFiles(probes []*Probe) error {
	if t.scoped || !slices.ContainsFunc(probes, func(p *Probe) bool { return p.later != nil && p.later.pending || p.copiesStacks() }) {
		return nil
	}
	if err := t.track(); err != nil {
		return err
	}
	t.tracker.FollowEveryone()
	return nil
}

// noteChange is told of a process that is new, or has mapped a file. Any goroutine may call it.
func (t *Trace) noteChange(pid int) {
	c := &t.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pids == nil {
		c.pids = map[int]bool{}
	}
	if c.pids[pid] = true; c.wanted {
		t.wake()
	}
}

// hold reports whether a stopped process has mapped a file that a pending probe names, and so is to wait for revisit.
// Any goroutine may call it.
func (t *Trace) hold(pid int) bool {
	c := &t.changes
	c.mu.Lock()
	awaited := c.awaited
	c.mu.Unlock()
	if awaited == nil {
		return false
	}
	t.tracker.CatchUpNoticed()
	named := slices.DeleteFunc(t.tracker.EverMapped(pid), func(f *process.File) bool {
		return !slices.ContainsFunc(awaited, func(q resolver.Query) bool { return q.Names(fileAt(f, f.Path())) })
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.ContainsFunc(named, func(f *process.File) bool { return !c.met[f] }) {
		return false
	}
	c.held = append(c.held, pid)
	t.wake()
	return true
}

// revisit gives the probes the sites of the files that have been mapped since it was last called.
func (t *Trace) revisit() {
	if t.backend == nil {
		return
	}
	t.recoverScope()
	t.renewOverwritten()
	pids, held := t.changes.take()
	for _, pid := range slices.Concat(held, slices.Sorted(maps.Keys(pids))) {
		files := t.tracker.EverMapped(pid)
		t.rememberFiles(files)
		for _, p := range slices.Clone(t.probes) {
			if p.later == nil || !t.scoped && !p.later.pending {
				continue
			}
			for _, f := range files {
				if !p.later.judged[f] {
					p.later.judged[f] = true
					t.consider(p, f, pid)
				}
			}
		}
		t.changes.meet(files)
	}
	if holder, ok := t.backend.(releaser); ok && held != nil {
		if err := holder.Release(len(held)); err != nil {
			t.warn(err.Error())
		}
	}
}

// consider gives a probe the sites of a file that a process has mapped, if its TARGET names that.
func (t *Trace) consider(p *Probe, f *process.File, pid int) {
	file, q := fileAt(f, f.Path()), p.later.query
	if !q.Names(file) {
		return
	}
	err := errors.New("it is out of reach, or has gone")
	if file.Path != "" {
		if !p.later.claim(file.Path) {
			return
		}
		q.Programs.Loaded, q.Programs.Executables = []resolver.File{file}, slices.DeleteFunc(t.Programs().Executables, q.Names)
		var result resolver.Result
		if result, err = t.resolver().Resolve(q); err == nil {
			err = t.extend(p, q, result)
		}
	}
	if err != nil {
		p.mayMiss(fmt.Sprintf("%s gives no events from %q, which a traced process has mapped", p.Name, file.Name))
		t.warn(fmt.Sprintf("%s gives no events from %q, which process %d has mapped: %v", p.Name, file.Name, pid, err))
		return
	}
	if p.later.pending && t.backendName == byPtrace {
		return
	}
	p.mayMiss(fmt.Sprintf("%s was placed in %q only after a process had mapped it", p.Name, file.Name))
	t.warn(fmt.Sprintf("%s was placed in %q only after a process had mapped it, so its first calls may be missing; "+
		"to miss none, give that path as the TARGET once the file exists", p.Name, file.Name))
}

// lookAhead gives the probes the sites of the files that a command will find under their TARGETs. What cannot be
// resolved yet is reported if it is mapped.
func (t *Trace) lookAhead(executable resolver.File) {
	for _, p := range slices.Clone(t.probes) {
		if p.later == nil {
			continue
		}
		q := p.later.query
		q.Programs = resolver.Programs{Executables: []resolver.File{executable}}
		if !slices.ContainsFunc(q.Files(), func(f resolver.File) bool { return p.later.unmet(f.Path) != nil }) {
			continue
		}
		result, err := t.resolver().Resolve(q)
		if err != nil {
			continue
		}
		result.Sites = p.later.cover(result.Sites)
		if err := t.extend(p, q, result); err != nil {
			p.mayMiss(err.Error())
			t.warn(err.Error())
		}
	}
	t.tell()
}

// extend gives a probe more sites, which a query has found, and places them if the trace is live.
func (t *Trace) extend(p *Probe, q resolver.Query, more resolver.Result) error {
	if len(more.Sites) == 0 {
		return nil
	}
	p.Unseen = append(p.Unseen, more.Unseen...)
	part := &Probe{Name: p.Name, Sites: more.Sites, trace: t, owner: p}
	if err := part.check(); err != nil {
		return err
	}
	part.origins = t.watch(part.Sites, &q)
	if t.live {
		if err := t.place([]*Probe{part}); err != nil {
			return err
		}
	}
	for _, pt := range part.placed {
		pt.probe = p
	}
	p.Sites, p.placed, p.origins = append(p.Sites, part.Sites...), append(p.placed, part.placed...), append(p.origins, part.origins...)
	for _, site := range part.Sites {
		t.explain(fmt.Sprintf("probe %s: %s:%#x", p.Name, site.Target, uint64(site.Address)))
		t.explain("  " + site.Why)
	}
	for _, warning := range more.Warnings {
		t.warn(warning)
	}
	return nil
}

func (t *Trace) resolver() *resolver.Resolver { return t.config.Resolver }
