package tracer

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// Recognizing copied breakpoints. A copy is a trap among the bytes that surround a breakpoint. Linkers pad functions
// with the same trap, so a file that was never probed can look like a copy. To overwrite padding in code does no harm,
// but data must not change by mistake, so it needs a longer match.

// These are the numbers of bytes that must match: where a thread has trapped, and in data. A search of code needs
// step.Longest.
const shortCopy, dataCopy = 8, 32

// content says whether the program can run the bytes that are searched.
type content uint8

const (
	asData content = iota
	asCode
)

func (r region) content() content {
	if r.Executable {
		return asCode
	}
	return asData
}

// copySearch finds copies of the breakpoints of an address space, whether or not those are still inserted. Any goroutine
// may use it.
type copySearch struct {
	mem *os.File
	// originals holds the code of each breakpoint, by address.
	originals map[uint64]Original
	// byStart indexes those addresses by the shortCopy bytes with which a copy may begin.
	byStart map[string][]uint64
	traps   map[string]bool
}

func (s *addressSpace) newCopySearch() *copySearch {
	c := &copySearch{s.mem, map[uint64]Original{}, map[string][]uint64{}, map[string]bool{}}
	for at, b := range s.breakpoints {
		if len(b.Context) < shortCopy {
			continue
		}
		trap := b.Set.Trap()
		c.originals[at], c.traps[trap] = b.Original, true
		starts := []string{trap + b.Context[len(trap):shortCopy]}
		for i := len(trap); i < shortCopy; i++ {
			if next := s.breakpoints[at+uint64(i)]; next != nil { // It may or may not have been inserted at the time.
				for _, start := range starts {
					with := []byte(start)
					copy(with[i:], next.Set.Trap())
					starts = append(starts, string(with))
				}
			}
		}
		for _, start := range starts {
			c.byStart[start] = append(c.byStart[start], at)
		}
	}
	return c
}

// find searches a span of memory or of a file. It returns the position of each copy, with the address of its original.
func (c *copySearch) find(source io.ReaderAt, within span, kind content) map[uint64]uint64 {
	const chunk = 256 << 10
	found := map[uint64]uint64{}
	buffer := make([]byte, min(chunk+step.Longest, within.size()))
	for start := within.start; start < within.end && len(c.traps) > 0; start += chunk {
		n, _ := source.ReadAt(buffer[:min(uint64(len(buffer)), within.end-start)], int64(start))
		for trap := range c.traps {
			for i := nextTrap(buffer[:n], 0, trap); i+step.Longest <= n; i = nextTrap(buffer[:n], i+1, trap) {
				at := start + uint64(i)
				from, ok := c.originalOf(source, at, slices.Values(c.byStart[string(buffer[i:i+shortCopy])]), step.Longest)
				if ok && c.isCertain(source, at, from, kind) {
					found[at] = from
				}
			}
		}
	}
	return found
}

// nextTrap returns the index of the first trap at or after an index, or the length. It skips most of a long run of one
// byte, in which no copy can be recognized.
func nextTrap(code []byte, from int, trap string) int {
	i := bytes.Index(code[from:], []byte(trap))
	if i < 0 {
		return len(code)
	}
	i += from
	end := i
	for end < len(code) && code[end] == code[i] {
		end++
	}
	return max(i, end-step.Longest)
}

// originalOf returns the address of the breakpoint, among some candidates, whose code best matches the bytes at a
// position. At least so many must match. It fails if two match equally well and have replaced different code.
func (c *copySearch) originalOf(source io.ReaderAt, at uint64, candidates iter.Seq[uint64], least int) (best uint64, ok bool) {
	const most = 256
	var copied []byte
	longest := 0
	for from := range candidates {
		if copied == nil {
			copied = readAt(source, at, most)
		}
		o := c.originals[from]
		start := c.withoutTraps(copied[:min(len(copied), least)], from)
		if len(start) < least || !strings.HasPrefix(o.Context, string(start)) || variety(start) <= min(4, least/2) {
			continue
		}
		original := c.withoutTraps(readAt(c.mem, from, most), from)
		switch n := max(least, commonPrefix(c.withoutTraps(copied, from), original)); {
		case n > longest:
			best, longest, ok = from, n, true
		case n == longest && o.Code != c.originals[best].Code:
			ok = false
		}
	}
	return best, ok
}

// readAt returns the bytes at a position, or as many as can be read.
func readAt(source io.ReaderAt, at uint64, size int) []byte {
	p := make([]byte, size)
	n, _ := source.ReadAt(p, int64(at))
	return p[:n]
}

func commonPrefix(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// variety counts distinct bytes. Code with few may be padding, which matches anywhere.
func variety(code []byte) int { return len(slices.Compact(slices.Sorted(slices.Values(code)))) }

// withoutTraps returns the code from an address, or a copy of it, as it is without breakpoints.
func (c *copySearch) withoutTraps(code []byte, from uint64) []byte {
	code = slices.Clone(code)
	for i := range code {
		o, ok := c.originals[from+uint64(i)]
		if ok && strings.HasPrefix(o.Set.Trap(), string(code[i:min(i+len(o.Code), len(code))])) {
			copy(code[i:], o.Code)
		}
	}
	return code
}

// isCertain reports whether enough of the surrounding bytes match for a copy to be changed. At the end of a function
// those must be the bytes before it, since what follows is padding and a prologue like any other. A copy in data may be
// short if nothing follows it.
func (c *copySearch) isCertain(source io.ReaderAt, at, from uint64, kind content) bool {
	const near = 4
	matches := func(back uint64, size int) bool {
		copied := c.withoutTraps(readAt(source, at-back, size), from-back)
		original := c.withoutTraps(readAt(c.mem, from-back, size), from-back)
		if back == 0 {
			copied = bytes.TrimRight(copied, "\x00")
		}
		return variety(copied) > size/4 && bytes.HasPrefix(original, copied)
	}
	o := c.originals[from]
	isLast := strings.Contains(o.Context[len(o.Code):len(o.Code)+near], o.Set.Trap())
	if kind == asCode {
		return !isLast || matches(near, near)
	}
	return !isLast && matches(0, dataCopy) || matches(dataCopy, dataCopy)
}

// findInRegion searches the part of a region that lies in a span. To read a page that is not in use would allocate it, or
// fetch it from a disk, so only small code and the private code of a file are read whole.
func (c *copySearch) findInRegion(pid int, r region, within span, kind content) map[uint64]uint64 {
	const small = 1 << 20
	part := span{max(within.start, uint64(r.Start)), min(within.end, uint64(r.End))}
	parts := []span{part}
	if kind == asData || part.size() > small && (r.Shared || !r.isFile()) {
		if used, ok := usedPages(pid, r, part); ok || kind == asData {
			parts = used
		}
	}
	found := map[uint64]uint64{}
	for _, p := range parts {
		for at, from := range c.find(c.mem, p, kind) {
			if _, isOriginal := c.originals[at]; !isOriginal {
				found[at] = from
			}
		}
	}
	return found
}

// usedPages returns the pages in a part of a region to which the program may have written, apart from data that is
// swapped out (proc_pid_pagemap(5)). ok is false if the process is not dumpable.
func usedPages(pid int, r region, part span) (used []span, ok bool) {
	const present, swapped, ofFile = 1 << 63, 1 << 62, 1 << 61
	pagemap, err := os.Open(procfs.Dir(pid) + "/pagemap")
	if err != nil {
		return nil, false
	}
	defer pagemap.Close()
	page := uint64(unix.Getpagesize())
	buffer := make([]byte, min(64<<10, 8*(part.size()/page)))
	for at := part.start; at < part.end; {
		n, _ := pagemap.ReadAt(buffer[:min(uint64(len(buffer)), 8*((part.end-at)/page))], int64(8*(at/page)))
		if n == 0 {
			break
		}
		for entry := range slices.Chunk(buffer[:n], 8) {
			switch flags, last := binary.LittleEndian.Uint64(entry), len(used)-1; {
			case flags&present == 0 && (flags&swapped == 0 || !r.Executable), flags&ofFile != 0 && !r.Shared:
			case last >= 0 && used[last].end == at:
				used[last].end += page
			default:
				used = append(used, span{at, at + page})
			}
			at += page
		}
	}
	return used, true
}

// findInFile searches a file, apart from its holes.
func (c *copySearch) findInFile(path string, kind content) map[uint64]uint64 {
	found := map[uint64]uint64{}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	for end := int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if err != nil {
			return found
		}
		if end, err = file.Seek(start, unix.SEEK_HOLE); err != nil || end <= start {
			return found
		}
		for at, from := range c.find(file, span{uint64(start), uint64(end)}, kind) {
			found[at] = from
		}
	}
}
