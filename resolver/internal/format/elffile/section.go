package elffile

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/inflate"
	"probescript/resolver/internal/format/lazy"
	"probescript/resolver/internal/format/wire"
)

// MaxInflated is the most that a compressed section may hold, in bytes.
const MaxInflated = 1<<31 - 1

var inflaters = map[elf.CompressionType]func(packed []byte, size, wanted int) *inflate.Stream{
	elf.COMPRESS_ZLIB: inflate.OpenZlib, elf.COMPRESS_ZSTD: inflate.OpenZstd,
}

// Section is a section header.
type Section struct {
	Name   string
	Type   elf.SectionType
	Flags  elf.SectionFlag
	Addr   addr.Link
	Offset addr.Offset
	// Size is the size in the file, before inflating.
	Size uint64

	file  *File
	link  uint32
	info  uint32
	align uint64

	contents lazy.Value[outcome[contents]]
	// checksum is that of the stored bytes when they were first inflated, or nil.
	checksum *uint32
}

// contents is the bytes of a section that is stored as it is, or else the stream that begins at an offset in it.
type contents struct {
	plain    []byte
	stream   *inflate.Stream
	streamAt uint64
}

// Is reports whether the section has this name, taking .zdebug_x for .debug_x.
func (s *Section) Is(name string) bool {
	return s.Name == name || s.isZdebug() && strings.HasPrefix(name, ".debug") && s.Name[2:] == name[1:]
}

func (s *Section) isZdebug() bool { return strings.HasPrefix(s.Name, ".zdebug") }

// IsCompressed reports whether the section's contents take memory of their own, and are not a part of the file's image.
func (s *Section) IsCompressed() bool { return s.Flags&elf.SHF_COMPRESSED != 0 || s.isZdebug() }

func (s *Section) label() string { return cmp.Or(s.Name, "a section") }

// SectionHeader returns the first section of this name, or nil.
func (f *File) SectionHeader(name string) *Section {
	return f.findSection(func(s *Section) bool { return s.Is(name) })
}

// SectionAt returns the section that is loaded at a, or nil.
func (f *File) SectionAt(a addr.Link) *Section {
	return f.findSection(func(s *Section) bool {
		return s.Flags&(elf.SHF_ALLOC|elf.SHF_TLS) == elf.SHF_ALLOC && a >= s.Addr && uint64(a-s.Addr) < s.Size
	})
}

func (f *File) findSection(match func(*Section) bool) *Section {
	if i := slices.IndexFunc(f.Sections, match); i >= 0 {
		return f.Sections[i]
	}
	return nil
}

// Has reports whether the file holds contents for the named section.
func (f *File) Has(name string) bool {
	s := f.SectionHeader(name)
	return s != nil && s.Type != elf.SHT_NOBITS && s.Size > 0
}

// Section returns the Data of the first section of this name. One that is absent gives nil and no error.
func (f *File) Section(name string) ([]byte, error) {
	if s := f.SectionHeader(name); s != nil {
		return s.Data()
	}
	return nil, nil
}

// Data returns the section's contents, which are nil for SHT_NOBITS. The first call inflates a compressed section,
// and other callers wait for it.
func (s *Section) Data() ([]byte, error) { return s.Prefix(MaxInflated) }

// Prefix is Data for a caller that needs only the first n bytes, though it may get more. A compressed section is inflated little
// further than that, from a copy that no later change to the file affects.
func (s *Section) Prefix(n uint64) ([]byte, error) {
	wanted := int(min(n, MaxInflated))
	opened := s.contents.Get(func() (opened outcome[contents]) {
		s.file.closing.RLock()
		defer s.file.closing.RUnlock()
		if catchFault(func() { opened.value, opened.err = s.open(wanted) }) {
			opened.err = errors.New("it was cut short while it was being read; try again once it is whole")
		}
		return opened
	})
	if opened.value.stream == nil {
		return opened.value.plain, s.file.wrap(opened.err)
	}
	data, err := opened.value.stream.Prefix(wanted)
	if err != nil {
		return nil, s.file.wrap(wire.Errorf(s.label(), opened.value.streamAt, "it cannot be inflated: %v", err))
	}
	return data, nil
}

// stored returns the section as it is in the file.
func (s *Section) stored() ([]byte, error) {
	if s.file.image == nil {
		return nil, fs.ErrClosed
	}
	if s.Type == elf.SHT_NOBITS {
		return nil, nil
	}
	c := wire.At("", s.file.image, uint64(s.Offset))
	data := c.Bytes(s.Size)
	if c.Err() != nil {
		return nil, wire.Errorf(s.label(), 0, "its %d bytes at %v reach past the end of the file", s.Size, s.Offset)
	}
	return data, nil
}

func (s *Section) open(wanted int) (contents, error) {
	data, err := s.stored()
	if len(data) == 0 {
		return contents{}, err
	}
	sum := func() uint32 { return crc32.ChecksumIEEE(data) }
	if s.checksum != nil && sum() != *s.checksum {
		return contents{}, fmt.Errorf("its %s has been overwritten since it was first read", s.label())
	}
	c := wire.At(s.label(), data, 0)
	method, size := elf.COMPRESS_ZLIB, uint64(0)
	switch {
	case s.Flags&elf.SHF_COMPRESSED != 0: // Elf_Chdr, whose fields take a word each
		method, size = elf.CompressionType(uint32(s.file.word(&c))), s.file.word(&c)
		s.file.word(&c) // ch_addralign
	case s.isZdebug() && len(data) >= 12 && string(data[:4]) == "ZLIB":
		size = binary.BigEndian.Uint64(c.Bytes(12)[4:])
	default:
		return contents{plain: data}, nil
	}
	if c.Err() != nil {
		return contents{}, c.Err()
	}
	if size > MaxInflated {
		return contents{}, fmt.Errorf("%s says it inflates to %d bytes; the limit is 2 GiB", s.label(), size)
	}
	// Many sections can share one stream, so the limit is on their sum.
	if limit := inflate.Limit(len(s.file.image)); s.checksum == nil && s.file.inflated.Add(size) > uint64(limit) {
		s.file.inflated.Add(-size)
		return contents{}, fmt.Errorf("%s says it inflates to %d bytes; for a file of this size the limit is %d MiB in all; "+
			"objcopy --decompress-debug-sections makes a sound file readable", s.label(), size, limit>>20)
	}
	if inflaters[method] == nil {
		return contents{}, wire.Errorf(s.label(), 0, "compression method %d is unknown", method)
	}
	if s.checksum == nil {
		s.checksum = new(sum())
	}
	defer s.file.Release(data)
	return contents{stream: inflaters[method](data[c.Pos():], int(size), wanted), streamAt: c.Pos()}, nil
}
