// Package inflate decompresses what a file holds, within limits that the file cannot raise.
//
// [Limit] says how much a file of some size may inflate to, and [Method.Read] stops at a limit. A [Stream] inflates
// no further than it is read. No decoder is given more memory than its format's highest level asks for.
package inflate

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	// Any file may inflate to floor bytes, and a larger one to maxRatio times its size. Debug files and modules reach
	// a ratio of about 10, and runs of zeros one of 1,000 or more.
	floor, maxRatio = 64 << 20, 100
	// usualRatio bounds the first allocation, as a multiple of the compressed bytes.
	usualRatio = 16
	// maxZstdWindow is the window of zstd's highest level. The decoder allocates what a frame asks for.
	maxZstdWindow = 128 << 20
)

// Limit returns the most that so many compressed bytes may inflate to.
func Limit(packed int) int { return max(floor, maxRatio*packed) }

// ErrTooLarge is wrapped by the error for a stream that goes on past the limit.
var ErrTooLarge = errors.New("it inflates past the limit")

// Method is a format of compressed data.
type Method func(packed []byte) (io.ReadCloser, error)

// Zlib is the Method of RFC 1950.
func Zlib(packed []byte) (io.ReadCloser, error) { return zlib.NewReader(bytes.NewReader(packed)) }

// Gzip is the Method of RFC 1952.
func Gzip(packed []byte) (io.ReadCloser, error) { return gzip.NewReader(bytes.NewReader(packed)) }

// Zstd is the Method of RFC 8878.
func Zstd(packed []byte) (io.ReadCloser, error) {
	r, err := zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return r.IOReadCloser(), nil
}

// Read inflates all of packed, to at most limit bytes. A stream of an unusual ratio is measured before it is kept, so
// one that is refused takes little memory.
func (m Method) Read(packed []byte, limit int) ([]byte, error) {
	out := make([]byte, min(limit, usualRatio*len(packed)))
	size, err := m.fill(out, packed, limit)
	if err == nil && size > len(out) {
		out = make([]byte, size)
		size, err = m.fill(out, packed, size)
	}
	if err != nil {
		return nil, err
	}
	return out[:size], nil
}

// fill puts the start of the stream in out, and returns the size of the whole.
func (m Method) fill(out, packed []byte, limit int) (size int, err error) {
	r, err := m(packed)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	spill := make([]byte, 32<<10)
	for err == nil && size <= limit {
		into := spill
		if size < len(out) {
			into = out[size:]
		}
		var n int
		n, err = r.Read(into)
		size += n
	}
	switch {
	case size > limit:
		return 0, fmt.Errorf("%w of %d MiB", ErrTooLarge, limit>>20)
	case !errors.Is(err, io.EOF):
		return 0, err
	}
	return size, nil
}
