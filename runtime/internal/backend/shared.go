package backend

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// installed are the folders of programs that anyone on the machine may be running.
var installed = []string{"/usr/", "/bin/", "/sbin/", "/lib/", "/opt/", "/snap/", "/nix/"}

// Shared reports whether processes outside the trace are likely to use the point's file: it is a library, or an
// installed program. To spare them makes a probe slower to remove, so that is not done for a program of one's own.
func (p Point) Shared() bool {
	if p.Library {
		return true
	}
	name, _ := filepath.EvalSymlinks(p.Path)
	if strings.HasPrefix(p.Path, "/proc/") { // a descriptor of a file that was deleted, or is in a container
		name, _ = os.Readlink(p.Path)
	}
	return slices.ContainsFunc(installed, func(dir string) bool { return strings.HasPrefix(name, dir) })
}
