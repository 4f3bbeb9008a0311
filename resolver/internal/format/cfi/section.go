package cfi

import (
	"debug/elf"
	"fmt"
	"slices"
	"sort"
	"sync"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/wire"
)

// section is an .eh_frame or a .debug_frame, which may be empty.
type section struct {
	file *elffile.File
	name string
	data []byte
	// loaded is the address of an .eh_frame.
	loaded addr.Link
	// index is the search table of .eh_frame_hdr, whose entries count from indexBase.
	index     []byte
	indexBase addr.Link

	cies sync.Map // by offset
	all  func() ([]FDE, error)
}

const (
	ehFrame    = ".eh_frame"
	ehFrameHdr = ".eh_frame_hdr"
	debugFrame = ".debug_frame"
	// indexEntrySize is that of two 4-byte distances: to a function, and to its FDE.
	indexEntrySize = 8
)

func newSection(f *elffile.File, name string) (*section, error) {
	s := &section{file: f, name: name}
	s.all = sync.OnceValues(s.readAll)
	var err error
	s.data, err = f.Section(name)
	return s, err
}

func openDebugFrame(f *elffile.File) (*section, error) { return newSection(f, debugFrame) }

func openEHFrame(f *elffile.File) (*section, error) {
	s, err := newSection(f, ehFrame)
	if header := f.SectionHeader(ehFrame); header != nil {
		if s.loaded = header.Addr; s.data == nil { // as in a separate debug file
			return s, err
		}
	}
	segment, ok := f.Segment(elf.PT_GNU_EH_FRAME)
	if !ok || segment.FileSize == 0 {
		return s, nil
	}
	c := wire.At(ehFrameHdr, f.Bytes(segment.Addr, int(min(segment.FileSize, elffile.MaxInflated))), 0)
	if version := c.U8(); version != 1 {
		c.Failf("its version is %d, not 1", version)
	}
	pointerEncoding, countEncoding, tableEncoding := encoding(c.U8()), encoding(c.U8()), encoding(c.U8())
	start := pointerEncoding.read(&c, segment.Addr, f.CPU.WordSize)
	if s.data == nil {
		s.loaded, s.data = start, f.BytesFrom(start)
	}
	if countEncoding != omitted && tableEncoding == dataRelative|signed4 {
		count := uint32(countEncoding.read(&c, segment.Addr, f.CPU.WordSize))
		s.index, s.indexBase = c.Bytes(uint64(count)*indexEntrySize), segment.Addr
	}
	return s, s.wrap(c.Err())
}

func (s *section) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.file.Name, err)
}

// indexEntry returns where a function starts, and the offset of its FDE.
func (s *section) indexEntry(i int) (start addr.Link, offset uint64) {
	c := wire.At(ehFrameHdr, s.index, uint64(i)*indexEntrySize)
	size := s.file.CPU.WordSize
	start = truncate(s.indexBase+addr.Link(c.Int(4)), size)
	return start, uint64(truncate(s.indexBase+addr.Link(c.Int(4)), size) - s.loaded)
}

func (s *section) indexed(i int) (fde FDE, live bool, err error) {
	_, offset := s.indexEntry(i)
	c := wire.At(s.name, s.data, offset)
	fde, live = s.readEntry(&c)
	return fde, live, c.Err()
}

func (s *section) find(a addr.Link) (fde FDE, found bool, err error) {
	if s.index == nil {
		all, err := s.all()
		if i := sort.Search(len(all), func(i int) bool { return all[i].Range.Low > a }); i > 0 {
			fde = all[i-1]
		}
		return fde, fde.Range.Contains(a), err
	}
	i := sort.Search(len(s.index)/indexEntrySize, func(i int) bool {
		start, _ := s.indexEntry(i)
		return start > a
	})
	// An empty FDE may share its start with the one that is wanted.
	for ; i > 0 && !found && err == nil; i-- {
		fde, found, err = s.indexed(i - 1)
	}
	return fde, found && fde.Range.Contains(a), err
}

// readAll returns all the FDEs. It uses the index where there is one, since without section headers nothing else says
// where .eh_frame ends.
func (s *section) readAll() ([]FDE, error) {
	var all []FDE
	for i := range len(s.index) / indexEntrySize {
		fde, live, err := s.indexed(i)
		if err != nil {
			return nil, err
		}
		if live {
			all = append(all, fde)
		}
	}
	c := wire.At(s.name, s.data, 0)
	for s.index == nil && c.More() {
		if peek := c; s.name == ehFrame && peek.U32() == 0 && !s.file.Has(ehFrame) {
			break
		}
		if fde, live := s.readEntry(&c); live {
			all = append(all, fde)
		}
	}
	slices.SortStableFunc(all, byStart)
	return all, c.Err()
}
