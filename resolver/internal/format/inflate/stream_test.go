package inflate

import (
	"bytes"
	"compress/zlib"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// eachFormat runs a test on three and a half steps of data.
func eachFormat(t *testing.T, test func(t *testing.T, open func([]byte, int, int) *Stream, data, packed []byte)) {
	data := sample(rand.New(rand.NewPCG(1, 2)), 3*step+step/2)
	t.Run("zlib", func(t *testing.T) { test(t, OpenZlib, data, pack(t, data, zlib.BestSpeed)) })
	t.Run("zstd", func(t *testing.T) { test(t, OpenZstd, data, zstd.EncodeTo(nil, data)) })
}

func TestAStreamIsInflatedAsFarAsItIsRead(t *testing.T) {
	eachFormat(t, func(t *testing.T, open func([]byte, int, int) *Stream, data, packed []byte) {
		s := open(packed, len(data), step+1)
		clear(packed)
		if got, err := s.Prefix(1); err != nil || len(got) <= step || len(got) > 3*step || !bytes.HasPrefix(data, got) {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
		var readers sync.WaitGroup
		for _, n := range []int{2*step + 1, 3 * step, len(data), 2 * len(data)} {
			readers.Go(func() {
				if got, err := s.Prefix(n); err != nil || len(got) < min(n, len(data)) || !bytes.HasPrefix(data, got) {
					t.Errorf("for %d bytes: got %d, %v", n, len(got), err)
				}
			})
		}
		readers.Wait()
	})
}

func TestDamageToAStreamIsFoundByItsEnd(t *testing.T) {
	eachFormat(t, func(t *testing.T, open func([]byte, int, int) *Stream, data, packed []byte) {
		changed := bytes.Clone(packed)
		changed[len(changed)-1]++
		for name, c := range map[string]struct {
			packed []byte
			size   int
		}{
			"checksum": {changed, len(data)}, "cut short": {packed[:len(packed)-100], len(data)}, "no header": {packed[1:], len(data)},
			"longer": {packed, len(data) - 1}, "shorter": {packed, len(data) + 1}, "said to be empty": {packed, 0}, "said to be huge": {packed, 1 << 30},
		} {
			s := open(c.packed, c.size, 1)
			for _, n := range []int{c.size, 1} {
				if got, err := s.Prefix(n); err == nil || len(got) > 0 {
					t.Errorf("%s, for %d bytes: got %d, %v", name, n, len(got), err)
				}
			}
		}
	})
}
