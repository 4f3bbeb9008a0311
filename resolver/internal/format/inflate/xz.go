package inflate

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"

	"probescript/resolver/internal/format/wire"
)

// XZ is the Method of xz(1).
func XZ(packed []byte) (io.ReadCloser, error) {
	if offset, found := findHugeDictionary(packed); found {
		return nil, fmt.Errorf("the block at offset %#x asks for a dictionary past the limit of 64 MiB", offset)
	}
	r, err := xz.NewReader(bytes.NewReader(packed))
	return io.NopCloser(r), err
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
