package kernel

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Search knows where distributions put the files of a kernel.
type Search struct {
	// Release is what uname -r prints.
	Release string
	// Dirs are the user's debug directories. Each may also be an unpacked debug package's usr/lib/debug.
	Dirs []string
}

func (s Search) debugDirs() []string { return append(slices.Clone(s.Dirs), "/usr/lib/debug") }

// Vmlinux returns the paths at which vmlinux may be, whether or not anything is there.
func (s Search) Vmlinux() (paths []string) {
	versioned := "vmlinux-" + s.Release
	for _, dir := range s.Dirs {
		paths = append(paths, filepath.Join(dir, versioned), filepath.Join(dir, "vmlinux"))
	}
	for _, dir := range s.debugDirs() {
		// Debian and Ubuntu use the first, and Fedora the second.
		paths = append(paths, filepath.Join(dir, "boot", versioned), filepath.Join(dir, "lib/modules", s.Release, "vmlinux"))
	}
	return append(paths, "/boot/"+versioned, filepath.Join("/lib/modules", s.Release, "build/vmlinux"))
}

// trees returns the folders under which Module looks.
func (s Search) trees() (trees []string) {
	for _, dir := range append(s.debugDirs(), "/") {
		trees = append(trees, filepath.Join(dir, "lib/modules", s.Release), filepath.Join(dir, "usr/lib/modules", s.Release))
	}
	return trees
}

// Module returns the files that are called as a module is, and its debug files: first those in the working folder
// and the user's directories.
func (s Search) Module(name string) (paths []string) {
	add := func(path string) {
		if other, ok := NameOf(path); ok && other == name {
			paths = append(paths, path)
		}
	}
	for _, dir := range append([]string{"."}, s.Dirs...) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			add(filepath.Join(dir, entry.Name()))
		}
	}
	if s.Release == "" {
		return paths
	}
	for _, tree := range s.trees() {
		before := len(paths)
		// depmod lists the file that modprobe loads. Debug packages come without its list.
		listing, _ := os.ReadFile(filepath.Join(tree, "modules.dep"))
		for line := range strings.Lines(string(listing)) {
			path, _, _ := strings.Cut(line, ":")
			add(filepath.Join(tree, path))
		}
		if len(paths) == before {
			_ = filepath.WalkDir(tree+"/", func(path string, _ fs.DirEntry, _ error) error { add(path); return nil }) // it has no error to give
		}
	}
	return paths
}

// IsBuiltIn reports whether a module was linked into vmlinux.
func (s Search) IsBuiltIn(name string) bool {
	listing, _ := os.ReadFile(filepath.Join("/lib/modules", s.Release, "modules.builtin"))
	return slices.ContainsFunc(strings.Fields(string(listing)), func(path string) bool { other, _ := NameOf(path); return other == name })
}
