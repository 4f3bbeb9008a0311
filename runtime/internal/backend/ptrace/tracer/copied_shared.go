package tracer

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/codecopy"
	"probescript/runtime/internal/procfs"
)

// Copied breakpoints in shared memory. Not even a tracer can write to shared memory that is mapped read-only
// (check_vma_flags in mm/gup.c). But the program has put the copy there through a writable mapping or a descriptor. So
// the tracer removes the copy at the latest when the program is about to give that up.

const whyCopied = "the program may run a copy of the code at another address"

// isSharedCopy reports whether a region is shared memory that is code or may become code. A named file that is mapped as
// data is left out, since that is common, and the file can be written through its name.
func (r region) isSharedCopy() bool { return r.Shared && (r.Executable || r.Deleted) }

// mapsSharedCopy reports whether a thread's call of mmap asks for shared memory without a name.
func (th *thread) mapsSharedCopy() bool {
	switch args := th.call.args; {
	case args[3]&unix.MAP_SHARED == 0:
		return false
	case args[3]&unix.MAP_ANONYMOUS != 0:
		return true
	default:
		return th.statOf(args[4]).Nlink == 0
	}
}

// beforeLosingAccess handles the syscall-enter-stop of any call, and removes the copies that it could make unwritable.
func (t *tracer) beforeLosingAccess(th *thread) {
	const sealsWrites = unix.F_SEAL_WRITE | unix.F_SEAL_FUTURE_WRITE
	s, args := th.space, th.call.args
	switch name := th.call.name; {
	case len(s.breakpoints) == 0:
	case name == sysFcntl && uint32(args[1]) == unix.F_ADD_SEALS && args[2]&sealsWrites != 0:
		kind, _ := t.readOnlyUse(th.fileOf(args[0]), nil)
		t.cleanFile(th, th.pathOf(args[0]), kind)
	case len(s.shared) == 0:
	case name == sysMprotect && args[2]&unix.PROT_WRITE == 0:
		t.cleanMappings(th, pages(args[0], args[1]), func(r region) (codecopy.Evidence, bool) {
			kind, _ := t.readOnlyUse(r.File, nil)
			if args[2]&unix.PROT_EXEC != 0 {
				kind = codecopy.InCode
			}
			return kind, true
		})
	case name == sysMunmap, name == sysMremap, name == sysMmap && args[3]&unix.MAP_FIXED != 0:
		t.cleanAliases(th, pages(args[0], args[1]), nil)
	case name == sysShmdt:
		t.cleanAliases(th, s.regionAt(args[0]).span(), nil)
	case name == sysClose:
		t.cleanDescriptor(th, args[0], nil)
	case name == sysDup2:
		t.cleanDescriptor(th, args[1], nil)
	case name == sysCloseRange:
		t.cleanDescriptors(th, uint32(args[0]), uint32(args[1]), nil)
	}
}

// cleanSharedMemory removes the copies from all the memory that a process can write to, and that is mapped read-only in
// an address space other than except.
func (t *tracer) cleanSharedMemory(th *thread, except *addressSpace) {
	if len(th.space.breakpoints) > 0 && len(th.space.shared) > 0 {
		t.cleanAliases(th, everywhere, except)
		t.cleanDescriptors(th, 0, math.MaxUint32, except)
	}
}

// readOnlyUse reports whether an address space other than except has a read-only mapping of some shared memory, and
// whether any such mapping is code.
func (t *tracer) readOnlyUse(file procfs.FileID, except *addressSpace) (kind codecopy.Evidence, used bool) {
	for s := range t.addressSpaces() {
		for _, r := range s.shared {
			if s != except && r.File == file && !r.Writable {
				used = true
				if r.Executable {
					kind = codecopy.InCode
				}
			}
		}
	}
	return kind, used
}

// cleanAliases is cleanMappings for the memory that has a readOnlyUse.
func (t *tracer) cleanAliases(th *thread, within span, except *addressSpace) {
	t.cleanMappings(th, within, func(r region) (codecopy.Evidence, bool) { return t.readOnlyUse(r.File, except) })
}

// cleanMappings removes the copies from the chosen writable mappings of shared memory in a span.
func (t *tracer) cleanMappings(th *thread, within span, choose func(region) (codecopy.Evidence, bool)) {
	s := th.space
	for _, r := range s.shared {
		if !r.Writable || !within.overlaps(r.span()) {
			continue
		}
		if kind, chosen := choose(r); chosen {
			for at, from := range s.copySearch().InRegion(r.Region, within.start, within.end, kind) {
				if b := s.breakpoints[from]; s.replace(at, b.Set.Trap(), b.Code) {
					t.markMissed(th, b, whyCopied)
				}
			}
		}
	}
}

func (t *tracer) cleanDescriptors(th *thread, first, last uint32, except *addressSpace) {
	names, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", th.tid))
	for _, name := range names {
		if fd, _ := strconv.ParseUint(name.Name(), 10, 32); uint64(first) <= fd && fd <= uint64(last) {
			t.cleanDescriptor(th, fd, except)
		}
	}
}

// cleanDescriptor removes the copies from a file that the process has mapped, if it has a readOnlyUse.
func (t *tracer) cleanDescriptor(th *thread, fd uint64, except *addressSpace) {
	file := th.fileOf(fd)
	if !slices.ContainsFunc(th.space.shared, func(r region) bool { return r.File == file }) {
		return
	}
	if kind, used := t.readOnlyUse(file, except); used {
		t.cleanFile(th, th.pathOf(fd), kind)
	}
}

func (t *tracer) cleanFile(th *thread, path string, kind codecopy.Evidence) {
	var file unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFREG {
		return
	}
	for offset, from := range th.space.copySearch().InFile(path, kind) {
		if b := th.space.breakpoints[from]; writeFile(path, offset, b.Code) {
			t.markMissed(th, b, whyCopied)
		}
	}
}

func writeFile(path string, offset uint64, code string) bool {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	n, _ := unix.Pwrite(fd, []byte(code), int64(offset))
	return n == len(code)
}

// cleanNewCode removes the copies from shared memory in a span that has just become read-only code, before the program
// can seal it. That finds those which were too short to be recognized in data.
func (t *tracer) cleanNewCode(th *thread, within span) {
	s := th.space
	for _, r := range s.shared {
		if !r.Executable || r.Writable || !within.overlaps(r.span()) {
			continue
		}
		for at, from := range s.copySearch().InRegion(r.Region, within.start, within.end, codecopy.InCode) {
			t.markMissed(th, s.breakpoints[from], whyCopied)
			if s.removeCopy(at, s.breakpoints[from]).readOnly {
				th.requestStop() // for removeReadOnlyCopies
			}
		}
	}
}
