package tracer

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

// region is a mapping. An anonymous one has no File.
type region struct {
	procfs.Region
	// unlinked says that its file has no name, as those behind memfd_create and huge pages have none.
	readable, shared, unlinked bool
}

func (r region) isFile() bool { return r.File.Inode != 0 }

// mayBeCopy reports whether the program may have filled it.
func (r region) mayBeCopy() bool { return r.End != 0 && (!r.isFile() || r.unlinked) }

// regions are sorted by address.
type regions []region

// readMaps returns the mappings of a space, or none if they cannot be read. The file stays open, since it could not be
// opened again once the process had ceased to be dumpable. It lasts only as long as the thread that it was opened
// through, which is not the main one if that has exited.
func (s *space) readMaps() regions {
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
	var text bytes.Buffer
	if _, err := text.ReadFrom(io.NewSectionReader(maps, 0, math.MaxInt64)); err != nil {
		return nil
	}
	for line := range strings.Lines(text.String()) {
		all = append(all, parseRegion(line))
	}
	return all
}

// parseRegion reads "START-END PERMS OFFSET MAJOR:MINOR INODE   NAME".
func parseRegion(line string) (r region) {
	field := func(end string) (text string) {
		text, line, _ = strings.Cut(line, end)
		return text
	}
	number := func(end string, base int) uint64 {
		n, _ := strconv.ParseUint(field(end), base, 64)
		return n
	}
	r.Start, r.End = addr.Runtime(number("-", 16)), addr.Runtime(number(" ", 16))
	perms := field(" ")
	r.readable, r.Writable = strings.Contains(perms, "r"), strings.Contains(perms, "w")
	r.Executable, r.shared = strings.Contains(perms, "x"), strings.Contains(perms, "s")
	r.Offset = addr.Offset(number(" ", 16))
	r.File = procfs.FileID{Device: unix.Mkdev(uint32(number(":", 16)), uint32(number(" ", 16))), Inode: number(" ", 10)}
	line = strings.TrimSpace(line)
	r.Name = procfs.TrimDeleted(line)
	r.unlinked = r.Name != line
	return r
}

// from returns those that end after an address.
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

func (s *space) regionAt(at uint64) region { return s.regions.at(at) }

// holds returns the region at an address, and whether that has this offset of this file there.
func (s *space) holds(at uint64, file procfs.FileID, offset addr.Offset) (region, bool) {
	r := s.regionAt(at)
	return r, r.isFile() && r.File == file && r.OffsetOf(addr.Runtime(at)) == offset
}

// codeAt returns the address of an offset in a region of a file's code.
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

func (p span) contains(at uint64) bool { return p.start <= at && at < p.end }

// concerns reports whether a file, or code that was moved out of one, is known to be mapped in a span.
func (s *space) concerns(p span) bool {
	for _, r := range s.regions.from(p.start) {
		if uint64(r.Start) >= p.end {
			break
		}
		if r.isFile() || s.movedTo[r.Start] {
			return true
		}
	}
	return false
}

// remapped handles the end of a call that changes mappings, before any code there can run. So a library has its
// breakpoints before even its IFUNC resolvers do.
func (t *tracer) remapped(th *thread, value int64) {
	const discardLocked = 24 // MADV_DONTNEED_LOCKED
	s, c := th.space, &th.call
	changed, matters := pages(c.args[0], c.args[1]), false
	s.protections = nil
	switch executable := c.args[2]&unix.PROT_EXEC != 0; {
	case c.name == sysMprotect: // It may fail after it has done a part.
		matters = executable && (s.stale || s.hasVacated(changed)) || s.concerns(changed)
	case value < 0:
	case c.name == sysMmap:
		changed = pages(uint64(value), c.args[1])
		file := c.args[3]&unix.MAP_ANONYMOUS == 0
		s.stale = s.stale || file
		matters = file && executable || s.concerns(changed)
	case c.name == sysOldMmap:
		changed, matters = span{}, true
	case c.name == sysMremap:
		from := changed
		changed = pages(uint64(value), c.args[2])
		if matters = s.concerns(from) || s.concerns(changed); matters && from.start != changed.start {
			s.carry(from, changed.start)
		}
		matters = matters || s.hasVacated(changed)
	case c.name == sysMunmap:
		matters = s.concerns(changed)
	case c.args[2] == unix.MADV_DONTNEED, c.args[2] == discardLocked:
		matters = s.concerns(changed) && (s.regionAt(changed.start).Executable || s.regionAt(changed.end-1).Executable)
	}
	if matters {
		t.updateAfter(th, changed)
	}
}

// carry follows the breakpoints that mremap has taken to another address.
func (s *space) carry(from span, to uint64) {
	carried := map[uint64]*breakpoint{}
	for at, b := range s.breakpoints {
		if from.contains(at) {
			carried[at-from.start+to], b.detour = b, 0
			delete(s.breakpoints, at)
		}
	}
	for at, b := range carried {
		s.breakpoints[at] = b
	}
}
