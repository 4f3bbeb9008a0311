package elffile

import (
	"debug/elf"

	"probescript/internal/addr"
)

// Segment is a program header.
type Segment struct {
	Type                     elf.ProgType
	Flags                    elf.ProgFlag
	Offset                   addr.Offset
	Addr                     addr.Link
	FileSize, MemSize, Align uint64
}

// stores reports whether the file holds the segment's byte at a.
func (s Segment) stores(a addr.Link) bool { return a >= s.Addr && uint64(a-s.Addr) < s.FileSize }

// Segment returns the first program header of a type, such as PT_TLS.
func (f *File) Segment(kind elf.ProgType) (Segment, bool) {
	for _, s := range f.Segments {
		if s.Type == kind {
			return s, true
		}
	}
	return Segment{}, false
}

// LoadAt returns the load segment that covers a in memory, as it does in .bss too.
func (f *File) LoadAt(a addr.Link) (Segment, bool) {
	for _, s := range f.Loads {
		if a >= s.Addr && uint64(a-s.Addr) < s.MemSize {
			return s, true
		}
	}
	return Segment{}, false
}

// FileOffset returns where the file holds the byte at a. It holds none for .bss.
func (f *File) FileOffset(a addr.Link) (addr.Offset, bool) {
	if s, ok := f.LoadAt(a); ok && s.stores(a) {
		return s.Offset + addr.Offset(a-s.Addr), true
	}
	return 0, false
}

// LinkAddress returns the address at which the byte at offset is loaded. Segments that share a page, as lld's do,
// are told apart by their exact bounds.
func (f *File) LinkAddress(offset addr.Offset) (addr.Link, bool) {
	for _, s := range f.Loads {
		if offset >= s.Offset && uint64(offset-s.Offset) < s.FileSize {
			return s.Addr + addr.Link(offset-s.Offset), true
		}
	}
	return 0, false
}

// Bytes returns up to n bytes that are loaded at a: fewer at the end of a segment, none where the file holds none.
func (f *File) Bytes(a addr.Link, n int) []byte {
	data := f.BytesFrom(a)
	return data[:max(0, min(n, len(data)))]
}

// BytesFrom returns the bytes from a to the end of its segment.
func (f *File) BytesFrom(a addr.Link) []byte {
	s, ok := f.LoadAt(a)
	if !ok || !s.stores(a) {
		return nil
	}
	data := f.contents(s)
	return data[min(uint64(a-s.Addr), uint64(len(data))):]
}

// contents returns as much of the segment as the file holds.
func (f *File) contents(s Segment) []byte {
	rest := f.image[min(uint64(s.Offset), uint64(len(f.image))):]
	size := min(s.FileSize, uint64(len(rest)))
	return rest[:size:size]
}

// Executable reports whether the file holds a byte for a, and it is mapped executable.
func (f *File) Executable(a addr.Link) bool {
	s, ok := f.LoadAt(a)
	return ok && s.Flags&elf.PF_X != 0 && len(f.BytesFrom(a)) > 0
}
