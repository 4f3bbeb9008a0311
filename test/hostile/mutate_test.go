package hostile

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// part is a stretch of a file that is worth damaging.
type part struct {
	name        string
	start, size int
}

// specimen is a sound file, and what the standard library says of its structure.
type specimen struct {
	image []byte
	parts []part
	// dies are the offsets of the DIEs in the unit that has walk, from its start. links are the places in the file
	// that seem to refer to one.
	dies  []uint32
	links []link
}

// link is a DW_FORM_ref4 at an offset in the file, within the DIE of this index.
type link struct{ at, owner int }

var interesting = regexp.MustCompile(`^\.(z?debug_|note|rel|eh_frame|gnu_debug|go|ARM|dyn|symtab|strtab|shstrtab|text|modinfo)`)

func examine(t *testing.T, path string) *specimen {
	t.Helper()
	image, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	f, err := elf.NewFile(bytes.NewReader(image))
	if err != nil { // a compressed module
		return &specimen{image: image, parts: []part{{"the stream", 0, len(image)}}}
	}
	s := &specimen{image: image, parts: []part{{"the ELF header", 16, 36}}}
	table, entry := int(binary.LittleEndian.Uint64(image[0x28:])), 64
	if f.Class == elf.ELFCLASS32 {
		table, entry = int(binary.LittleEndian.Uint32(image[0x20:])), 40
	}
	headers := part{"the section headers", table, entry * len(f.Sections)}
	s.parts = append(s.parts, headers, headers, headers, part{"the program headers", 52, 12 + 56*len(f.Progs)})
	for _, section := range f.Sections {
		if !interesting.MatchString(section.Name) || section.FileSize == 0 || section.Type == elf.SHT_NOBITS {
			continue
		}
		s.parts = append(s.parts, part{section.Name, int(section.Offset), int(section.FileSize)})
		if section.Name == ".debug_info" && section.Flags&elf.SHF_COMPRESSED == 0 {
			s.findLinks(f, int(section.Offset))
		}
	}
	return s
}

// findLinks also makes the unit that has walk a part of its own, since a large program has many others.
func (s *specimen) findLinks(f *elf.File, section int) {
	data, err := f.DWARF()
	if err != nil {
		return
	}
	var entries []*dwarf.Entry
	found := false
	for r := data.Reader(); ; {
		e, _ := r.Next()
		if e == nil || e.Tag == dwarf.TagCompileUnit && found {
			break
		} else if e.Tag == dwarf.TagCompileUnit {
			entries = nil
		}
		if e.Tag != 0 {
			name, _ := e.Val(dwarf.AttrName).(string)
			entries, found = append(entries, e), found || strings.TrimPrefix(name, "main.") == "walk"
		}
	}
	if !found {
		return
	}
	unit := int(entries[0].Offset) - 11 // the size of a header before DWARF 5
	if s.image[section+unit+4] != 4 {
		unit--
	}
	for _, e := range entries {
		s.dies = append(s.dies, uint32(int(e.Offset)-unit))
	}
	for i, e := range entries[:len(entries)-1] {
		for at := section + int(e.Offset) + 1; at+4 <= section+int(entries[i+1].Offset); at++ {
			if slices.Contains(s.dies, binary.LittleEndian.Uint32(s.image[at:])) {
				s.links = append(s.links, link{at, i})
			}
		}
	}
	own := part{"the unit", section + unit, int(s.dies[len(s.dies)-1])}
	s.parts = append(s.parts, own, own, own, own)
}

// damage returns a damaged copy, and says what was done to it.
func (s *specimen) damage(random *rand.Rand) (image []byte, what string) {
	image = slices.Clone(s.image)
	p := s.parts[random.IntN(len(s.parts))]
	place := func() int {
		if random.IntN(4) == 0 { // where a section has its own header
			return p.start + random.IntN(min(p.size, 32))
		}
		return p.start + random.IntN(p.size)
	}
	switch kind := random.IntN(20); {
	case kind == 0:
		return image[:place()], "cut in " + p.name
	case kind < 5 && len(s.links) > 0:
		for range 1 + random.IntN(4) {
			l := s.links[random.IntN(len(s.links))]
			target := []int{l.owner, max(0, l.owner-1-random.IntN(4)), random.IntN(len(s.dies))}[random.IntN(3)]
			binary.LittleEndian.PutUint32(image[l.at:], s.dies[target])
		}
		return image, "references turned on their own DIEs or on others"
	case kind < 7:
		copy(image[place():], append(bytes.Repeat([]byte{0xff}, 2+random.IntN(8)), byte(random.IntN(0x80))))
		return image, "a huge LEB128 in " + p.name
	case kind < 13:
		width := 2 << random.IntN(3)
		at := p.start + (place()-p.start)&^(width-1)
		values := []uint64{0, 1, 1<<(8*width-1) - 1, 1 << (8*width - 1), 1<<(8*width-2) - 8, ^uint64(0), ^uint64(3), -uint64(width + 8),
			uint64(len(image)), uint64(p.size), uint64(at - p.start), uint64(at), random.Uint64N(40)}
		value := values[random.IntN(len(values))]
		copy(image[at:], binary.LittleEndian.AppendUint64(nil, value)[:width])
		return image, fmt.Sprintf("%#x in %d bytes at %#x, in %s", value, width, at, p.name)
	}
	for range 1 + random.IntN(6+p.size/500) {
		at := place()
		image[at] = []byte{0, 0xff, '\x1b', byte(random.Uint32()), image[at] ^ 1<<random.IntN(8)}[random.IntN(5)]
	}
	return image, "bytes changed in " + p.name
}
