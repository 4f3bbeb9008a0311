package procs

import (
	"slices"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

const (
	// maxMappings bounds the mappings that are kept of one image. Past it the oldest that was mapped over goes.
	maxMappings = 8192
	// maxEnded bounds the images that have ended and their mappings, counted together. Past it the older half goes.
	maxEnded = 1 << 18
)

// image is an address space: a process from its fork or exec to its next exec or its exit.
type image struct {
	pid           int
	number        uint64
	began, forked uint64
	// mappings are in the order they were made. A child shares its parent's, so they are only ever appended to.
	mappings []mapping
}

// mapping is executable memory from some time on. The kernel does not report its end; a later one hides it.
type mapping struct {
	start, end addr.Runtime
	offset     addr.Offset
	since      uint64
	file       *File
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
}

func newHistory() history { return history{images: map[int][]*image{}, files: map[fileKey]*File{}} }

func (h *history) begin(pid int, at uint64) *image {
	h.count++
	im := &image{pid: pid, number: h.count, began: at}
	h.images[pid] = append(h.images[pid], im)
	return im
}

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

func (h *history) add(im *image, since uint64, r procfs.Region) {
	m := mapping{r.Start, r.End, r.Offset, since, h.file(im.pid, r)}
	for _, old := range slices.Backward(im.mappings) {
		if !old.overlaps(m) {
			continue
		}
		if old.since = since; old == m {
			return
		}
		break
	}
	if len(im.mappings) == maxMappings {
		oldest := max(0, slices.IndexFunc(im.mappings, m.overlaps))
		im.mappings = slices.Delete(slices.Clone(im.mappings), oldest, oldest+1)
	}
	im.mappings = append(im.mappings, m)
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
