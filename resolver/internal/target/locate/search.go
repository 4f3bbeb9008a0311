package locate

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"probescript/internal/arch"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/target/rooted"
)

// search looks for a file that is not mapped yet, where the executables would find it in one Setting.
type search struct {
	Setting
	root        rooted.Root
	executables []File
}

// find returns the path of a target, or "".
func (v search) find(target string) string {
	if strings.Contains(target, "/") {
		if _, err := rooted.Use(v.root, v.full(target), os.Stat); os.IsNotExist(err) {
			return ""
		}
		return target
	}
	var beside []string
	for _, exe := range v.executables {
		if found := v.needed(target, exe); found != "" {
			return found
		}
		beside = append(beside, filepath.Dir(v.root.Real(exe.Name)))
	}
	if found := v.inFolder(target, "."); found != "" {
		return found
	}
	for _, dir := range v.list("PATH") {
		path := filepath.Join(dir, target)
		if info, err := rooted.Use(v.root, v.full(path), os.Stat); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	if found := v.installed(target); found != "" {
		return found
	}
	for _, dir := range beside { // where programs keep their plug-ins and helpers
		if found := v.inFolder(target, dir); found != "" {
			return found
		}
	}
	return ""
}

func (v search) full(path string) string {
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(v.Dir, path))
	}
	return path
}

func (v search) file(path string) File {
	if path = v.full(path); v.Root == "" {
		return File{Name: path, Path: path}
	}
	return File{Name: path, Root: v.Root}
}

func (v search) getenv(name string) string {
	for _, entry := range v.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (v search) list(name string) []string { return filepath.SplitList(v.getenv(name)) }

func (v search) inFolder(target, dir string) string {
	entries, _ := rooted.Use(v.root, v.full(dir), os.ReadDir)
	for _, entry := range entries {
		if path := v.full(filepath.Join(dir, entry.Name())); means(target, path) {
			if info, err := rooted.Use(v.root, path, os.Stat); err == nil && !info.IsDir() {
				return path
			}
		}
	}
	return ""
}

// needed follows the libraries that a program will load until it meets the target. Then it looks in their own search
// paths, as a dlopen in one of them would.
func (v search) needed(target string, exe File) (found string) {
	program, err := elffile.Open(exe.Path)
	if err != nil {
		return ""
	}
	defer program.Close()
	if program.Path = exe.Name; means(target, program.Interp) {
		return program.Interp
	}
	l := v.loaderOf(program)
	files, done := l.walk(func(name string, library *elffile.File) bool {
		if means(target, name) {
			found = library.Path
		}
		return found != ""
	})
	defer done()
	if found != "" {
		return found
	}
	var paths []string
	for _, from := range files {
		for _, dir := range l.searchPath(from) {
			paths = append(paths, v.inFolder(target, dir))
		}
	}
	return v.pathFor(program.CPU, paths)
}

// firstFor opens the first of the paths that is a library for a CPU. Nil stands for any CPU.
func (v search) firstFor(c *arch.CPU, paths []string) *elffile.File {
	for _, path := range paths {
		if f, err := v.root.Object(v.full(path)); err == nil {
			if f.Type == elf.ET_DYN && (c == nil || f.CPU == c) {
				return f
			}
			f.Close()
		}
	}
	return nil
}

// pathFor returns the path of what firstFor opens, or "".
func (v search) pathFor(c *arch.CPU, paths []string) string {
	library := v.firstFor(c, paths)
	if library == nil {
		return ""
	}
	defer library.Close()
	return library.Path
}

// installed looks in the library path of the traced programs, or else in that of this system's shell.
func (v search) installed(target string) string {
	model := &elffile.File{}
	for _, exe := range append(slices.Clone(v.executables), File{Path: "/bin/sh"}) {
		if f, err := elffile.Open(exe.Path); err == nil {
			defer f.Close()
			model = f
			break
		}
	}
	l := v.loaderOf(model)
	var paths []string
	for _, dir := range l.withLevels(v.list("LD_LIBRARY_PATH")) {
		paths = append(paths, v.inFolder(target, dir))
	}
	paths = append(paths, slices.DeleteFunc(l.cached, func(path string) bool { return !means(target, path) })...)
	for _, dir := range l.systemDirs() {
		paths = append(paths, v.inFolder(target, dir))
	}
	return v.pathFor(model.CPU, paths)
}
