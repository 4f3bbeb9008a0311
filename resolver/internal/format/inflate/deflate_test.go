package inflate

import (
	"bytes"
	"compress/zlib"
	oracle "hash/adler32"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"probescript/test/fixture"
)

// sample returns about size bytes, with matches of every length and distance, and literals so uneven that some get long codes.
func sample(random *rand.Rand, size int) (data []byte) {
	for len(data) < size {
		switch random.IntN(3) {
		case 0:
			for range random.IntN(40) {
				data = append(data, byte(random.ExpFloat64()*12))
			}
		case 1:
			data = append(data, byte(random.Uint32()))
		default:
			distance := 1 + random.IntN(1<<random.IntN(16))
			for n := random.IntN(1 << random.IntN(10)); n > 0 && distance <= len(data); n-- {
				data = append(data, data[len(data)-distance])
			}
		}
	}
	return data
}

func pack(t testing.TB, data []byte, level int) []byte {
	var packed bytes.Buffer
	w, err := zlib.NewWriterLevel(&packed, level)
	fixture.Must(t, err)
	for part := range slices.Chunk(data, len(data)/2+1) {
		_, err = w.Write(part)
		fixture.Must(t, err)
		fixture.Must(t, w.Flush()) // an empty stored block, between others
	}
	fixture.Must(t, w.Close())
	return packed.Bytes()
}

// inflated decodes a whole stream that is said to have a size.
func inflated(packed []byte, size int) ([]byte, error) {
	extend, err := extendZlib(packed)
	if err != nil {
		return nil, err
	}
	return extend(make([]byte, 0, size), size)
}

func TestZlibGivesWhatWasPacked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 30, 1000, 300_000} {
		data := sample(random, size)
		// zlib itself gives a short text the fixed codes.
		dir := fixture.Dir(t, map[string]string{"data": string(data)})
		gzipped := fixture.Sh(t, dir, "gzip <data")
		sum := oracle.Checksum(data)
		streams := [][]byte{append([]byte("\x78\x01"+gzipped[10:len(gzipped)-8]), byte(sum>>24), byte(sum>>16), byte(sum>>8), byte(sum))}
		for _, level := range []int{zlib.HuffmanOnly, zlib.NoCompression, zlib.BestSpeed, zlib.DefaultCompression} {
			streams = append(streams, pack(t, data, level))
		}
		for i, packed := range streams {
			if got, err := inflated(packed, len(data)); err != nil || !bytes.Equal(got, data) {
				t.Errorf("stream %d of %d bytes: got %d, %v", i, len(data), len(got), err)
			}
			for _, wrong := range []int{len(data) - 1, len(data) + 1} {
				if _, err := inflated(packed, max(wrong, 0)); err == nil && wrong >= 0 {
					t.Errorf("stream %d of %d bytes passes for one of %d", i, len(data), wrong)
				}
			}
		}
	}
}

func TestAdler32AtItsLargestSums(t *testing.T) {
	data := bytes.Repeat([]byte{0xff}, 3<<20+5)
	if got, want := adler32(adler32(1, data[:3]), data[3:]), oracle.Checksum(data); got != want {
		t.Errorf("got %#x, want %#x", got, want)
	}
}

// checkAgainstZlib demands that what compress/zlib takes is taken, and gives the same.
func checkAgainstZlib(t *testing.T, packed []byte) {
	const most = 1 << 13
	r, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil || packed[1]&0x20 != 0 { // a preset dictionary
		if _, err := extendZlib(packed); err == nil {
			t.Errorf("the header of %x was taken", packed)
		}
		return
	}
	want, err := io.ReadAll(io.LimitReader(r, most))
	if got, ours := inflated(packed, len(want)); err == nil && len(want) < most && (ours != nil || !bytes.Equal(got, want)) {
		t.Errorf("%x gave %d bytes, %v; want %d", packed, len(got), ours, len(want))
	}
}

func TestADamagedStreamIsRefusedOrUnharmed(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	data := sample(random, 2000)
	good := pack(t, data, zlib.DefaultCompression)
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 1 << random.IntN(8)
		if got, err := inflated(flipped, len(data)); err == nil && !bytes.Equal(got, data) {
			t.Errorf("a bit of byte %d gave other data", i)
		}
		if _, err := inflated(good[:i], len(data)); err == nil {
			t.Errorf("%d bytes of %d were taken", i, len(good))
		}
	}
}

func FuzzZlib(f *testing.F) {
	for _, size := range []int{10, 500} {
		f.Add(pack(f, sample(rand.New(rand.NewPCG(5, 6)), size), zlib.DefaultCompression))
	}
	f.Fuzz(checkAgainstZlib)
}
