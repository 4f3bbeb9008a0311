package ptrace

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/cpu"
	"probescript/internal/x86"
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
		first, err := f.firstByte(p)
		if err != nil {
			return nil, fmt.Errorf("at %v in %s: %w", p.Address, p.Path, err)
		}
		checked[i] = tracer.Point{
			ID: p.ID, Site: p.Site, File: f.id, Address: p.Address, Offset: p.Offset, Semaphore: p.Semaphore,
			AtReturn: p.AtReturn, First: first, Plan: p.Plan,
		}
	}
	return checked, nil
}

func (f file) firstByte(p backend.Point) (byte, error) {
	if p.CPU != cpu.AMD64 && p.CPU != cpu.I386 {
		return 0, fmt.Errorf("ptrace runs only x86-64 and i386 code, and this is %s", p.CPU.Name)
	}
	var code [x86.Longest]byte
	n, err := f.ReadAt(code[:], int64(p.Offset))
	if n > 0 {
		_, err = step.Decode(code[:n], p.CPU == cpu.AMD64)
	}
	return code[0], err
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
