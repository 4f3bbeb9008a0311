package process

import (
	"cmp"
	"math"
	"slices"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

const (
	// maxMappings bounds the mappings that are kept of one image. Past it the older ones that were mapped over go.
	maxMappings = 8192
	// maxEnded bounds the images that have ended and their mappings, counted together. Past it the older half goes.
	maxEnded = 1 << 18
	// maxGaps bounds the gaps that are kept apart. Past it the oldest two become one.
	maxGaps = 4096
	// maxUnknown bounds the untraced processes whose last change is remembered. Past it they are all forgotten.
	maxUnknown = 1 << 16
)

// image is an address space: a process from its fork or exec to its next exec or its exit.
type image struct {
	pid           int
	number        uint64
	began, forked uint64
	// mappings are in the order they were made. A child shares its parent's, so they are only ever appended to.
	mappings []mapping
	// heard is the time from which it has all the records that were not lost, and kept that before which it has
	// forgotten some.
	heard, kept uint64
	// complete is the last time at which it is known to have had all its mappings, or 0.
	complete uint64
	// polled is what /proc showed last, where there are no records.
	polled []mapping
	// secure says that its exec is known to have raised its privileges.
	secure bool
}

// gap is a time in which records may have been lost.
type gap struct{ from, until uint64 }

// mapping is executable memory from some time on. The kernel does not report its end; a later one hides it. After a
// gap it is not known to be there any more.
type mapping struct {
	start, end addr.Runtime
	offset     addr.Offset
	since      uint64
	file       *File // nil for anonymous memory
	// unmapped says that this is no mapping, but the end of the one with that range, as polling shows it.
	unmapped bool
}

func (m mapping) overlaps(o mapping) bool { return m.start < o.end && o.start < m.end }

type fileKey struct {
	id   procfs.FileID
	name string
}

// history is the images of the traced processes, present and past.
type history struct {
	images    map[int][]*image // by pid, oldest first
	ended     []*image
	endedSize int
	files     map[fileKey]*File
	count     uint64
	gaps      []gap // in order, and apart
	// unknown has the last change of each untraced process since a gap, and since unknownFrom. It may turn out to be traced.
	unknown     map[int]uint64
	unknownFrom uint64
}

func newHistory() history { return history{images: map[int][]*image{}, files: map[fileKey]*File{}} }

func (h *history) begin(pid int, at uint64) *image {
	h.count++
	im := &image{pid: pid, number: h.count, began: at, heard: at}
	h.images[pid] = append(h.images[pid], im)
	return im
}

// exec ends an image, and returns the empty one that follows it.
func (h *history) exec(old *image, at uint64) *image {
	h.end(old)
	im := h.begin(old.pid, at)
	im.complete = at
	return im
}

// fork returns the image of a child. That of its parent may be nil.
func (h *history) fork(pid int, parent *image, at uint64) *image {
	im := h.begin(pid, at)
	if im.forked = at; parent != nil {
		im.mappings, im.complete, im.polled, im.secure = slices.Clip(parent.mappings), parent.complete, parent.polled, parent.secure
	}
	return im
}

func (h *history) lose(g gap) {
	for n := len(h.gaps); n > 0 && g.from <= h.gaps[n-1].until; n-- {
		g, h.gaps = gap{min(g.from, h.gaps[n-1].from), max(g.until, h.gaps[n-1].until)}, h.gaps[:n-1]
	}
	if h.gaps = append(h.gaps, g); len(h.gaps) > maxGaps {
		h.gaps[1].from, h.gaps = h.gaps[0].from, h.gaps[1:]
	}
}

// unbrokenSince returns the end of the last gap that began before a time, or 0.
func (h *history) unbrokenSince(at uint64) uint64 {
	i, _ := slices.BinarySearchFunc(h.gaps, at, func(g gap, at uint64) int { return cmp.Compare(g.from, at) })
	if i == 0 {
		return 0
	}
	return h.gaps[i-1].until
}

// passOver notes that an untraced process has begun, or has changed its mappings.
func (h *history) passOver(pid int, at uint64) {
	if len(h.gaps) == 0 {
		return
	}
	if len(h.unknown) == maxUnknown {
		h.unknown, h.unknownFrom = nil, at
	}
	if h.unknown == nil {
		h.unknown = map[int]uint64{}
	}
	h.unknown[pid] = at
}

// unchangedSince returns a time since which a process that is found now has mapped nothing.
func (h *history) unchangedSince(pid int, now uint64) uint64 {
	if len(h.gaps) == 0 {
		return now
	}
	return max(h.unbrokenSince(math.MaxUint64), h.unknown[pid], h.unknownFrom)
}

// isIncomplete reports whether an image may lack mappings that it has now.
func (h *history) isIncomplete(im *image) bool { return im.complete <= h.unbrokenSince(math.MaxUint64) }

func (h *history) end(im *image) {
	h.ended = append(h.ended, im)
	if h.endedSize += 1 + len(im.mappings); h.endedSize <= maxEnded {
		return
	}
	n := 0
	for ; h.endedSize > maxEnded/2; n++ {
		old := h.ended[n]
		h.endedSize -= 1 + len(old.mappings)
		h.images[old.pid] = slices.DeleteFunc(h.images[old.pid], func(im *image) bool { return im == old })
		if len(h.images[old.pid]) == 0 {
			delete(h.images, old.pid)
		}
	}
	h.ended = slices.Delete(h.ended, 0, n)
	h.dropUnusedFiles()
}

// dropUnusedFiles forgets the files that no image maps. A descriptor is closed when its File is collected.
func (h *history) dropUnusedFiles() {
	used := map[*File]bool{}
	for _, images := range h.images {
		for _, im := range images {
			for _, m := range im.mappings {
				used[m.file] = true
			}
		}
	}
	for key, f := range h.files {
		if !used[f] {
			delete(h.files, key)
		}
	}
}

// mappingOf returns the mapping of a region, which is anonymous if it has no inode.
func (h *history) mappingOf(pid int, r procfs.Region) mapping {
	m := mapping{start: r.Start, end: r.End}
	if r.File.Inode != 0 {
		m.offset, m.file = r.Offset, h.file(pid, r)
	} else if r.Name == vdsoName {
		m.file = vdsoAt(pid, r.Start, r.End)
	}
	return m
}

// add records that a region was mapped at a time. Anonymous code matters only where it may hide a file's.
func (h *history) add(im *image, since uint64, r procfs.Region) {
	if m := h.mappingOf(im.pid, r); m.file != nil || h.isIncomplete(im) || im.showsFile(m) {
		im.add(since, m)
	}
}

// showsFile reports whether a file may be mapped in the range of m.
func (im *image) showsFile(m mapping) bool {
	for _, old := range slices.Backward(im.mappings) {
		if old.overlaps(m) && (old.file != nil || old.start <= m.start && m.end <= old.end) {
			return old.file != nil
		}
	}
	return false
}

func (im *image) add(since uint64, m mapping) {
	if len(im.mappings) >= maxMappings {
		im.forgetOlder()
	}
	m.since = since
	im.mappings = append(im.mappings, m)
}

// forgetOlder makes room. Of the older half of the mappings it keeps those that were not replaced within that half, or
// the later ones of these. So it never uncovers one that was hidden at a time from kept on.
func (im *image) forgetOlder() {
	older, newer := im.mappings[:maxMappings/2], im.mappings[maxMappings/2:]
	var visible []mapping
	replaced := map[[2]addr.Runtime]bool{}
	for _, m := range slices.Backward(older) {
		if span := [2]addr.Runtime{m.start, m.end}; !replaced[span] && len(visible) < maxMappings/4 {
			visible, replaced[span] = append(visible, m), true
		}
		im.kept = max(im.kept, m.since)
	}
	slices.Reverse(visible)
	im.mappings = append(visible, newer...)
}

// file returns the one File for a region of a process.
func (h *history) file(pid int, r procfs.Region) *File {
	key := fileKey{r.File, r.Name}
	f := h.files[key]
	if f == nil {
		f = &File{Name: r.Name, inode: r.File.Inode}
		h.files[key] = f
	}
	if f.Path() == "" {
		f.find(pid, r)
	}
	return f
}

func (h *history) close() {
	for _, f := range h.files {
		f.close()
	}
}

// Files returns the program of a process, or nil, and all the files whose code it has mapped now.
func (t *Tracker) Files(pid int) (program *File, mapped []*File) {
	regions, _ := procfs.Maps(pid)
	name := procfs.Executable(pid)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range regions {
		if !r.Executable {
			continue
		}
		f := t.history.file(pid, r)
		if f.find(pid, r); f.Path() == "" { // It may have been replaced since it was last looked for.
			continue
		}
		if mapped = append(mapped, f); program == nil && r.Name == name {
			program = f
		}
	}
	return program, mapped
}
