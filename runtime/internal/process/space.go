package process

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/perf"
	"probescript/runtime/internal/procfs"
)

// Space is the code that a process had mapped at one moment. It never changes.
type Space struct {
	at       uint64
	mappings []mapping
	// unbroken is the time from which no record is missing, up to at. Partial says that some before it are.
	unbroken uint64
	partial  bool
}

// Location is what lay at an address.
type Location struct {
	// File is nil if no file did, or if Unknown.
	File   *File
	Offset addr.Offset
	// Since tells apart the times that the file was mapped there.
	Since uint64
	// Unknown says that the records that would tell were lost.
	Unknown bool
}

// CatchUp returns once all that has happened so far is known.
func (t *Tracker) CatchUp() { t.current(func() {}) }

// CatchUpNoticed is CatchUp for a caller that asks only about a process which it has just given to Notice.
func (t *Tracker) CatchUpNoticed() {
	if t.stream != nil {
		t.CatchUp()
	}
}

// DistrustMappings takes a change that a process made to its code at some time, without a record. If the process is
// traced, that counts as a loss of records from then until now.
func (t *Tracker) DistrustMappings(pid int, since uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.history.images[pid] != nil {
		t.history.lose(gap{since, perf.Now()})
	}
}

// SpaceAt returns what is known of a process at a time on the clock of perf.Now; see CatchUp. The process may have
// exited, and the tracker may be closed.
func (t *Tracker) SpaceAt(pid int, at uint64) Space {
	t.mu.Lock()
	space, p := t.history.spaceAt(pid, at), t.live[pid]
	incomplete := p != nil && t.lacksMappings(p) && at >= t.history.unbrokenSince(math.MaxUint64)
	t.mu.Unlock()
	if incomplete {
		t.complete(p)
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.history.spaceAt(pid, at)
	}
	return space
}

func (h *history) spaceAt(pid int, at uint64) Space {
	s := Space{at: at, unbroken: h.unbrokenSince(at)}
	s.partial = s.unbroken != 0
	for _, im := range slices.Backward(h.images[pid]) {
		if im.began > at {
			continue
		}
		if s.mappings = im.mappings; at < im.kept {
			s.mappings, s.partial = nil, true
		}
		break
	}
	return s
}

// Find returns what lay at an address.
func (s Space) Find(a addr.Runtime) Location {
	for i := len(s.mappings) - 1; i >= 0; i-- {
		if m := &s.mappings[i]; m.start <= a && a < m.end && m.since <= s.at {
			if m.since < s.unbroken {
				break
			}
			return Location{File: m.file, Offset: m.offset + addr.Offset(a-m.start), Since: m.since}
		}
	}
	return Location{Unknown: s.partial}
}

const vdsoName = "[vdso]"

// vdsos are the kernel's own libraries, by their class. No path leads to them, so each is copied when it is first met.
var vdsos = map[elf.Class]*File{elf.ELFCLASS32: {Name: vdsoName}, elf.ELFCLASS64: {Name: vdsoName}}

// vdsoAt returns the vDSO that a process has mapped in a range.
func vdsoAt(pid int, start, end addr.Runtime) *File {
	class := elf.ELFCLASS64
	if end <= math.MaxUint32 {
		class = elf.ELFCLASS32
	}
	f := vdsos[class]
	if f.Path() == "" {
		// The process may have gone already. This one has the same, if it is of the same class.
		ownStart, ownEnd := findVDSO(os.Getpid())
		_ = f.copyVDSO(os.Getpid(), class, ownStart, ownEnd) || f.copyVDSO(pid, class, start, end)
	}
	return f
}

// findVDSO returns where a process has the vDSO, or zeros.
func findVDSO(pid int) (start, end addr.Runtime) {
	regions, _ := procfs.AllMaps(pid)
	for _, r := range regions {
		if r.Name == vdsoName {
			start, end = r.Start, r.End
		}
	}
	return start, end
}

// copyVDSO makes f a file in memory that holds the vDSO of a process. It is false if none of that class lies there.
func (f *File) copyVDSO(pid int, class elf.Class, start, end addr.Runtime) bool {
	memory, err := os.Open(procfs.Dir(pid) + "/mem")
	if err != nil {
		return false
	}
	defer memory.Close()
	image := make([]byte, end-start)
	if _, err := memory.ReadAt(image, int64(start)); err != nil || !bytes.HasPrefix(image, append([]byte(elf.ELFMAG), byte(class))) {
		return false
	}
	fd, err := unix.MemfdCreate("vdso", unix.MFD_CLOEXEC)
	if err != nil {
		return false
	}
	held := os.NewFile(uintptr(fd), vdsoName)
	if _, err := held.Write(image); err != nil {
		held.Close()
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.path, f.held = fmt.Sprintf("/proc/self/fd/%d", fd), held
	return true
}
