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

func TestZlibIntoGivesWhatWasPacked(t *testing.T) {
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
			for _, spare := range []int{0, 100} {
				out := make([]byte, len(data)+spare)
				if n, ok := zlibInto(out, packed); !ok || !bytes.Equal(out[:n], data) {
					t.Errorf("stream %d of %d bytes, with %d to spare: got %d, %t", i, len(data), spare, n, ok)
				}
			}
			if _, ok := zlibInto(make([]byte, max(len(data)-1, 0)), packed); ok && len(data) > 0 {
				t.Errorf("stream %d of %d bytes fits in one less", i, len(data))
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
	out := make([]byte, 1<<13)
	n, ok := zlibInto(out, packed)
	r, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil || packed[1]&0x20 != 0 { // a preset dictionary
		if ok {
			t.Errorf("the header of %x was taken", packed)
		}
		return
	}
	want, err := io.ReadAll(io.LimitReader(r, int64(len(out))))
	if err == nil && len(want) < len(out) && (!ok || !bytes.Equal(out[:n], want)) {
		t.Errorf("%x gave %d bytes, %t; want %d", packed, n, ok, len(want))
	}
}

func TestADamagedStreamIsRefusedOrUnharmed(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	data := sample(random, 2000)
	good, out := pack(t, data, zlib.DefaultCompression), make([]byte, 2*len(data))
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 1 << random.IntN(8)
		if n, ok := zlibInto(out, flipped); ok && !bytes.Equal(out[:n], data) {
			t.Errorf("a bit of byte %d gave other data", i)
		}
		if _, ok := zlibInto(out, good[:i]); ok {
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
