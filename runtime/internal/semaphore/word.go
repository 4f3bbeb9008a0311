package semaphore

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/runtime/internal/procfs"
)

// target is a semaphore in a file.
type target struct {
	file      procfs.FileID // as stat gives it
	semaphore plan.Semaphore
}

func targetOf(code *plan.UserCode) (target, error) {
	inode, err := code.File.Inode()
	return target{procfs.FileID{Device: inode.Device, Inode: inode.Number}, code.Semaphore}, err
}

// anchor is an instruction of a file, whose place in a process tells where the file is loaded.
type anchor struct {
	address addr.Link
	offset  addr.Offset
}

// space is the memory of one image.
type space struct {
	dir     string
	regions []procfs.Region
	mem     *os.File
}

func (s *space) maps(file procfs.FileID, r procfs.Region) bool {
	if r.File.Inode != file.Inode {
		return false
	}
	var st unix.Stat_t
	return r.File == file || unix.Stat(s.dir+"/root"+r.Name, &st) == nil && st.Dev == file.Device && st.Ino == file.Inode
}

// find returns the addresses of a semaphore, one for each time that its file is loaded. The file is loading if its
// code is mapped and the semaphore's page is not, yet.
func (s *space) find(t target, code anchor) (words []addr.Runtime, loading bool) {
	for _, text := range s.regions {
		inText := text.Start + addr.Runtime(code.offset-text.Offset)
		if !text.Executable || !text.Contains(inText) || !s.maps(t.file, text) {
			continue
		}
		at := inText + addr.Runtime(t.semaphore.Address-code.address)
		mapped := slices.ContainsFunc(s.regions, func(r procfs.Region) bool {
			return r.Contains(at) && r.Writable && r.File == text.File && r.OffsetOf(at) == t.semaphore.Offset
		})
		if !mapped {
			loading = true
		} else if !slices.Contains(words, at) {
			words = append(words, at)
		}
	}
	return words, loading
}

// change replaces the word at an address with what f makes of it. That is not atomic, but neither is the kernel's
// own change, and the program only reads it.
func (s *space) change(at addr.Runtime, f func(uint16) uint16) error {
	var word [2]byte
	if _, err := s.mem.ReadAt(word[:], int64(at)); err != nil {
		return err
	}
	old := binary.LittleEndian.Uint16(word[:])
	changed := f(old)
	if changed == old {
		return nil
	}
	// A write to a process that has just exited is empty, which os.File would take for a failure.
	_, err := unix.Pwrite(int(s.mem.Fd()), binary.LittleEndian.AppendUint16(nil, changed), int64(at))
	return err
}

// gone reports whether err says that the process has exited, or has unmapped the word.
func gone(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH) || errors.Is(err, syscall.EIO)
}
