package debugfile

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/target/rooted"
)

// inRoots yields each path with the roots to try it in. A path that comes from a file of another root is tried in our
// own root only if it lies in a debug directory.
func (in *Info) inRoots(paths []string) iter.Seq2[rooted.Root, string] {
	return func(yield func(rooted.Root, string) bool) {
		for _, path := range paths {
			if !yield(in.root, path) || in.root != "" && in.isOurs(path) && !yield("", absolute(path)) {
				return
			}
		}
	}
}

// isOurs reports whether a path lies in a debug directory or in debuginfod's cache.
func (in *Info) isOurs(path string) bool {
	holds := func(dir string) bool {
		return strings.HasPrefix(absolute(path), absolute(dir)+string(filepath.Separator))
	}
	return slices.ContainsFunc(in.dirs, holds) || in.servers != nil && holds(in.servers.cache)
}

// openSplit opens a .dwo or .dwp file in the first root that has it.
func (in *Info) openSplit(path string) (f *elffile.File, err error) {
	for root, path := range in.inRoots([]string{path}) {
		if f, err = root.Object(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return f, err
}

// realPath returns the absolute path of a file with its links followed, as far as that can be done.
func (in *Info) realPath(f *elffile.File) string {
	name := f.Name
	if _, err := rooted.Use(in.root, name, os.Stat); err != nil && f != in.file {
		return rooted.Root("").Real(name)
	}
	return in.root.Real(name)
}

// isFile reports whether a candidate is the file itself.
func (in *Info) isFile(path string) bool {
	candidate, errCandidate := rooted.Use(in.root, path, os.Stat)
	file, err := os.Stat(in.file.Path)
	return errCandidate == nil && err == nil && os.SameFile(candidate, file)
}
