package textguard

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf"
	"probescript/runtime/internal/procfs"
)

// file is one that has had breakpoints.
type file struct {
	// content stays open, since the path may go.
	content *os.File
	name    string
	device  uint64
	// changed is its ctime when it was last looked at.
	changed unix.Timespec
	// inodes begins with the number that stat gives. On overlayfs, /proc and the kernel's own structs may each have another.
	inodes []uint64
	layout resolver.Layout
	trap   []byte
	// breakpoints are sorted by offset.
	breakpoints []*breakpoint
	warned      bool
}

// breakpoint is an instruction that has had points. One whose points were detached may still have its trap, for as long as
// the probes that were placed with it do.
type breakpoint struct {
	plan.Instruction
	checked bool
	points  []backend.PointID
	// noted has a bit for each compile.Act for which all the points have their bound.
	noted uint16
}

func (f *file) has(inode uint64) bool { return slices.Contains(f.inodes, inode) }

// hasLive reports whether one of the file's points is among the live ones.
func (f *file) hasLive(live map[backend.PointID]bool) bool {
	return slices.ContainsFunc(f.breakpoints, func(b *breakpoint) bool { return b.isLive(live) })
}

func (b *breakpoint) isLive(live map[backend.PointID]bool) bool {
	return slices.ContainsFunc(b.points, func(id backend.PointID) bool { return live[id] })
}

// learnInodes maps the file, to see which numbers it has then.
func (f *file) learnInodes(watcher *bpf.RemapWatcher) error {
	page, err := unix.Mmap(int(f.content.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	at := unsafe.Pointer(&page[0])
	inode, err := watcher.InodeAt(at)
	f.inodes = append(f.inodes, inode)
	if inode != f.inodes[0] {
		regions, _ := procfs.Maps(os.Getpid())
		for _, r := range regions {
			if r.Contains(addr.Runtime(uintptr(at))) {
				f.inodes = append(f.inodes, r.File.Inode)
			}
		}
	}
	return errors.Join(err, unix.Munmap(page))
}

// search returns the index of the first breakpoint from an offset on, and whether it lies there.
func (f *file) search(at addr.Offset) (int, bool) {
	return slices.BinarySearchFunc(f.breakpoints, at, func(b *breakpoint, at addr.Offset) int { return cmp.Compare(b.Offset, at) })
}

func (f *file) add(at plan.Instruction, checked bool) *breakpoint {
	i, found := f.search(at.Offset)
	if !found {
		f.breakpoints = slices.Insert(f.breakpoints, i, &breakpoint{Instruction: at, checked: checked})
	}
	return f.breakpoints[i]
}

// between returns the breakpoints in some bytes of the file, in order. The slice is shared.
func (f *file) between(from addr.Offset, size addr.Runtime) []*breakpoint {
	first, _ := f.search(from)
	end, _ := f.search(from + addr.Offset(size))
	return f.breakpoints[first:max(first, end)]
}
