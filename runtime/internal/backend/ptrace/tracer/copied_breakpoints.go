package tracer

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// Copied breakpoints. A program that copies its own code to another address, as hooking libraries and some JIT
// compilers do, copies any breakpoint in it too. The tracer recognizes such a copy by the bytes that follow the
// breakpoint. It restores the copy when a thread hits it, and at the latest when it detaches.

// shortCopy is how many bytes must match where a thread has trapped. A search without a trap needs step.Longest.
const shortCopy = 8

type copiedBreakpoint struct {
	of *breakpoint
	// readOnly is set while it is still in place, in memory that only the program can make writable.
	readOnly bool
}

// handleCopiedHit reports whether a thread has hit a copied breakpoint. If so, it restores the copy and moves the pc
// back.
func (t *tracer) handleCopiedHit(th *thread, r *step.Regs) bool {
	s, at := th.space, r.PC()-host.pcAfterTrap
	if !s.readMaps().at(at).mayHaveCopies() {
		return false
	}
	code := s.code(at, shortCopy)
	for from, b := range s.breakpoints {
		if len(code) < shortCopy || !s.isCopyOf(code, from, b) {
			continue
		}
		// Another thread may have hit the copy first, in which case it is already restored.
		if !s.restoreCopy(at, b) && !s.has(at, b.Code) {
			if old := s.copies[at]; old != nil && !old.readOnly {
				return false
			}
			// If this fails too, the thread traps again, at a stop that can deliver the signal.
			s.copies[at] = &copiedBreakpoint{of: b, readOnly: true}
			t.removeReadOnlyCopies(th)
		}
		r.SetPC(at)
		th.repairMask()
		t.markMissed(th, b, "the program runs a copy of the code at another address")
		return true
	}
	return false
}

func (r region) mayHaveCopies() bool { return r.mayBeCopy() || r.Shared }

// restoreCopy removes a copied breakpoint, and reports whether it could. Not even a tracer can write to shared memory
// that is mapped read-only (check_vma_flags in mm/gup.c), so that is written through another mapping or through its
// file.
func (s *addressSpace) restoreCopy(at uint64, b *breakpoint) bool {
	trap := b.Set.Trap()
	if s.replace(at, trap, b.Code) {
		return true
	}
	all := s.readMaps()
	r := all.at(at)
	if !r.Shared || !s.has(at, trap) {
		return false
	}
	offset := r.OffsetOf(addr.Runtime(at))
	for _, alias := range all {
		there := alias.Start + addr.Runtime(offset-alias.Offset)
		if alias.File == r.File && alias.Shared && offset >= alias.Offset && alias.Contains(there) && s.replace(uint64(there), trap, b.Code) {
			return true
		}
	}
	dir := procfs.Dir(s.pid)
	paths, _ := filepath.Glob(dir + "/fd/*")
	for _, path := range append(paths, dir+"/root"+r.Name, fmt.Sprintf("/proc/%d/map_files/%x-%x", s.pid, uint64(r.Start), uint64(r.End))) {
		var file unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &file) != nil ||
			r.File != (procfs.FileID{Device: unix.Mkdev(file.Dev_major, file.Dev_minor), Inode: file.Ino}) {
			continue
		}
		if fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			_, _ = unix.Pwrite(fd, []byte(b.Code), int64(offset))
			unix.Close(fd)
			break
		}
	}
	return s.has(at, b.Code)
}

// isCopyOf reports whether some bytes are a copy of the code at the breakpoint b, whose address is from. The copy may
// include the breakpoints that follow b.
func (s *addressSpace) isCopyOf(code []byte, from uint64, b *breakpoint) bool {
	code = slices.Clone(code)
	for i := range code {
		if other := s.breakpoints[from+uint64(i)]; other != nil && bytes.HasPrefix(code[i:], []byte(other.Set.Trap())) {
			copy(code[i:], other.Code)
		}
	}
	if !strings.HasPrefix(b.Context, string(code)) {
		return false
	}
	slices.Sort(code)
	return len(slices.Compact(code)) > 4 // So few distinct bytes may be padding, which matches anywhere.
}

// removeAllCopies removes the copied breakpoints from every address space.
func (t *tracer) removeAllCopies() {
	done := map[*addressSpace]bool{}
	for _, th := range t.threads {
		if s := th.space; !done[s] {
			done[s] = true
			s.removeCopies()
		}
	}
}

// removeCopies removes the copied breakpoints from the executable memory of an address space.
func (s *addressSpace) removeCopies() {
	for at, b := range s.findCopies(span{0, math.MaxUint64}, func(r region) bool { return r.Executable && r.mayHaveCopies() }) {
		s.copies[at] = &copiedBreakpoint{of: b, readOnly: !s.restoreCopy(at, b) && s.readMaps().at(at).Shared}
	}
}

// findCopies searches the chosen regions within a span. It returns the copied breakpoints by address, each with its
// original.
func (s *addressSpace) findCopies(within span, chosen func(region) bool) map[uint64]*breakpoint {
	const chunk = 1 << 20
	if len(s.breakpoints) == 0 {
		return nil
	}
	found := map[uint64]*breakpoint{}
	// byStart indexes the addresses of the breakpoints by their first bytes, with which a copy also begins.
	byStart, traps := map[string][]uint64{}, map[string]bool{}
	for at, b := range s.breakpoints {
		trap := b.Set.Trap()
		start := trap + string(s.code(at+uint64(len(trap)), shortCopy-len(trap)))
		byStart[start], traps[trap] = append(byStart[start], at), true
	}
	sweep := func(at uint64, code []byte, trap string) {
		for {
			i := bytes.Index(code, []byte(trap))
			if i < 0 || i+step.Longest > len(code) {
				return
			}
			at, code = at+uint64(i), code[i:]
			for _, from := range byStart[string(code[:shortCopy])] {
				if b := s.breakpoints[from]; s.breakpoints[at] == nil && s.isCopyOf(code[:step.Longest], from, b) {
					found[at] = b
				}
			}
			at, code = at+1, code[1:]
		}
	}
	for _, r := range s.readMaps() {
		end := min(uint64(r.End), within.end)
		for at := max(uint64(r.Start), within.start); chosen(r) && at < end; at += chunk {
			code := s.code(at, int(min(chunk+step.Longest, end-at)))
			for trap := range traps {
				sweep(at, code, trap)
			}
		}
	}
	return found
}
