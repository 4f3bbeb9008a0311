package procs

import (
	"debug/elf"

	"probescript/internal/addr"
)

// Segments are the executable PT_LOAD segments of a file.
type Segments []elf.ProgHeader

// ReadSegments reads them from an ELF file.
func ReadSegments(path string) (Segments, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var code Segments
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			code = append(code, p.ProgHeader)
		}
	}
	return code, nil
}

// Link returns the link address of the first of size bytes that are mapped executable from offset on. A mapping
// begins at a page, and so may begin before its segment.
func (s Segments) Link(offset addr.Offset, size uint64) (addr.Link, bool) {
	for _, p := range s {
		if at := uint64(offset); at < p.Off+p.Filesz && p.Off < at+size {
			return addr.Link(p.Vaddr + at - p.Off), true
		}
	}
	return 0, false
}
