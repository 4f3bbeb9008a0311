package locate

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"probescript/internal/cpu"
	"probescript/resolver/internal/object"
	"probescript/resolver/internal/rooted"
)

// view looks for files that are not mapped yet, as some executables would in one setting.
type view struct {
	Setting
	root        rooted.Root
	executables []File
}

// find returns the path of a target, or "".
func (v view) find(target string) string {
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

func (v view) full(path string) string {
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(v.Dir, path))
	}
	return path
}

func (v view) file(path string) File {
	if path = v.full(path); v.Root == "" {
		return File{Name: path, Path: path}
	}
	return File{Name: path, Root: v.Root}
}

func (v view) getenv(name string) string {
	for _, entry := range v.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (v view) list(name string) []string { return filepath.SplitList(v.getenv(name)) }

func (v view) inFolder(target, dir string) string {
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

// needed follows the libraries that a program will load, as ld.so(8) searches for them, until it meets the target.
// Then it looks in their own search paths, as a dlopen in one of them would.
func (v view) needed(target string, exe File) string {
	program, err := object.Open(exe.Path)
	if err != nil {
		return ""
	}
	program.Path = exe.Name
	queue, seen := []*object.File{program}, map[string]bool{}
	defer func() {
		for _, f := range queue {
			f.Close()
		}
	}()
	if means(target, program.Interp) {
		return program.Interp
	}
	cached := v.cache()
	for next := 0; next < len(queue); next++ {
		from := queue[next]
		names := from.Needed
		if next == 0 {
			names = append(strings.FieldsFunc(v.getenv("LD_PRELOAD"), func(r rune) bool { return r == ':' || r == ' ' }), names...)
		}
		for _, name := range names {
			if seen[name] {
				continue
			}
			seen[name] = true
			if library := v.firstFor(program.CPU, v.candidates(name, from, program, cached)); library != nil {
				if queue = append(queue, library); means(target, name) {
					return library.Path
				}
			}
		}
	}
	var paths []string
	for _, from := range queue {
		for _, dir := range v.searchPath(from, program) {
			paths = append(paths, v.inFolder(target, dir))
		}
	}
	return v.pathFor(program.CPU, paths)
}

// defaultDirs are those that a dynamic linker searches with no cache. Debian's has a folder for each CPU, and a library
// for another CPU is passed over.
var defaultDirs = func() (dirs []string) {
	for _, lib := range []string{
		"lib/x86_64-linux-gnu", "lib/i386-linux-gnu", "lib/aarch64-linux-gnu", "lib/arm-linux-gnueabihf", "lib/arm-linux-gnueabi",
		"lib64", "lib32", "lib",
	} {
		dirs = append(dirs, "/"+lib, "/usr/"+lib)
	}
	return dirs
}()

// searchPath returns the folders that come before the loader's cache.
func (v view) searchPath(from, program *object.File) []string {
	var dirs []string
	if len(from.RunPath) == 0 {
		dirs = slices.Concat(v.expand(from.RPath, from), v.expand(program.RPath, program))
	}
	return slices.Concat(dirs, v.list("LD_LIBRARY_PATH"), v.expand(from.RunPath, from))
}

func (v view) candidates(name string, from, program *object.File, cached []string) []string {
	if strings.Contains(name, "/") {
		return []string{name}
	}
	var paths []string
	for _, dir := range v.searchPath(from, program) {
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

func (v view) expand(dirs []string, of *object.File) []string {
	folder := filepath.Dir(v.root.Real(of.Path))
	origin := strings.NewReplacer("$ORIGIN", folder, "${ORIGIN}", folder)
	expanded := make([]string, len(dirs))
	for i, dir := range dirs {
		expanded[i] = origin.Replace(dir)
	}
	return expanded
}

// cache returns the paths in the dynamic linker's cache, which holds them as C strings.
func (v view) cache() []string {
	const maxCache = 16 << 20
	data, _ := v.root.ReadFile("/etc/ld.so.cache", maxCache)
	var paths []string
	for text := range bytes.SplitSeq(data, []byte{0}) {
		if len(text) > 1 && text[0] == '/' {
			paths = append(paths, string(text))
		}
	}
	return paths
}

// firstFor opens the first of the paths that is a library for a CPU. Nil stands for any CPU.
func (v view) firstFor(c *cpu.CPU, paths []string) *object.File {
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
func (v view) pathFor(c *cpu.CPU, paths []string) string {
	library := v.firstFor(c, paths)
	if library == nil {
		return ""
	}
	defer library.Close()
	return library.Path
}

// installed looks in the library path, for the CPU of the traced programs or else for that of this system's shell.
func (v view) installed(target string) string {
	var paths []string
	for _, dir := range v.list("LD_LIBRARY_PATH") {
		paths = append(paths, v.inFolder(target, dir))
	}
	paths = append(paths, slices.DeleteFunc(v.cache(), func(path string) bool { return !means(target, path) })...)
	for _, dir := range defaultDirs {
		paths = append(paths, v.inFolder(target, dir))
	}
	model := "/bin/sh"
	if len(v.executables) > 0 {
		model = v.executables[0].Path
	}
	var c *cpu.CPU
	if f, err := object.Open(model); err == nil {
		c = f.CPU
		f.Close()
	}
	return v.pathFor(c, paths)
}
