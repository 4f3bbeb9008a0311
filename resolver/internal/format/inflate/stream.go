package inflate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// step is how much a Stream inflates at a time. One that is no longer than this is checked whole before any of it is used.
const step = 1 << 20

func wrongSize(size int) error {
	return fmt.Errorf("it does not hold the %d bytes that its header says", size)
}

// Stream is compressed data of a known size, which is inflated only as far as it is read. It is safe for concurrent use.
type Stream struct {
	progress atomic.Pointer[progress]

	mu     sync.Mutex
	extend extender
}

// progress is what has been inflated, with room for exactly the rest, or else why there is nothing.
type progress struct {
	data []byte
	err  error
}

// extender appends to data until that has at least n bytes. When it fills the capacity, it checks that the stream ends there.
type extender func(data []byte, n int) ([]byte, error)

// OpenZlib returns the stream that inflates packed to size bytes, of which the first wanted will be read at once. It keeps no
// reference to packed.
func OpenZlib(packed []byte, size, wanted int) *Stream {
	return open(Zlib, extendZlib, packed, size, wanted)
}

// OpenZstd is OpenZlib for Zstd.
func OpenZstd(packed []byte, size, wanted int) *Stream {
	return open(Zstd, Method(Zstd).extender, packed, size, wanted)
}

func open(m Method, begin func(packed []byte) (extender, error), packed []byte, size, wanted int) *Stream {
	s, p := &Stream{}, &progress{}
	s.progress.Store(p)
	if size == 0 || size > usualRatio*len(packed) { // Read measures it before it takes the memory
		data, err := m.Read(packed, size)
		if errors.Is(err, ErrTooLarge) || err == nil && len(data) != size {
			data, err = nil, wrongSize(size)
		}
		p.data, p.err = data[:len(data):len(data)], err
		return s
	}
	if wanted = max(wanted, step); wanted < size {
		packed = bytes.Clone(packed)
	}
	if s.extend, p.err = begin(packed); p.err == nil {
		p.data = make([]byte, 0, size)
	}
	_, _ = s.Prefix(wanted) // it keeps the error
	return s
}

// Prefix returns at least the first n bytes, or all if there are fewer. Once damage has been met, it fails for any n.
func (s *Stream) Prefix(n int) ([]byte, error) {
	for {
		p := s.progress.Load()
		if len(p.data) >= min(n, cap(p.data)) {
			return p.data[:len(p.data):len(p.data)], p.err
		}
		s.advance(p)
	}
}

// advance inflates one more step, unless another goroutine has done so meanwhile.
func (s *Stream) advance(from *progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress.Load() != from {
		return
	}
	start, end := len(from.data), min(len(from.data)+step, cap(from.data))
	if cap(from.data) > step { // then it begins at a page
		_ = unix.Madvise(from.data[start&^(os.Getpagesize()-1):end], unix.MADV_POPULATE_WRITE) // this costs less than the faults
	}
	data, err := s.extend(from.data, end)
	if len(data) == cap(data) {
		s.extend = nil
	}
	s.progress.Store(&progress{data, err})
}

// extender returns that of a decoder which has nothing to close.
func (m Method) extender(packed []byte) (extender, error) {
	r, err := m(packed)
	return func(data []byte, n int) ([]byte, error) {
		_, err := io.ReadFull(r, data[len(data):n])
		var extra int64
		if err == nil && n == cap(data) { // a decoder verifies its checksum at the end
			extra, err = io.Copy(io.Discard, io.LimitReader(r, 1))
		}
		switch {
		case extra > 0, errors.Is(err, io.EOF):
			return nil, wrongSize(cap(data))
		case err != nil:
			return nil, err
		}
		return data[:n], nil
	}, err
}
