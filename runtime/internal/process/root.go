package process

import (
	"os"
	"runtime"
	"strings"
	"sync"
	"weak"

	"golang.org/x/sys/unix"

	"probescript/internal/fdpath"
	"probescript/runtime/internal/procfs"
)

// Root is the root folder of processes that see other files than this one does. It is open until it is collected.
// Nil stands for this process's own.
type Root struct {
	held *os.File
	// top is its path from the top of its mount namespace. /proc spells the names of its files from there too.
	top string
}

// rootID tells roots apart: one folder may have different mounts below it in two namespaces.
type rootID struct {
	namespace     string
	device, inode uint64
}

// roots has a weak.Pointer[Root] for each rootID, so that the processes of one root have one Root.
var roots sync.Map

func identify(dir string) (rootID, error) {
	var stat unix.Stat_t
	namespace, err := os.Readlink(dir + "/ns/mnt")
	if err == nil {
		err = unix.Stat(dir+"/root", &stat)
	}
	return rootID{namespace, stat.Dev, stat.Ino}, err
}

var ownRoot = sync.OnceValues(func() (rootID, error) { return identify("/proc/self") })

// RootOf returns the root of a process. That is nil too if it is out of reach.
func RootOf(pid int) *Root {
	dir := procfs.Dir(pid)
	id, err := identify(dir)
	if own, _ := ownRoot(); err != nil || id == own {
		return nil
	}
	if known, ok := roots.Load(id); ok {
		if r := known.(weak.Pointer[Root]).Value(); r != nil {
			return r
		}
	}
	held, err := os.OpenFile(dir+"/root", unix.O_PATH, 0)
	if err != nil {
		return nil
	}
	r := &Root{held: held}
	r.top, _ = os.Readlink(r.Path())
	pointer := weak.Make(r)
	roots.Store(id, pointer)
	runtime.AddCleanup(r, func(id rootID) { roots.CompareAndDelete(id, pointer) }, id)
	return r
}

// Path opens the root. It is "" for nil.
func (r *Root) Path() string {
	if r == nil {
		return ""
	}
	return fdpath.Of(r.held)
}

// Inside returns a name that /proc gave as the processes in the root spell it.
func (r *Root) Inside(name string) string {
	if r != nil {
		if rest, ok := strings.CutPrefix(name+"/", r.top+"/"); ok {
			return "/" + strings.TrimSuffix(rest, "/")
		}
	}
	return name
}

// Root returns the root of a process that has mapped the file: another than ours, if any has one.
func (f *File) Root() *Root {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.root
}

// EverMapped returns the files whose code a process is known to have mapped, before an exec too, with repeats. It may
// have exited.
func (t *Tracker) EverMapped(pid int) (files []*File) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, im := range t.history.images[pid] {
		for _, m := range im.mappings {
			if m.file != nil {
				files = append(files, m.file)
			}
		}
	}
	return files
}

// TimesMapped returns when a process, or one that it was forked from, is known to have mapped the code of a file.
func (t *Tracker) TimesMapped(pid int, inode uint64) (times []uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, im := range t.history.images[pid] {
		for _, m := range im.mappings {
			if m.file != nil && m.file.inode == inode {
				times = append(times, m.since)
			}
		}
	}
	return times
}
