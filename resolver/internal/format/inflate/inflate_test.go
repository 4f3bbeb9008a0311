package inflate

import (
	"errors"
	"strings"
	"testing"

	"probescript/test/fixture"
)

func TestAStreamIsReadUpToItsLimit(t *testing.T) {
	const size = 3 << 20
	for tool, method := range map[string]Method{"gzip": Gzip, "xz -0": XZ, "zstd": Zstd} {
		packed := []byte(fixture.Sh(t, ".", "yes | head -c 3M | "+tool))
		if got, err := method.Read(packed, size); err != nil || string(got) != strings.Repeat("y\n", size/2) {
			t.Errorf("%s: got %d bytes, %v", tool, len(got), err)
		}
		if _, err := method.Read(packed, size-1); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s, one byte past the limit: got %v", tool, err)
		}
		if _, err := method.Read(packed[:len(packed)/2], size); err == nil || errors.Is(err, ErrTooLarge) {
			t.Errorf("%s, cut short: got %v", tool, err)
		}
	}
}

func TestADecoderGetsNoMoreMemoryThanTheHighestLevel(t *testing.T) {
	for _, c := range []struct {
		method          Method
		highest, beyond string
	}{{XZ, "xz --lzma2=preset=0,dict=64MiB", "xz --lzma2=preset=0,dict=96MiB"}, {Zstd, "zstd --long=27", "zstd --long=28"}} {
		if got, err := c.method.Read([]byte(fixture.Sh(t, ".", "echo text | "+c.highest)), 5); string(got) != "text\n" {
			t.Errorf("%s: got %q, %v", c.highest, got, err)
		}
		if _, err := c.method.Read([]byte(fixture.Sh(t, ".", "echo text | "+c.beyond)), 5); err == nil {
			t.Errorf("%s was taken", c.beyond)
		}
	}
}

func FuzzXZ(f *testing.F) {
	f.Add([]byte(fixture.Sh(f, ".", "seq 100 | xz -0 --block-size=100")))
	f.Fuzz(func(t *testing.T, packed []byte) {
		if got, _ := Method(XZ).Read(packed, 1000); len(got) > 1000 {
			t.Errorf("got %d bytes", len(got))
		}
	})
}
