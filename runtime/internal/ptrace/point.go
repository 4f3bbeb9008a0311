package ptrace

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
	"probescript/runtime/internal/ptrace/step"
	"probescript/runtime/internal/ptrace/tracer"
)

// file is the file of some points.
type file struct {
	*os.File
	id procfs.FileID
}

// check returns the points as the tracer takes them, or says which one it could not get a thread past.
func check(points []backend.Point) ([]tracer.Point, error) {
	files := map[string]file{}
	defer func() {
		for _, f := range files {
			f.Close()
		}
	}()
	checked := make([]tracer.Point, len(points))
	for i, p := range points {
		f, ok := files[p.Path]
		if !ok {
			var err error
			if f, err = open(p.Path); err != nil {
				return nil, err
			}
			files[p.Path] = f
		}
		original, err := f.original(p)
		if err != nil {
			return nil, fmt.Errorf("at %v in %s: %w", p.Address, p.Path, err)
		}
		checked[i] = tracer.Point{
			ID: p.ID, Site: p.Site, File: f.id, Address: p.Address, Offset: p.Offset, Semaphore: p.Semaphore,
			AtReturn: p.AtReturn, Original: original, Plan: p.Plan,
		}
	}
	return checked, nil
}

func (f file) original(p backend.Point) (o tracer.Original, err error) {
	if !tracer.Runs(p.CPU) {
		return o, fmt.Errorf("it is built for %s, which this machine does not run", p.CPU.Name)
	}
	if o.Set, _ = step.At(p.CPU, 0); p.Thumb {
		o.Set = step.Thumb
	}
	o.Code, err = o.Set.Check(f, int64(p.Offset))
	return o, err
}

// open learns how a file shows in /proc/PID/maps by mapping it, since on overlayfs and btrfs stat says otherwise.
func open(path string) (f file, err error) {
	if f.File, err = os.Open(path); err != nil {
		return f, err
	}
	page, err := unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_READ, unix.MAP_PRIVATE)
	if err == nil {
		regions, _ := procfs.Maps(os.Getpid())
		for _, r := range regions {
			if r.Contains(addr.Runtime(uintptr(unsafe.Pointer(&page[0])))) {
				f.id = r.File
			}
		}
		err = unix.Munmap(page)
	}
	if err != nil {
		f.Close()
		return f, &os.PathError{Op: "mmap", Path: path, Err: err}
	}
	return f, nil
}
