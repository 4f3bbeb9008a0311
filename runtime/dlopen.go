package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"probescript/resolver"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/process"
)

// lateFiles gives probes the sites of the files that turn up after the probes were made: those that a command will run, those
// that dlopen or exec maps, and those that have been overwritten (overwrite_renew.go).
type lateFiles struct {
	notes      *notes
	table      *table
	scope      *scope
	mappings   *mappings
	backend    *lockedBackend
	placer     *placer
	overwrites *overwrites
	stacks     *stacks
	resolver   *resolver.Resolver
	phase      *phase
}

// revisit gives the probes the sites of the files that have been mapped since it was last called.
func (l *lateFiles) revisit() {
	if !l.backend.isOpen() {
		return
	}
	l.scope.recapture()
	l.renewOverwritten()
	pids, held := l.mappings.takeChanges()
	for _, pid := range slices.Concat(held, slices.Sorted(maps.Keys(pids))) {
		files := l.scope.tracker.EverMapped(pid)
		l.stacks.rememberFiles(files)
		for _, p := range slices.Clone(l.table.probes) {
			if p.kept == nil || !l.scope.limited && !p.kept.pending {
				continue
			}
			for _, f := range files {
				if !p.kept.judged[f] {
					p.kept.judged[f] = true
					l.consider(p, f, pid)
				}
			}
		}
		l.mappings.meet(files)
	}
	if held != nil {
		using(l.backend, func(holder backend.Holder) {
			if err := holder.Release(len(held)); err != nil {
				l.notes.warn(err.Error())
			}
		})
	}
}

// consider gives a probe the sites of a file that a process has mapped, if its TARGET names that.
func (l *lateFiles) consider(p *Probe, f *process.File, pid int) {
	file, q := fileAt(f, f.Path()), p.kept.query
	if !q.Names(file) {
		return
	}
	err := errors.New("it is out of reach, or has gone")
	if file.Path != "" {
		if !p.kept.claim(file.Path) {
			return
		}
		q.Programs.Loaded, q.Programs.Executables = []resolver.File{file}, slices.DeleteFunc(l.scope.programs().Executables, q.Names)
		var result resolver.Result
		if result, err = p.kept.resolve(l.resolver, q); err == nil {
			err = l.extend(p, q, result)
		}
	}
	if errors.Is(err, resolver.ErrNoLanding) {
		return
	}
	if p.kept.extents.areLandings(p.kept) { // the user has not asked for that file, and the figures say enough
		p.mayMiss(fmt.Sprintf("%q may unwind them, and was not probed from the start", file.Name))
		return
	}
	if err != nil {
		p.mayMiss(fmt.Sprintf("%s gives no events from %q, which a traced process has mapped", p.Name, file.Name))
		l.notes.warn(fmt.Sprintf("%s gives no events from %q, which process %d has mapped: %v", p.Name, file.Name, pid, err))
		return
	}
	if p.kept.pending && offers[backend.Holder](l.backend) {
		return
	}
	p.mayMiss(fmt.Sprintf("%s was placed in %q only after a process had mapped it", p.Name, file.Name))
	l.notes.warn(fmt.Sprintf("%s was placed in %q only after a process had mapped it, so its first calls may be missing; "+
		"to miss none, give that path as the TARGET once the file exists", p.Name, file.Name))
}

// lookAhead gives the probes the sites of the files that a command will find under their TARGETs. What cannot be
// resolved yet is reported if it is mapped.
func (l *lateFiles) lookAhead(executable resolver.File) {
	for _, p := range slices.Clone(l.table.probes) {
		if p.kept == nil {
			continue
		}
		q := p.kept.query
		q.Programs = resolver.Programs{Executables: []resolver.File{executable}}
		if !slices.ContainsFunc(q.Files(), func(f resolver.File) bool { return p.kept.unmet(f.Path) != nil }) {
			continue
		}
		result, err := p.kept.resolve(l.resolver, q)
		if err != nil {
			continue
		}
		result.Sites = p.kept.cover(result.Sites)
		if err := l.extend(p, q, result); err != nil {
			p.mayMiss(err.Error())
			l.notes.warn(err.Error())
		}
	}
	l.notes.tell()
}

// extend gives a probe more sites, which a query has found, and places them if the trace is live.
func (l *lateFiles) extend(p *Probe, q resolver.Query, more resolver.Result) error {
	if len(more.Sites) == 0 {
		return nil
	}
	p.Unseen = append(p.Unseen, more.Unseen...)
	part := &Probe{Name: p.Name, Sites: more.Sites, trace: p.trace, owner: p}
	if err := cmp.Or(p.filter.apply(part.Sites), part.check()); err != nil {
		return err
	}
	part.origins = l.overwrites.watch(part.Sites, &q)
	if *l.phase != waiting {
		if err := l.placer.place([]*Probe{part}); err != nil {
			return err
		}
	}
	for _, pt := range part.placed {
		pt.probe = p
	}
	p.Sites, p.placed, p.origins = append(p.Sites, part.Sites...), append(p.placed, part.placed...), append(p.origins, part.origins...)
	for _, site := range part.Sites {
		l.notes.explain(fmt.Sprintf("probe %s: %s:%#x", p.Name, site.Target, uint64(site.Address)))
		l.notes.explain("  " + site.Why)
	}
	for _, warning := range more.Warnings {
		l.notes.warn(warning)
	}
	return nil
}
