package locate

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	hostcpu "golang.org/x/sys/cpu"

	"probescript/internal/arch"
	"probescript/resolver/internal/format/elffile"
)

// loader searches for libraries as a program's own dynamic linker does: glibc's (ld.so(8)), or else musl's.
type loader struct {
	search
	program *elffile.File
	musl    bool
	// levels are the subfolders of glibc-hwcaps that it tries, best first.
	levels []string
	// cached are the paths in glibc's cache that it may take, in its order.
	cached []string
}

// linked is a file of a program, and the one that needs it, or nil.
type linked struct {
	*elffile.File
	by *linked
}

// muslLoader matches the name of musl's dynamic linker, which is also its C library, and gives that of its CPU.
var muslLoader = regexp.MustCompile(`^ld-musl-(.+)\.so\.1$`)

// muslBuiltin matches the names of the libraries that musl's dynamic linker stands for.
var muslBuiltin = regexp.MustCompile(`^lib(c|pthread|rt|m|dl|util|xnet)(\.|$)`)

func (v search) loaderOf(program *elffile.File) *loader {
	l := &loader{search: v, program: program, musl: muslLoader.MatchString(filepath.Base(program.Interp))}
	if l.musl {
		return l
	}
	const maxLoader = 4 << 20
	if code, _ := v.root.ReadFile(program.Interp, maxLoader); program.CPU == arch.AMD64 && bytes.Contains(code, []byte(hwcaps)) { // from glibc 2.33
		l.levels = supportedLevels()
	}
	rank := func(path string) int {
		if dir := filepath.Dir(path); filepath.Base(filepath.Dir(dir)) == hwcaps {
			return slices.Index(l.levels, filepath.Base(dir))
		}
		return len(l.levels)
	}
	l.cached = slices.DeleteFunc(v.cache(), func(path string) bool { return rank(path) < 0 })
	slices.SortStableFunc(l.cached, func(a, b string) int { return rank(a) - rank(b) })
	return l
}

const hwcaps = "glibc-hwcaps"

// supportedLevels returns the levels of the x86-64 psABI that this machine has, best first.
func supportedLevels() []string {
	all, x := []string{"x86-64-v4", "x86-64-v3", "x86-64-v2"}, hostcpu.X86
	switch {
	case !x.HasCX16 || !x.HasPOPCNT || !x.HasSSE3 || !x.HasSSSE3 || !x.HasSSE41 || !x.HasSSE42:
		return nil
	case !x.HasAVX2 || !x.HasBMI1 || !x.HasBMI2 || !x.HasFMA:
		return all[2:]
	case !x.HasAVX512F || !x.HasAVX512BW || !x.HasAVX512CD || !x.HasAVX512DQ || !x.HasAVX512VL:
		return all[1:]
	}
	return all
}

// walk visits the libraries that the program loads as it starts, in that order, with the names by which they were asked for,
// until visit returns true. It returns the files so far, the program first, which stay open until done is called.
func (l *loader) walk(visit func(name string, library *elffile.File) bool) (files []*linked, done func()) {
	files, seen := []*linked{{File: l.program}}, map[string]bool{}
	done = func() {
		for _, f := range files[1:] {
			f.Close()
		}
	}
	for next := 0; next < len(files); next++ {
		names := files[next].Needed
		if next == 0 {
			names = append(l.preloaded(), names...)
		}
		for _, name := range names {
			if seen[name] {
				continue
			}
			seen[name] = true
			if library := l.firstFor(l.program.CPU, l.candidates(name, files[next])); library != nil {
				if files = append(files, &linked{library, files[next]}); visit(name, library) {
					return files, done
				}
			}
		}
	}
	return files, done
}

func (l *loader) preloaded() []string {
	list := l.getenv("LD_PRELOAD")
	if !l.musl {
		const maxPreload = 1 << 16
		listed, _ := l.root.ReadFile("/etc/ld.so.preload", maxPreload)
		list += ":" + l.getenv("LD_AUDIT") + ":" + string(listed)
	}
	return strings.FieldsFunc(list, func(r rune) bool { return r == ':' || unicode.IsSpace(r) })
}

// candidates returns the paths at which a library is sought, in order.
func (l *loader) candidates(name string, from *linked) (paths []string) {
	switch {
	case strings.Contains(name, "/"):
		return []string{name}
	case l.musl && muslBuiltin.MatchString(name):
		return []string{l.program.Interp}
	}
	for _, dir := range l.searchPath(from) {
		paths = append(paths, filepath.Join(dir, name))
	}
	for _, path := range l.cached {
		if filepath.Base(path) == name {
			paths = append(paths, path)
		}
	}
	for _, dir := range l.systemDirs() {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// searchPath returns the folders that come before the system's.
func (l *loader) searchPath(from *linked) []string {
	var inherited []string
	for f := from; f != nil; f = f.by {
		if len(f.RunPath) == 0 {
			inherited = append(inherited, l.expand(f.RPath, f.File)...)
		} else if l.musl {
			inherited = append(inherited, l.expand(f.RunPath, f.File)...)
		}
	}
	switch environment := l.expand(l.list("LD_LIBRARY_PATH"), l.program); {
	case l.musl:
		return slices.Concat(l.list("LD_LIBRARY_PATH"), inherited)
	case len(from.RunPath) == 0:
		return l.withLevels(slices.Concat(inherited, environment))
	default:
		return l.withLevels(slices.Concat(environment, l.expand(from.RunPath, from.File)))
	}
}

// defaultDirs are those that glibc searches after its cache. Debian's has a folder for each CPU, and a library for another
// CPU is passed over.
var defaultDirs = func() (dirs []string) {
	for _, lib := range []string{
		"lib/x86_64-linux-gnu", "lib/i386-linux-gnu", "lib/aarch64-linux-gnu", "lib/arm-linux-gnueabihf", "lib/arm-linux-gnueabi",
		"lib64", "lib32", "lib",
	} {
		dirs = append(dirs, "/"+lib, "/usr/"+lib)
	}
	return dirs
}()

// systemDirs returns the folders that are searched last. Those of musl are listed in a file beside its own folder.
func (l *loader) systemDirs() []string {
	if !l.musl {
		return l.withLevels(defaultDirs)
	}
	const maxList = 1 << 16
	arch := muslLoader.FindStringSubmatch(filepath.Base(l.program.Interp))[1]
	listed, err := l.root.ReadFile(filepath.Join(filepath.Dir(l.program.Interp), "../etc/ld-musl-"+arch+".path"), maxList)
	if err != nil {
		return []string{"/lib", "/usr/local/lib", "/usr/lib"}
	}
	return strings.FieldsFunc(string(listed), func(r rune) bool { return r == ':' || r == '\n' })
}

func (l *loader) withLevels(dirs []string) (all []string) {
	for _, dir := range dirs {
		for _, level := range l.levels {
			all = append(all, filepath.Join(dir, hwcaps, level))
		}
		all = append(all, dir)
	}
	return all
}

func (l *loader) expand(dirs []string, of *elffile.File) []string {
	folder := filepath.Dir(l.root.Real(of.Path))
	origin := strings.NewReplacer("$ORIGIN", folder, "${ORIGIN}", folder)
	expanded := make([]string, len(dirs))
	for i, dir := range dirs {
		expanded[i] = origin.Replace(dir)
	}
	return expanded
}

// cache returns the paths in glibc's cache, which holds them as C strings.
func (v search) cache() []string {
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
