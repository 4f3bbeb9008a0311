package procs

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

// Space is the code that a process had mapped at one moment. It never changes.
type Space struct {
	// Image is that of the Process.
	Image    uint64
	at       uint64
	mappings []mapping
}

// CatchUp returns once all that has happened so far is known.
func (t *Tracker) CatchUp() { t.current(func() {}) }

// SpaceAt returns what is known of a process at a time on the clock of perf.Now; see CatchUp. The process may have
// exited, and the tracker may be closed.
func (t *Tracker) SpaceAt(pid int, at uint64) Space {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.history.spaceAt(pid, at)
}

func (h *history) spaceAt(pid int, at uint64) Space {
	for _, im := range slices.Backward(h.images[pid]) {
		if im.began <= at {
			return Space{im.number, at, im.mappings}
		}
	}
	return Space{}
}

// Find returns the file that is mapped at an address, or nil, and the position in it.
func (s Space) Find(a addr.Runtime) (*File, addr.Offset) {
	for i := len(s.mappings) - 1; i >= 0; i-- {
		if m := &s.mappings[i]; m.start <= a && a < m.end && m.since <= s.at {
			return m.file, m.offset + addr.Offset(a-m.start)
		}
	}
	return nil, 0
}

// PathAsOf returns Path, or "" if that has been replaced or written to since a moment.
func (f *File) PathAsOf(moment time.Time) string {
	path := f.Path()
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	stat := info.Sys().(*syscall.Stat_t)
	// A time of modification alone may have been set to the future.
	written := info.ModTime().After(moment) && time.Unix(stat.Ctim.Unix()).After(moment)
	if f.Name != vdsoName && (stat.Ino != f.inode || written) {
		return ""
	}
	return path
}

const vdsoName = "[vdso]"

// vdsos are the kernel's own libraries, by their class. No path leads to them, so each is copied when it is first met.
var vdsos = map[elf.Class]*File{elf.ELFCLASS32: {Name: vdsoName}, elf.ELFCLASS64: {Name: vdsoName}}

// addVDSO records that a process has the vDSO mapped.
func (im *image) addVDSO(since uint64, start, end addr.Runtime) {
	class := elf.ELFCLASS64
	if end <= math.MaxUint32 {
		class = elf.ELFCLASS32
	}
	f := vdsos[class]
	if f.Path() == "" {
		// The process may have gone already. This one has the same, if it is of the same class.
		ownStart, ownEnd := findVDSO(os.Getpid())
		_ = f.copyVDSO(os.Getpid(), class, ownStart, ownEnd) || f.copyVDSO(im.pid, class, start, end)
	}
	if !slices.ContainsFunc(im.mappings, func(m mapping) bool { return m.file == f && m.start == start }) {
		im.mappings = append(im.mappings, mapping{start: start, end: end, since: since, file: f})
	}
}

// findVDSO returns where a process has the vDSO, or zeros.
func findVDSO(pid int) (start, end addr.Runtime) {
	maps, _ := os.ReadFile(procfs.Dir(pid) + "/maps")
	for line := range strings.Lines(string(maps)) {
		if strings.HasSuffix(line, " "+vdsoName+"\n") && !strings.Contains(line, "/") {
			_, _ = fmt.Sscanf(line, "%x-%x", &start, &end)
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
