package runtime

import (
	"os"
	"slices"

	"probescript/resolver"
	"probescript/runtime/internal/process"
)

// keptQuery is what a probe keeps in order to gain the sites of files that are mapped after it was made.
type keptQuery struct {
	query   resolver.Query
	pending bool
	// covered are the files that have been resolved, with or without success.
	covered []os.FileInfo
	// judged are the mapped files that need no second look.
	judged map[*process.File]bool
	// extents is set for a probe that is one of theirs.
	extents *extents
}

// keeping returns a new probe of all the sites of a query, which it keeps.
func (t *Trace) keeping(q resolver.Query, sites []resolver.Site, pending bool) *Probe {
	kept := &keptQuery{query: q, pending: pending, judged: map[*process.File]bool{}}
	kept.cover(sites)
	t.mappings.expect(q, pending)
	return &Probe{Name: q.Spec, Sites: slices.Clone(sites), trace: t, kept: kept}
}

// resolve resolves the query, or a variant of it, for more sites of the same kind.
func (k *keptQuery) resolve(files *resolver.Resolver, q resolver.Query) (resolver.Result, error) {
	if k.extents == nil {
		return files.Resolve(q)
	}
	if !k.extents.areLandings(k) {
		result, err := files.Extents(q)
		k.extents.adopt(result.Sites)
		return result, err
	}
	result, err := files.Landings(q)
	if result.Sites = k.extents.served(result.Sites); err == nil && len(result.Sites)+len(result.Unseen) == 0 {
		err = resolver.ErrNoLanding
	}
	k.extents.adopt(result.Sites)
	return result, err
}

// unmet describes the file at a path, unless it is covered or there is none.
func (k *keptQuery) unmet(path string) os.FileInfo {
	info, err := os.Stat(path)
	if err != nil || slices.ContainsFunc(k.covered, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil
	}
	return info
}

// claim notes a file as covered, and reports whether it is new.
func (k *keptQuery) claim(path string) bool {
	info := k.unmet(path)
	if info != nil {
		k.covered = append(k.covered, info)
	}
	return info != nil
}

// cover claims the files of some sites, and returns the sites in those that are new.
func (k *keptQuery) cover(sites []resolver.Site) (fresh []resolver.Site) {
	isNew := map[string]bool{}
	for _, site := range sites {
		points := planOf(&site).Points
		if len(points) == 0 || points[0].UserCode() == nil {
			continue
		}
		path := points[0].UserCode().File.Path
		if _, met := isNew[path]; !met {
			isNew[path] = k.claim(path)
		}
		if isNew[path] {
			fresh = append(fresh, site)
		}
	}
	return fresh
}
