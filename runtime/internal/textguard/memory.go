package textguard

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/runtime/internal/procfs"
)

// trapOf returns the instruction that a uprobe puts in a program: UPROBE_SWBP_INSN in the CPU's asm/uprobes.h.
func trapOf(c *arch.CPU) []byte {
	if c == arch.ARM64 {
		return []byte{0xa0, 0x00, 0x20, 0xd4}
	}
	return []byte{0xcc}
}

// memory is that of a process, or else a file of some size that it has open, with offsets for addresses.
type memory struct {
	*os.File
	pid  int
	size int64
}

// unlinkedFiles opens the regular files without a name that a process has open. The caller closes them.
func unlinkedFiles(pid int) (files []memory) {
	paths, _ := filepath.Glob(procfs.Dir(pid) + "/fd/*") // only a malformed pattern fails
	for _, path := range paths {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Nlink != 0 || stat.Size == 0 {
			continue
		}
		if file, err := os.OpenFile(path, os.O_RDWR|unix.O_NONBLOCK, 0); err == nil {
			files = append(files, memory{file, pid, stat.Size})
		}
	}
	return files
}

// whileStopped is mend for a process that has been sent SIGSTOP, which it then continues.
func (g *Guard) whileStopped(pid int, change func(memory) error) {
	if awaitStop(pid) {
		defer func() { _ = unix.Kill(pid, unix.SIGCONT) }() // it fails only for a process that has gone
	}
	if err := g.mend(pid, change); err != nil && procfs.Executable(pid) != "" {
		g.config.Warn(fmt.Sprintf("process %d has read probed code, and may find the breakpoints there or die of them: %v", pid, err))
	}
}

// mend calls change on the memory of a process, with the lock held. It does so even if that is out of reach, since there
// may be bounds to give.
func (g *Guard) mend(pid int, change func(memory) error) error {
	file, err := os.OpenFile(procfs.Dir(pid)+"/mem", os.O_RDWR, 0)
	g.mu.Lock()
	defer g.mu.Unlock()
	failure := change(memory{File: file, pid: pid})
	if err != nil {
		return err
	}
	return errors.Join(failure, file.Close())
}

// awaitStop waits until no thread of a process runs, or one must be stuck, or another trace must have continued it. It is false
// if the process has gone.
func awaitStop(pid int) bool {
	const patience, grace = 5 * time.Second, 200 * time.Millisecond
	began, threads := time.Now(), procfs.Threads(pid)
	isDue := func() bool {
		waited := time.Since(began)
		return waited < grace || waited < patience && (procfs.HasSignal(pid, "ShdPnd", unix.SIGSTOP) || slices.ContainsFunc(threads, isStopped))
	}
	for _, tid := range threads {
		for strings.IndexAny(procfs.Status(tid, "State"), "RSD") == 0 && isDue() {
			time.Sleep(100 * time.Microsecond)
		}
	}
	return len(threads) > 0
}

func isStopped(tid int) bool { return strings.IndexAny(procfs.Status(tid, "State"), "Tt") == 0 }

func (m memory) holds(at addr.Runtime, want []byte) bool {
	got := make([]byte, len(want))
	_, err := m.ReadAt(got, int64(at))
	return err == nil && bytes.Equal(got, want)
}

// lift puts back the instruction of a breakpoint at an address, and reports whether its trap was there.
func (m memory) lift(f *file, b *breakpoint, at addr.Runtime) (bool, error) {
	if !m.holds(at, f.trap) {
		return false, nil
	}
	original := make([]byte, len(f.trap))
	if _, err := f.content.ReadAt(original, int64(b.Offset)); err != nil {
		return true, err
	}
	return true, m.write(at, original)
}

// write changes memory as a debugger does. Shared memory that is not writable can be changed only through its file.
func (m memory) write(at addr.Runtime, data []byte) error {
	_, failure := m.WriteAt(data, int64(at))
	if failure == nil {
		return nil
	}
	if m.size > 0 { // hugetlbfs has no write
		return writeMapped(m.File, 0, int(m.size), int(at), data)
	}
	regions, _ := procfs.Maps(m.pid)
	for _, r := range regions {
		if r.Contains(at) && r.Shared && r.Deleted {
			file, err := os.OpenFile(fmt.Sprintf("%s/map_files/%x-%x", procfs.Dir(m.pid), uint64(r.Start), uint64(r.End)), os.O_RDWR, 0)
			if err != nil {
				return err
			}
			defer file.Close()
			return writeMapped(file, int64(r.Offset), int(r.End-r.Start), int(at-r.Start), data)
		}
	}
	return failure
}

// writeMapped changes a file at some place in a range, through a mapping of that.
func writeMapped(file *os.File, from int64, size, at int, data []byte) error {
	shared, err := unix.Mmap(int(file.Fd()), from, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	copy(shared[at:], data)
	return unix.Munmap(shared)
}
