// Package locate finds the file that a TARGET names, in the root folder of each traced process.
//
// [Find] looks first among the files that the processes have mapped. It then looks where they would find the file:
// search.go tries the working folder and $PATH, and loader.go follows the rules of the dynamic linker. [AnyLibrary]
// visits the libraries that a program will load.
package locate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"probescript/resolver/internal/target/rooted"
)

// File is a file of a traced process. Name is its path as the process knows it, Path opens it from here, and Root opens
// the process's root folder if that is not ours. Without a Path, Name is to be opened in Root.
type File struct{ Name, Path, Root string }

// Setting is the environment in which a running process looks for files.
type Setting struct {
	// Root is as in File. Dir is its working folder, and Env its environment.
	Root, Dir string
	Env       []string
}

// Find returns the files that a target means, or none. The executables are those of the traced processes, and loaded
// all that they have mapped. The empty target means the executables. This process's own setting is tried last.
func Find(target string, executables, loaded []File, settings []Setting) []File {
	if target == "" {
		return among(executables, func(File) bool { return true })
	}
	if found := among(slices.Concat(executables, loaded), func(f File) bool { return Means(target, f, settings) }); found != nil {
		return found
	}
	if len(executables) == 0 || slices.ContainsFunc(executables, func(f File) bool { return f.Root == "" }) {
		own := Setting{Dir: ".", Env: os.Environ()}
		if settings = append(slices.Clip(settings), own); strings.Contains(target, "/") {
			settings = slices.Insert(settings, 0, own)
		}
	}
	var found []File
	for _, s := range settings {
		inRoot := func(f File) bool { return f.Root == s.Root }
		if slices.ContainsFunc(found, inRoot) {
			continue
		}
		v := search{Setting: s, root: rooted.Root(s.Root)}
		v.executables = slices.DeleteFunc(slices.Clone(executables), func(f File) bool { return !inRoot(f) })
		if path := v.find(target); path != "" {
			found = append(found, v.file(path))
		}
	}
	if found == nil && strings.Contains(target, "/") { // a container's file, by a path that leads to it from here
		return among(loaded, func(f File) bool { return sameFile(f.Path, target) })
	}
	return found
}

// Means reports whether a target names a file that a process has mapped.
func Means(target string, f File, settings []Setting) bool {
	if !strings.Contains(target, "/") {
		return means(target, f.Name)
	}
	root := rooted.Root(f.Root)
	if f.Root == "" || filepath.IsAbs(target) {
		return f.Name == target || f.Name == root.Real(target)
	}
	return slices.ContainsFunc(settings, func(s Setting) bool {
		return s.Root == f.Root && f.Name == root.Real(filepath.Join(s.Dir, target))
	})
}

// means reports whether a bare target names the file at path: NAME, NAME.so or NAME.so.*, or a library that musl's dynamic linker
// stands for.
func means(target, path string) bool {
	if muslLoader.MatchString(filepath.Base(path)) && muslBuiltin.MatchString(target) {
		return true
	}
	rest, ok := strings.CutPrefix(filepath.Base(path), target)
	if version, dashed := strings.CutPrefix(rest, "-"); dashed { // libc-2.31.so, as older libraries are mapped
		rest = strings.TrimLeft(version, "0123456789.")
		return ok && rest == "so"
	}
	return ok && (rest == "" || rest == ".so" || strings.HasPrefix(rest, ".so.") || strings.Contains(target, ".so") && rest[0] == '.')
}

func among(files []File, match func(File) bool) []File {
	var found []File
	for _, f := range files {
		if match(f) && !slices.ContainsFunc(found, func(other File) bool { return sameFile(f.Path, other.Path) }) {
			found = append(found, f)
		}
	}
	return found
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}
