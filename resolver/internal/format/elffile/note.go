package elffile

import (
	"bytes"
	"debug/elf"

	"probescript/resolver/internal/format/wire"
)

// Note is an ELF note.
type Note struct {
	Name string
	Type uint32
	Desc []byte
	// Offset is where Desc begins in the section.
	Offset uint64
}

// Notes returns the notes of the named section; with an error, those before the damage.
func (f *File) Notes(section string) ([]Note, error) {
	s := f.SectionHeader(section)
	if s == nil {
		return nil, nil
	}
	data, err := s.Data()
	if err != nil {
		return nil, err
	}
	notes, err := readNotes(wire.At(section, data, 0), s.align)
	return notes, f.wrap(err)
}

func readNotes(c wire.Cursor, align uint64) ([]Note, error) {
	if align != 8 {
		align = 4
	}
	pad := func() { c.Skip(min(-c.Pos()%align, c.Left())) }
	var notes []Note
	for c.More() {
		nameSize, descSize, kind := c.Uint(4), c.Uint(4), c.U32()
		name := bytes.TrimRight(c.Bytes(nameSize), "\x00")
		pad()
		offset, desc := c.Pos(), c.Bytes(descSize)
		pad()
		if c.Err() == nil {
			notes = append(notes, Note{string(name), kind, desc, offset})
		}
	}
	return notes, c.Err()
}

// BuildIDIn returns the build id among some notes, or nil. A damaged note counts as none.
func BuildIDIn(data []byte, align uint64) []byte {
	const ntGNUBuildID = 3
	notes, _ := readNotes(wire.At("", data, 0), align)
	for _, n := range notes {
		if n.Name == "GNU" && n.Type == ntGNUBuildID && len(n.Desc) > 0 {
			return bytes.Clone(n.Desc)
		}
	}
	return nil
}

// findBuildID looks in the sections first: a separate debug file's program headers may describe another layout.
func (f *File) findBuildID() []byte {
	for _, s := range f.Sections {
		if s.Type == elf.SHT_NOTE {
			data, _ := s.stored()
			if id := BuildIDIn(data, s.align); id != nil {
				return id
			}
		}
	}
	for _, s := range f.Segments {
		if s.Type == elf.PT_NOTE {
			if id := BuildIDIn(f.contents(s), s.Align); id != nil {
				return id
			}
		}
	}
	return nil
}
