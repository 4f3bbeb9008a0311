package elffile

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Release takes a part of the mapping out of this process's memory, until it is next read. It ignores other bytes.
func (f *File) Release(part []byte) {
	const page = 64 << 10 // the largest
	start := uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(f.image)))
	if f.mapped && start < uintptr(len(f.image)) {
		_ = unix.Madvise(f.image[start&^(page-1):int(start)+len(part)], unix.MADV_DONTNEED) // it is only advice
	}
}

// ReleasePointers frees the result of Pointers, until it is next asked for.
func (f *File) ReleasePointers() { f.pointers.Drop() }

// Release frees the inflated contents of a section, until they are next asked for. Data then fails if the file has been
// overwritten with others.
func (s *Section) Release() { s.contents.Drop() }
