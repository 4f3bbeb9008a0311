package procfs

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestParseRegion(t *testing.T) {
	file := FileID{unix.Mkdev(0xfe, 0x10), 77}
	for line, want := range map[string]Region{
		"1000-2000 r-xp 0000a000 fe:10 77     /a b/c\n": {
			Start: 0x1000, End: 0x2000, Offset: 0xa000, Readable: true, Executable: true, File: file, Name: "/a b/c"},
		"ffff000000001000-ffff000000002000 -w-s 00000000 fe:10 77 /a\\012b (deleted)\n": {
			Start: 0xffff000000001000, End: 0xffff000000002000, Writable: true, Shared: true, Deleted: true, File: file, Name: "/a\nb"},
		"1000-2000 ---p 00000000 00:00 0 \n":                {Start: 0x1000, End: 0x2000},
		"1000-2000 ---p 00000000 00:00 0      [anon:a/b]\n": {Start: 0x1000, End: 0x2000, Name: "[anon:a/b]"},
		"1000-2000 ---p\n":                                  {},
	} {
		if got, ok := parseRegion(line); ok != (want != Region{}) || ok && got != want {
			t.Errorf("%q gave %+v, %t", line, got, ok)
		}
	}
}
