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

// A stray is a breakpoint in a copy that the program has made of its code, to run at another address. It is known by the
// bytes that follow it, and taken out when it is hit or the trace ends.

// shortCopy is how many bytes must agree where a thread has trapped. Elsewhere step.Longest must.
const shortCopy = 8

type stray struct {
	of *breakpoint
	// readOnly says that it is still there, and that only the program can reach it. See removeReadOnlyStrays.
	readOnly bool
}

// removeStray reports whether a thread has hit a stray. If so it restores the copy, and moves the thread back.
func (t *tracer) removeStray(th *thread, r *step.Regs) bool {
	s, at := th.space, r.PC()-host.pastTrap
	if !s.readMaps().at(at).mayHaveStrays() {
		return false
	}
	code := s.code(at, shortCopy)
	for from, b := range s.breakpoints {
		if len(code) < shortCopy || !s.isStray(code, from, b) {
			continue
		}
		// Another thread may have hit it first.
		if !s.restoreCopy(at, b) && !s.has(at, b.Code) {
			if old := s.strays[at]; old != nil && !old.readOnly {
				return false
			}
			// If this fails too, the thread traps again, at a stop that can deliver the signal.
			s.strays[at] = &stray{of: b, readOnly: true}
			t.removeReadOnlyStrays(th)
		}
		r.SetPC(at)
		th.repairMask()
		t.miss(th, b, "the program runs a copy of the code at another address")
		return true
	}
	return false
}

func (r region) mayHaveStrays() bool { return r.mayBeCopy() || r.shared }

// restoreCopy takes out a stray. Not even a tracer can write to shared memory that is mapped read-only (check_vma_flags
// in mm/gup.c), so that is reached through another mapping, or its file.
func (s *space) restoreCopy(at uint64, b *breakpoint) bool {
	trap := b.Set.Trap()
	if s.replace(at, trap, b.Code) {
		return true
	}
	all := s.readMaps()
	r := all.at(at)
	if !r.shared || !s.has(at, trap) {
		return false
	}
	offset := r.OffsetOf(addr.Runtime(at))
	for _, alias := range all {
		there := alias.Start + addr.Runtime(offset-alias.Offset)
		if alias.File == r.File && alias.shared && offset >= alias.Offset && alias.Contains(there) && s.replace(uint64(there), trap, b.Code) {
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

// isStray reports whether some code is a copy of that at a breakpoint, with any breakpoints that follow.
func (s *space) isStray(code []byte, from uint64, b *breakpoint) bool {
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
	return len(slices.Compact(code)) > 4 // Padding is alike everywhere.
}

// sweepStrays takes out those in the executable memory of each space.
func (t *tracer) sweepStrays() {
	done := map[*space]bool{}
	for _, th := range t.threads {
		if s := th.space; !done[s] {
			done[s] = true
			s.sweepStrays()
		}
	}
}

func (s *space) sweepStrays() {
	for at, b := range s.findStrays(span{0, math.MaxUint64}, func(r region) bool { return r.Executable && r.mayHaveStrays() }) {
		s.strays[at] = &stray{of: b, readOnly: !s.restoreCopy(at, b) && s.readMaps().at(at).shared}
	}
}

// findStrays returns those that lie in a span and in the chosen regions, each with the breakpoint that it is a copy of.
func (s *space) findStrays(within span, chosen func(region) bool) map[uint64]*breakpoint {
	const chunk = 1 << 20
	if len(s.breakpoints) == 0 {
		return nil
	}
	found := map[uint64]*breakpoint{}
	// byStart has the addresses of the breakpoints by the first bytes there, which a copy has too.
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
				if b := s.breakpoints[from]; s.breakpoints[at] == nil && s.isStray(code[:step.Longest], from, b) {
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
