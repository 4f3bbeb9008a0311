package process

import (
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"probescript/internal/fdpath"
	"probescript/runtime/internal/procfs"
)

// File is a file whose code a traced process has mapped. Any goroutine may call it.
type File struct {
	// Name is its path as the process knows it.
	Name  string
	inode uint64

	mu   sync.Mutex
	path string
	held *os.File // with O_PATH, when Name does not lead to it from here
	root *Root    // of the first process with another root that mapped it
	// version is the last that it was seen to have.
	version version
}

// Path opens the very file that was mapped, also after the process has exited. It is "" if that was out of reach.
func (f *File) Path() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.path
}

// find looks for the file through a process that has it mapped at r.
func (f *File) find(pid int, r procfs.Region) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.root == nil {
		f.root = RootOf(pid)
	}
	if f.held != nil {
		return
	}
	f.path = ""
	dir := procfs.Dir(pid)
	// map_files needs privileges, and exe serves only the program. Each may by now lead to another file.
	region := fmt.Sprintf("%s/map_files/%x-%x", dir, uint64(r.Start), uint64(r.End))
	for _, path := range []string{region, dir + "/root" + f.root.Inside(f.Name), dir + "/exe", f.Name} {
		if f.try(path) {
			return
		}
	}
}

func (f *File) try(path string) bool {
	file, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return false
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Sys().(*syscall.Stat_t).Ino != f.inode {
		file.Close()
		return false
	}
	if named, err := os.Stat(f.Name); err == nil && os.SameFile(info, named) {
		f.path = f.Name
		file.Close()
	} else {
		f.path, f.held = fdpath.Of(file), file
	}
	return true
}

func (f *File) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held != nil {
		f.held.Close()
		f.path, f.held = "", nil
	}
}
