package debugfile

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"

	"probescript/resolver/internal/object"
	"probescript/resolver/internal/wire"
)

// maxMiniDebugInfo is the most that .gnu_debugdata may hold, in bytes.
const maxMiniDebugInfo = 256 << 20

// mergeSymbols takes a program and its debug file, if it has one. If not, its MiniDebugInfo stands in.
func mergeSymbols(files []*object.File) ([]object.Symbol, error) {
	own, err := files[0].Symbols()
	if err != nil {
		return nil, err
	}
	var debug *object.File
	if len(files) > 1 {
		debug = files[1]
	} else if debug, err = miniDebugInfo(files[0]); debug == nil {
		return own, err
	}
	more, err := debug.Symbols()
	if err != nil {
		return nil, err
	}
	return object.MergeSymbols(own, more), nil
}

// miniDebugInfo returns the ELF file of symbols that .gnu_debugdata holds, or nil.
func miniDebugInfo(f *object.File) (*object.File, error) {
	const section = ".gnu_debugdata"
	packed, err := f.Section(section)
	if len(packed) == 0 {
		return nil, err
	}
	if offset, found := findHugeDictionary(packed); found {
		return nil, fmt.Errorf("%s: %w", f.Path, wire.Errorf(section, offset, "it asks for a dictionary past the limit of 64 MiB"))
	}
	var image []byte
	r, err := xz.NewReader(bytes.NewReader(packed))
	if err == nil {
		image, err = io.ReadAll(io.LimitReader(r, maxMiniDebugInfo+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, wire.Errorf(section, 0, "it cannot be inflated: %v", err))
	}
	if len(image) > maxMiniDebugInfo {
		return nil, fmt.Errorf("%s: %s inflates past the limit of %d MiB", f.Path, section, maxMiniDebugInfo>>20)
	}
	return object.Parse(fmt.Sprintf("%s (%s)", f.Path, section), image)
}

// findHugeDictionary looks for a block header that asks for more than xz -9 does, since the decoder would allocate it
// at once. A header starts at a multiple of four bytes and ends in its CRC (The .xz File Format, sections 3.1 and 5.3.1).
func findHugeDictionary(packed []byte) (offset uint64, found bool) {
	const (
		sizeFlags    = 0xc0 // each says that a size comes before the filter
		lzma2        = 0x21
		dictionary64 = 28
	)
	for ; offset+12 <= uint64(len(packed)); offset += 4 {
		end := offset + 4*uint64(packed[offset])
		if end+4 > uint64(len(packed)) {
			continue
		}
		c, crc := wire.At("", packed[offset:end], 1), wire.At("", packed, end)
		for flags := c.U8() & sizeFlags; flags != 0; flags &= flags - 1 {
			c.ULEB()
		}
		if c.ULEB() == lzma2 && c.ULEB() == 1 && c.U8() > dictionary64 && crc.U32() == crc32.ChecksumIEEE(packed[offset:end]) {
			return offset, true
		}
	}
	return 0, false
}
