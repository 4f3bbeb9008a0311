package tracer

import "testing"

func TestAccessible(t *testing.T) {
	s := fakeThread(t).space
	s.remap(t, "1000-2000 rw-p 00000000 00:00 0 \n2000-3000 r--p 00000000 00:00 0 \n3000-4000 ---p 00000000 00:00 0 \n")
	for _, c := range []struct {
		at     uint64
		writes bool
		want   int // of 32 bytes
	}{
		{0x1ff0, false, 32},
		{0x1ff0, true, 16},
		{0x2010, true, 0},
		{0x2fe0, false, 32},
		{0x2ff8, false, 8},
		{0x3010, false, 0},
	} {
		if got := s.accessible(c.at, 32, c.writes); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
