package runtime

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"probescript/runtime/internal/filewatch"
)

// renewOverwritten drops the points of the void origins, and resolves their queries again where the files have settled.
func (l *lateFiles) renewOverwritten() {
	l.overwrites.whenNews(func() {
		for _, p := range slices.Clone(l.table.probes) {
			l.dropVoid(p)
			for _, o := range slices.Compact(slices.Clone(p.origins)) {
				if o.isVoid() && !o.renewed && o.query != nil && l.overwrites.haveSettled(o.versions) {
					l.renew(p, o)
				}
			}
		}
	})
}

// dropVoid closes the account of a probe's points whose origins are void.
func (l *lateFiles) dropVoid(p *Probe) {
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
	if err := l.placer.unplace(void); err != nil {
		l.notes.warn(err.Error())
	}
	p.placed = rest
}

// renew gives a probe the sites that the query of a void origin has now. If there are none, it waits for the next change.
func (l *lateFiles) renew(p *Probe, o *origin) {
	result, err := p.kept.resolve(l.resolver, *o.query)
	p.kept.covered = slices.DeleteFunc(p.kept.covered, func(info os.FileInfo) bool { return os.SameFile(info, o.versions[0].Info) })
	if err == nil {
		if result.Sites = p.kept.cover(result.Sites); len(result.Sites) == 0 && p.kept.unmet(o.path) != nil {
			err = errors.New("it has no site there")
		} else {
			err = l.extend(p, *o.query, result)
		}
	}
	if o.renewed = err == nil; o.renewed {
		return
	}
	p.kept.claim(o.path)
	p.mayMiss(fmt.Sprintf("%s gives no events from %q since that was overwritten", p.Name, o.name))
	l.notes.warn(fmt.Sprintf("%s gives no events from %q since that was overwritten: %v", p.Name, o.name, err))
	next, err := l.overwrites.watchFile(o.path)
	o.versions, o.renewed = []*filewatch.Version{next}, err != nil
}
