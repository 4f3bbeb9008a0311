package codecopy

import (
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"probescript/runtime/internal/procfs"
)

const (
	// maxData bounds the bytes of data that are read, so that a large heap does not hold up the end of a trace.
	maxData = 1 << 30
	// maxDataRegion leaves out vast reservations, such as the shadow memory of a sanitizer.
	maxDataRegion = 16 << 30
)

// Process is the memory of one, with the breakpoints that it may have copied.
type Process struct {
	*Search
	PID    int
	Memory io.ReaderAt
	// Regions are those to search.
	Regions []procfs.Region
}

// IsSupplied reports whether the program may have filled a region without writing to its own pages: through another mapping, through a
// descriptor, or before it moved them there. That is so for all but a private mapping of a file with a name.
func IsSupplied(r procfs.Region) bool {
	return r.End != 0 && (r.File.Inode == 0 || r.Deleted || r.Shared)
}

// InRegion searches the part of a region that lies in a range. To read a page that is not in use would allocate it, or fetch it from a
// disk, so only small code and the private code of a file are read whole.
func (p Process) InRegion(r procfs.Region, start, end uint64, known Evidence) Found {
	const small = 1 << 20
	part := span{max(start, uint64(r.Start)), min(end, uint64(r.End))}
	parts := []span{part}
	if known == InData || part.end-part.start > small && (r.Shared || r.File.Inode == 0) {
		if used, ok := usedPages(p.PID, r, part); ok || known == InData {
			parts = used
		}
	}
	found := Found{}
	for _, part := range parts {
		maps.Copy(found, p.inSpan(part, known))
	}
	return found
}

// inSpan leaves out the breakpoints themselves, if the search has their code from this memory.
func (p Process) inSpan(part span, known Evidence) Found {
	found := p.InRange(p.Memory, part.start, part.end, known)
	maps.DeleteFunc(found, func(at, _ uint64) bool {
		_, isOriginal := p.breakpoints[at]
		return isOriginal && p.code == p.Memory
	})
	return found
}

// InAllCode searches the executable regions.
func (p Process) InAllCode() Found {
	found := Found{}
	for _, r := range p.Regions {
		if !r.Executable || isKernels(r) {
			continue
		}
		known := InCode
		if !IsSupplied(r) { // in a program or library, a copy can be only in a page that has been written
			known = InData
		}
		maps.Copy(found, p.InRegion(r, uint64(r.Start), uint64(r.End), known))
	}
	return found
}

func isKernels(r procfs.Region) bool {
	return r.File.Inode == 0 && (strings.HasPrefix(r.Name, "[v") || strings.HasPrefix(r.Name, "[uprobes"))
}

// InAllData searches the memory in which some processes may have saved code, to run it after the trace. It takes the smallest regions
// first, and gives one result for each process.
func InAllData(all []Process) []Found {
	type data struct {
		procfs.Region
		process int
	}
	var regions []data
	found := make([]Found, len(all))
	for i, p := range all {
		found[i] = Found{}
		for _, r := range p.Regions {
			written := (r.File.Inode == 0 || r.Deleted) && (r.Writable || !r.Shared) || r.Writable && !r.Shared
			if written && r.Readable && !r.Executable && !isKernels(r) && r.End-r.Start <= maxDataRegion {
				regions = append(regions, data{r, i})
			}
		}
	}
	slices.SortFunc(regions, func(a, b data) int { return cmp.Compare(a.End-a.Start, b.End-b.Start) })
	left := uint64(maxData)
	for _, r := range regions {
		if left == 0 {
			break
		}
		p := all[r.process]
		used, _ := usedPages(p.PID, r.Region, span{uint64(r.Start), uint64(r.End)})
		for _, part := range used {
			part.end = min(part.end, part.start+left)
			left -= part.end - part.start
			maps.Copy(found[r.process], p.inSpan(part, InData))
		}
	}
	return found
}

// span is a range of addresses.
type span struct{ start, end uint64 }

// usedPages returns the pages in a part of a region to which the program may have written, apart from data that is swapped out
// (proc_pid_pagemap(5)). ok is false if the process is not dumpable.
func usedPages(pid int, r procfs.Region, part span) (used []span, ok bool) {
	const present, swapped, ofFile = 1 << 63, 1 << 62, 1 << 61
	pagemap, err := os.Open(procfs.Dir(pid) + "/pagemap")
	if err != nil {
		return nil, false
	}
	defer pagemap.Close()
	page := uint64(os.Getpagesize())
	buffer := make([]byte, min(64<<10, 8*((part.end-part.start)/page)))
	for at := part.start; at < part.end; {
		n, _ := pagemap.ReadAt(buffer[:min(uint64(len(buffer)), 8*((part.end-at)/page))], int64(8*(at/page)))
		if n == 0 {
			break
		}
		for entry := range slices.Chunk(buffer[:n], 8) {
			switch flags, last := binary.NativeEndian.Uint64(entry), len(used)-1; {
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
