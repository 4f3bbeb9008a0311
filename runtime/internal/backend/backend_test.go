package backend

import "testing"

func TestRingsGrowWithTheBuffer(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		buffer      int64
		rings, want int
	}{
		{0, 1, 4 * mib},
		{64 * mib, 2, 4 * mib},
		{1024 * mib, 1, 128 * mib},
		{1024 * mib, 3, 32 * mib},
		{1024 * mib, 128, 4 * mib},
		{1 << 60, 1, 512 * mib},
	} {
		if got := (Config{Buffer: c.buffer}).RingSize(4*mib, c.rings); got != c.want {
			t.Errorf("a buffer of %d gives %d rings of %d bytes, want %d", c.buffer, c.rings, got, c.want)
		}
	}
}
