// Package sdt reads SDT (USDT) markers: the notes that <sys/sdt.h> leaves in .note.stapsdt, and their operands.
//
// [Read] returns the markers of a file, and [Marker.Counter] the semaphore that enables one. [Operand] turns the
// assembler syntax of an argument into a type and a location.
package sdt

import (
	"debug/elf"
	"fmt"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/wire"
)

// Marker is one site of a marker.
type Marker struct {
	Provider, Name string
	At             addr.Link
	// Semaphore is 0 if it has none.
	Semaphore addr.Link
	// Operands are its arguments as the assembler saw them, such as "-4@%edi".
	Operands []string
}

func (m Marker) String() string { return "%" + m.Provider + ":" + m.Name }

const (
	noteSection = ".note.stapsdt"
	noteType    = 3
)

// Read returns the markers of a file.
func Read(f *elffile.File) ([]Marker, error) {
	notes, err := f.Notes(noteSection)
	if err != nil {
		return nil, err
	}
	var markers []Marker
	for _, note := range notes {
		if note.Name != "stapsdt" || note.Type != noteType {
			continue
		}
		in := wire.At(noteSection, note.Desc, 0)
		word := func() addr.Link { return addr.Link(in.Uint(f.CPU.WordSize)) }
		at, base, semaphore := word(), word(), word()
		m := Marker{Provider: string(in.CString()), Name: string(in.CString()), Operands: split(string(in.CString()))}
		if in.Err() != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, wire.Errorf(noteSection, note.Offset, "a marker's note is cut short"))
		}
		// Prelinking moves a file and leaves its notes as they were.
		var moved addr.Link
		if now := f.SectionHeader(".stapsdt.base"); now != nil && base != 0 {
			moved = now.Addr - base
		}
		if m.At = at + moved; f.CPU.Machine == elf.EM_ARM {
			m.At &^= 1
		}
		if semaphore != 0 {
			m.Semaphore = semaphore + moved
		}
		markers = append(markers, m)
	}
	return markers, nil
}

// Counter returns the marker's semaphore as a back end needs it.
func (m Marker) Counter(f *elffile.File) (plan.Semaphore, error) {
	if m.Semaphore == 0 {
		return plan.Semaphore{}, nil
	}
	own, mapped := f.LoadAt(m.Semaphore)
	if !mapped || own.Flags&elf.PF_W == 0 || m.Semaphore%2 != 0 {
		return plan.Semaphore{}, fmt.Errorf("its semaphore, at %v, is not an aligned word of writable memory", m.Semaphore)
	}
	offset, inFile := f.FileOffset(m.Semaphore)
	s := plan.Semaphore{Address: m.Semaphore, Offset: offset, Ambiguous: !inFile}
	// The kernel raises the word in the first writable mapping of its file offset, and mappings are whole pages.
	for _, other := range f.Loads {
		page := addr.Offset(min(max(other.Align, 4<<10), 64<<10))
		if f.CPU.ReturnAddressSize > 0 { // x86 has one page size
			page = 4 << 10
		}
		first, end := other.Offset&^(page-1), (other.Offset+addr.Offset(other.FileSize)+page-1)&^(page-1)
		if other != own && other.Flags&elf.PF_W != 0 && first <= offset && offset < end {
			s.Ambiguous = true
		}
	}
	return s, nil
}
