package runtime

import (
	"cmp"

	"probescript/internal/fdpath"
	"probescript/resolver"
)

// fileNames has the name by which the traced processes know a file, for each path that a back end is given.
type fileNames map[string]string

func (n fileNames) add(sites []resolver.Site) {
	for _, site := range sites {
		for _, p := range site.Points {
			n[p.Path] = site.Target
		}
	}
}

// in returns a back end's text with the files called by their names.
func (n fileNames) in(text string) string {
	return fdpath.Rename(text, func(path string) string { return cmp.Or(n[path], path) })
}
