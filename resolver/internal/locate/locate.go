// Package locate finds the file that a TARGET names.
package locate

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"probescript/internal/cpu"
	"probescript/resolver/internal/object"
)

// File is a file of a traced process: the name by which that knows it, and a path that opens it.
type File struct{ Name, Path string }

// Find returns the files that a target means, or none. The executables are those of the traced processes, and loaded
// all that they have mapped. The empty target means the executables.
func Find(target string, executables, loaded []File) []File {
	if target == "" {
		return among(executables, func(string) bool { return true })
	}
	if strings.Contains(target, "/") {
		full, _ := filepath.Abs(target)
		if resolved, err := filepath.EvalSymlinks(full); err == nil {
			full = resolved
		}
		if found := among(loaded, func(name string) bool { return name == full || name == target }); found != nil {
			return found
		}
		return existing(target)
	}
	if found := among(slices.Concat(executables, loaded), func(name string) bool { return means(target, name) }); found != nil {
		return found
	}
	for _, exe := range executables {
		if found := needed(target, exe.Path); found != "" {
			return existing(found)
		}
	}
	if found := inFolder(target, "."); found != "" {
		return existing(found)
	}
	if found, err := exec.LookPath(target); err == nil {
		return existing(found)
	}
	return installed(target, executables)
}

// means reports whether a bare target names the file at path: NAME, NAME.so or NAME.so.*.
func means(target, path string) bool {
	rest, ok := strings.CutPrefix(filepath.Base(path), target)
	if version, dashed := strings.CutPrefix(rest, "-"); dashed { // libc-2.31.so, as older libraries are mapped
		rest = strings.TrimLeft(version, "0123456789.")
		return ok && rest == "so"
	}
	return ok && (rest == "" || rest == ".so" || strings.HasPrefix(rest, ".so.") || strings.Contains(target, ".so") && rest[0] == '.')
}

func among(files []File, match func(name string) bool) []File {
	var found []File
	for _, f := range files {
		if match(f.Name) && !slices.ContainsFunc(found, func(other File) bool { return sameFile(f.Path, other.Path) }) {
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

// existing returns the file at path, under its full name, unless there is none.
func existing(path string) []File {
	full, err := filepath.Abs(path)
	if _, missing := os.Stat(full); err != nil || os.IsNotExist(missing) {
		return nil
	}
	return []File{{full, full}}
}

func inFolder(target, dir string) string {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if means(target, path) {
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				return path
			}
		}
	}
	return ""
}

// needed follows the libraries that a program will load, as ld.so(8) searches for them, until it meets the target.
func needed(target, program string) string {
	root, err := object.Open(program)
	if err != nil {
		return ""
	}
	queue, seen := []*object.File{root}, map[string]bool{}
	defer func() {
		for _, f := range queue {
			f.Close()
		}
	}()
	if means(target, root.Interp) {
		return root.Interp
	}
	cached := cache()
	for next := 0; next < len(queue); next++ {
		from := queue[next]
		names := from.Needed
		if next == 0 {
			names = append(strings.FieldsFunc(os.Getenv("LD_PRELOAD"), func(r rune) bool { return r == ':' || r == ' ' }), names...)
		}
		for _, name := range names {
			if seen[name] {
				continue
			}
			seen[name] = true
			if library := firstFor(root.CPU, candidates(name, from, root, cached)); library != nil {
				if queue = append(queue, library); means(target, name) {
					return library.Path
				}
			}
		}
	}
	return ""
}

var defaultDirs = []string{"/lib64", "/usr/lib64", "/lib", "/usr/lib"}

func candidates(name string, from, root *object.File, cached []string) []string {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	var dirs []string
	if len(from.RunPath) == 0 {
		dirs = slices.Concat(expand(from.RPath, from), expand(root.RPath, root))
	}
	var paths []string
	for _, dir := range slices.Concat(dirs, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), expand(from.RunPath, from)) {
		paths = append(paths, filepath.Join(dir, name))
	}
	for _, path := range cached {
		if filepath.Base(path) == name {
			paths = append(paths, path)
		}
	}
	for _, dir := range defaultDirs {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

func expand(dirs []string, of *object.File) []string {
	path, _ := filepath.EvalSymlinks(of.Path)
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(path), "${ORIGIN}", filepath.Dir(path))
	expanded := make([]string, len(dirs))
	for i, dir := range dirs {
		expanded[i] = origin.Replace(dir)
	}
	return expanded
}

// cache returns the paths in the dynamic linker's cache, which holds them as C strings.
func cache() []string {
	data, _ := os.ReadFile("/etc/ld.so.cache")
	var paths []string
	for text := range bytes.SplitSeq(data, []byte{0}) {
		if len(text) > 1 && text[0] == '/' {
			paths = append(paths, string(text))
		}
	}
	return paths
}

// firstFor opens the first of the paths that is a library for a CPU. Nil stands for any CPU.
func firstFor(c *cpu.CPU, paths []string) *object.File {
	for _, path := range paths {
		if f, err := object.Open(path); err == nil {
			if f.Type == elf.ET_DYN && (c == nil || f.CPU == c) {
				return f
			}
			f.Close()
		}
	}
	return nil
}

// installed looks in the library path, for the CPU of the traced programs or else for that of this system's shell.
func installed(target string, executables []File) []File {
	var paths []string
	for _, dir := range filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")) {
		paths = append(paths, inFolder(target, dir))
	}
	paths = append(paths, slices.DeleteFunc(cache(), func(path string) bool { return !means(target, path) })...)
	for _, dir := range defaultDirs {
		paths = append(paths, inFolder(target, dir))
	}
	model := "/bin/sh"
	if len(executables) > 0 {
		model = executables[0].Path
	}
	var c *cpu.CPU
	if f, err := object.Open(model); err == nil {
		c = f.CPU
		f.Close()
	}
	library := firstFor(c, paths)
	if library == nil {
		return nil
	}
	defer library.Close()
	return existing(library.Path)
}
