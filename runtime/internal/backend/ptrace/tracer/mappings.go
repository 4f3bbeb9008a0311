package tracer

import (
	"cmp"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

// region is a mapping. An anonymous one has no File.
type region struct{ procfs.Region }

func (r region) isFile() bool { return r.File.Inode != 0 }

// mayBeCopy reports whether the program may have filled the region itself. That is so for anonymous memory, and for a
// file without a name, such as those behind memfd_create and huge pages.
func (r region) mayBeCopy() bool { return r.End != 0 && (!r.isFile() || r.Deleted) }

// regions are sorted by address.
type regions []region

// readMaps returns the current mappings, or none if they cannot be read. The maps file stays open, because it could not
// be opened again once the process is not dumpable. But it works only while the thread through which it was opened
// lives, so it is reopened if that has exited.
func (s *addressSpace) readMaps() regions {
	const tries = 10
	all := readRegions(s.maps)
	for i := 0; all == nil && i < tries && s.mem != nil && !s.hasEnded(); i++ {
		s.maps.Close()
		s.maps, _ = os.Open(procfs.Dir(s.pid) + "/maps")
		all = readRegions(s.maps)
	}
	return all
}

func readRegions(maps *os.File) (all regions) {
	read, err := procfs.ReadMaps(maps)
	if err != nil {
		return nil
	}
	for _, r := range read {
		all = append(all, region{r})
	}
	return all
}

// from returns the regions that end after an address.
func (all regions) from(at uint64) regions {
	i, _ := slices.BinarySearchFunc(all, addr.Runtime(at), func(r region, a addr.Runtime) int { return cmp.Compare(r.End-1, a) })
	return all[i:]
}

// codeSize returns how many bytes of files are mapped as code.
func (all regions) codeSize() (size addr.Runtime) {
	for _, r := range all {
		if r.isFile() && r.Executable {
			size += r.End - r.Start
		}
	}
	return size
}

// at returns the region at an address, or an empty one.
func (all regions) at(at uint64) region {
	if rest := all.from(at); len(rest) > 0 && rest[0].Contains(addr.Runtime(at)) {
		return rest[0]
	}
	return region{}
}

func (s *addressSpace) regionAt(at uint64) region { return s.regions.at(at) }

// mapsFileAt returns the region at an address, and reports whether it maps the given offset of the given file there.
func (s *addressSpace) mapsFileAt(at uint64, file procfs.FileID, offset addr.Offset) (region, bool) {
	r := s.regionAt(at)
	return r, r.isFile() && r.File == file && r.OffsetOf(addr.Runtime(at)) == offset
}

// codeAt returns the address of a file offset in a region, and reports whether the region maps that offset as code.
func codeAt(r region, offset addr.Offset) (uint64, bool) {
	at := r.Start + addr.Runtime(offset-r.Offset)
	return uint64(at), r.isFile() && r.Executable && offset >= r.Offset && r.Contains(at)
}

// span is a range of addresses.
type span struct{ start, end uint64 }

func pages(start, size uint64) span {
	last := uint64(unix.Getpagesize() - 1)
	return span{start, (start + size + last) &^ last}
}

var everywhere = span{0, math.MaxUint64}

func (r region) span() span { return span{uint64(r.Start), uint64(r.End)} }

func (p span) contains(at uint64) bool { return p.start <= at && at < p.end }

func (p span) overlaps(other span) bool { return max(p.start, other.start) < min(p.end, other.end) }

// hasFileOrMovedCode reports whether a span is known to map a file, or code that was moved out of one.
func (s *addressSpace) hasFileOrMovedCode(p span) bool {
	return s.hasRegion(p, func(r region) bool { return r.isFile() || s.movedTo[r.Start] })
}

// hasRegion reports whether one of the known regions in a span passes a test.
func (s *addressSpace) hasRegion(p span, test func(region) bool) bool {
	for _, r := range s.regions.from(p.start) {
		if uint64(r.Start) >= p.end {
			break
		}
		if test(r) {
			return true
		}
	}
	return false
}

// handleRemap handles the exit of a call that changes mappings, before any code in them can run. A library therefore
// has its breakpoints before even its IFUNC resolvers run.
func (t *tracer) handleRemap(th *thread, value int64) {
	c := &th.call
	changed, matters := th.space.noteRemap(c, value)
	if matters || c.name == sysMmap && value >= 0 && th.mapsSharedCopy() {
		t.updateAfter(th, changed)
	}
	if (c.name == sysMprotect || c.name == sysMmap && value >= 0) && c.args[2]&unix.PROT_EXEC != 0 {
		t.cleanNewCode(th, changed)
	}
}

// noteRemap returns the span that a call has changed, and reports whether that can affect any breakpoint. Reading
// /proc/PID/maps is slow, and allocators map and unmap anonymous memory all the time. So the mappings are read again only
// if the call has mapped a file as code, has made memory executable that may hold such code, or has touched a known
// file or moved code. MADV_DONTNEED counts, because it discards the private copy of a page and the breakpoints in it.
func (s *addressSpace) noteRemap(c *call, value int64) (changed span, matters bool) {
	const discardLocked = 24 // MADV_DONTNEED_LOCKED
	changed = pages(c.args[0], c.args[1])
	s.protections = nil
	switch executable := c.args[2]&unix.PROT_EXEC != 0; {
	case c.name == sysMprotect: // It may change some pages and then fail, so its result does not matter.
		matters = executable && (s.stale || s.hasUnmapped(changed)) || s.hasFileOrMovedCode(changed)
	case value < 0:
	case c.name == sysMmap:
		changed = pages(uint64(value), c.args[1])
		file := c.args[3]&unix.MAP_ANONYMOUS == 0
		s.stale = s.stale || file
		matters = file && executable || s.hasFileOrMovedCode(changed)
	case c.name == sysOldMmap, c.name == sysShmat, c.name == sysShmdt:
		changed, matters = span{}, true
	case c.name == sysMremap:
		from := changed
		changed = pages(uint64(value), c.args[2])
		matters = s.hasFileOrMovedCode(from) || s.hasFileOrMovedCode(changed)
		if matters && from.start != changed.start {
			s.moveBreakpoints(from, changed.start)
		}
		matters = matters || s.hasUnmapped(changed)
	case c.name == sysMunmap:
		matters = s.hasFileOrMovedCode(changed)
	case c.args[2] == unix.MADV_DONTNEED, c.args[2] == discardLocked:
		matters = s.hasFileOrMovedCode(changed) && s.hasRegion(changed, func(r region) bool { return r.Executable })
	}
	return changed, matters
}

// moveBreakpoints updates the addresses of the breakpoints that mremap has moved.
func (s *addressSpace) moveBreakpoints(from span, to uint64) {
	carried := map[uint64]*breakpoint{}
	for at, b := range s.breakpoints {
		if from.contains(at) {
			carried[at-from.start+to], b.displaced = b, 0
			delete(s.breakpoints, at)
		}
	}
	for at, b := range carried {
		s.breakpoints[at] = b
	}
}
