package procfs

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestParseRegion(t *testing.T) {
	file := FileID{unix.Mkdev(0xfe, 0x10), 77}
	for line, want := range map[string]Region{
		"1000-2000 r-xp 0000a000 fe:10 77     /a b/c\n": {0x1000, 0x2000, 0xa000, false, true, file, "/a b/c"},
		"ffff000000001000-ffff000000002000 rw-p 00000000 fe:10 77 /a\\012b (deleted)\n": {
			0xffff000000001000, 0xffff000000002000, 0, true, false, file, "/a\nb"},
		"1000-2000 r-xp 00000000 00:00 0      [vdso]\n":     {},
		"1000-2000 rw-p 00000000 00:00 0      [anon:a/b]\n": {},
	} {
		if got, ok := parseRegion(line); ok != (want != Region{}) || ok && got != want {
			t.Errorf("%q gave %+v, %t", line, got, ok)
		}
	}
}
