package tracer

import (
	"fmt"
	"path/filepath"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/codecopy"
	"probescript/runtime/internal/procfs"
)

// Copied breakpoints. A program that copies its own code to another address, as hooking libraries and some JIT
// compilers do, copies any breakpoint in it too. Package codecopy recognizes such a copy by the bytes around it.
// The tracer restores the copy when a thread hits it, and at the latest when it detaches.

type copiedBreakpoint struct {
	of *breakpoint
	// readOnly is set while it is still in place, in memory that only the program can make writable.
	readOnly bool
}

// copySearch returns a search for the breakpoints as they are now, whether or not they are still inserted, in some regions.
// Another goroutine may use it.
func (s *addressSpace) copySearch(in ...region) codecopy.Process {
	breakpoints := map[uint64]codecopy.Breakpoint{}
	for at, b := range s.breakpoints {
		breakpoints[at] = codecopy.Breakpoint{Trap: b.Set.Trap(), Code: b.Context}
	}
	p := codecopy.Process{Search: codecopy.NewSearch(s.mem, breakpoints), PID: s.pid, Memory: s.mem}
	for _, r := range in {
		p.Regions = append(p.Regions, r.Region)
	}
	return p
}

// handleCopiedHit reports whether a thread has hit a copied breakpoint. If so, it restores the copy and moves the pc
// back.
func (t *tracer) handleCopiedHit(th *thread, r *step.Regs) bool {
	s, at := th.space, r.PC()-host.pcAfterTrap
	known := codecopy.Run
	if th.trapHandler == sigDefault {
		known = codecopy.Fatal
	} else if !codecopy.IsSupplied(s.readMaps().at(at).Region) {
		return false
	}
	originals := s.copySearch().OriginalsOf(s.mem, at, known)
	if originals == nil {
		return false
	}
	b := s.breakpoints[originals[0]]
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
	for _, of := range originals {
		t.markMissed(th, s.breakpoints[of], "the program runs a copy of the code at another address")
	}
	return true
}

// restoreCopy removes a copied breakpoint, and reports whether it could. Shared memory that is mapped read-only is
// written through another mapping or through its file.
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
		if fileAt(path) == r.File && writeFile(path, uint64(offset), b.Code) {
			break
		}
	}
	return s.has(at, b.Code)
}

// removeAllCopies removes the copied breakpoints from the code of every address space.
func (t *tracer) removeAllCopies() {
	done := map[*addressSpace]bool{}
	for _, th := range t.threads {
		if !done[th.space] && !th.exiting {
			done[th.space] = true
			t.removeCopies(th)
		}
	}
}

// removeCopies removes the copied breakpoints from the code of a thread's address space. It also searches the other
// ways to its shared memory, which may reach pages that are not mapped in the code yet.
func (t *tracer) removeCopies(th *thread) {
	s := th.space
	if len(s.breakpoints) == 0 {
		return
	}
	for at, from := range s.copySearch(s.readMaps()...).InAllCode() {
		s.removeCopy(at, s.breakpoints[from])
	}
	t.cleanSharedMemory(th, nil)
}

// removeCopy records a copied breakpoint, and restores it if it can.
func (s *addressSpace) removeCopy(at uint64, b *breakpoint) *copiedBreakpoint {
	s.copies[at] = &copiedBreakpoint{of: b, readOnly: !s.restoreCopy(at, b) && s.readMaps().at(at).Shared}
	return s.copies[at]
}
