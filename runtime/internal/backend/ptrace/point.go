package ptrace

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/backend/ptrace/tracer"
	"probescript/runtime/internal/procfs"
)

// file is the file of some points.
type file struct {
	*os.File
	id procfs.FileID
}

// check returns the request to attach the points, or says which one the tracer could not get a thread past.
func check(points []backend.Point) (r tracer.Request, err error) {
	files := map[string]file{}
	defer func() {
		for _, f := range files {
			f.Close()
		}
	}()
	r.Segments = map[procfs.FileID][]tracer.Segment{}
	for _, p := range points {
		named := p.UserCode().File
		f, ok := files[named.Path]
		if !ok {
			if f, err = open(named); err != nil {
				return r, err
			}
			files[named.Path], r.Segments[f.id] = f, f.segments()
		}
		checked, err := f.check(p)
		if err != nil {
			return r, fmt.Errorf("at %v in %s: %w", p.Address, named, err)
		}
		r.Attach = append(r.Attach, checked)
	}
	return r, nil
}

func (f file) check(p backend.Point) (checked tracer.Point, err error) {
	if !tracer.Runs(p.CPU) {
		return checked, fmt.Errorf("it is built for %s, which this machine does not run", p.CPU.Name)
	}
	source := p.UserCode()
	set, _ := step.At(p.CPU, 0)
	if source.Thumb {
		set = step.Thumb
	}
	hook := func(offset addr.Offset) tracer.Hook {
		code, failure := set.Check(f, int64(offset))
		err = cmp.Or(err, failure)
		context := make([]byte, step.Longest)
		n, _ := f.ReadAt(context, int64(offset)) // The file may end sooner.
		return tracer.Hook{Offset: offset, Original: tracer.Original{Set: set, Code: code, Context: string(context[:n])}}
	}
	checked = tracer.Point{
		ID: p.ID, Site: p.Site, File: f.id, Address: p.Address, Offset: source.Offset, Semaphore: source.Semaphore,
		AtReturn: p.AtReturn, Original: hook(source.Offset).Original, Plan: p.Plan,
	}
	if c := source.SelfCheck; c != nil {
		checked.SelfCheck = &tracer.SelfCheck{Begin: hook(c.Begin.Offset), End: hook(c.End.Offset)}
	}
	return checked, err
}

func (f file) segments() (all []tracer.Segment) {
	parsed, err := elf.NewFile(f)
	if err != nil {
		return nil
	}
	for _, p := range parsed.Progs {
		if p.Type == elf.PT_LOAD {
			all = append(all, tracer.Segment{Address: addr.Link(p.Vaddr), Offset: addr.Offset(p.Off), Size: p.Filesz})
		}
	}
	return all
}

// open learns how a file shows in /proc/PID/maps by mapping it, since on overlayfs and btrfs stat says otherwise.
func open(named plan.File) (f file, err error) {
	if f.File, err = named.Open(); err != nil {
		return f, err
	}
	page, err := unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED)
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
		return f, &os.PathError{Op: "mmap", Path: named.String(), Err: err}
	}
	return f, nil
}
