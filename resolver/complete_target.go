package resolver

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"probescript/resolver/internal/query/spec"
)

// libraryDirs match the usual folders of libraries, Debian's for each CPU among them.
var libraryDirs = []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/lib/*-linux-*"}

// addTargets adds the traced programs, their libraries, and the programs and libraries in the folder that the word
// names. The system's own are so many that they are added only if nothing else matches.
func (c *Completer) addTargets(found *Completion, programs Programs) {
	for _, file := range slices.Concat(programs.Executables, programs.Loaded) {
		found.add(shortName(file.Name))
	}
	c.each("", programs, func(t target, _ bool) {
		for _, library := range t.Image.Needed {
			found.add(shortName(library))
		}
	})
	if found.Word != "" {
		found.add("kernel:", "tracepoint:")
	}
	dir, start := filepath.Split(spec.Name(found.Word).Text())
	for name, info := range entries(dir+".", start) {
		switch {
		case info.IsDir() && dir != "":
			found.add(escape(dir+name) + "/")
		case isLoadable(name, info):
			found.add(escape(dir+name) + ":")
		}
	}
	if len(found.Names) > 0 || dir != "" || start == "" {
		return
	}
	dirs := slices.Concat(filepath.SplitList(os.Getenv("PATH")), filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")))
	for _, pattern := range libraryDirs {
		matches, _ := filepath.Glob(pattern) // the patterns are sound
		dirs = append(dirs, matches...)
	}
	for _, dir := range dirs {
		for name, info := range entries(dir, start) {
			if isLoadable(name, info) {
				found.add(shortName(name))
			}
		}
	}
}

// entries returns the files of a folder whose names have a prefix. Hidden ones need one.
func entries(dir, prefix string) map[string]os.FileInfo {
	files := map[string]os.FileInfo{}
	list, _ := os.ReadDir(dir)
	for _, entry := range list {
		if name := entry.Name(); strings.HasPrefix(name, prefix) && (prefix != "" || name[0] != '.') {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
				files[name] = info
			}
		}
	}
	return files
}

func isLoadable(name string, info os.FileInfo) bool {
	return info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || strings.Contains(name+".", ".so."))
}

// shortName returns the TARGET that means a file, with its colon: "libc:" for /lib/libc.so.6.
func shortName(path string) string {
	name, _, isLibrary := strings.Cut(filepath.Base(path)+".", ".so.")
	if !isLibrary {
		name = filepath.Base(path)
	}
	return escape(name) + ":"
}
