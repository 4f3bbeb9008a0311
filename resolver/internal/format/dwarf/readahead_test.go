package dwarf

import (
	"debug/dwarf"
	"fmt"
	"strings"
	"testing"

	"probescript/test/fixture"
)

func TestListsAndLinesThatRunPastWhatWasInflated(t *testing.T) {
	const calls = 2000
	// The sections are inflated a MiB at a time. The list and the line table each begin before the end of the first, and end after it.
	dir := fixture.Dir(t, map[string]string{
		"a.c": "int g(int);\nint f(int x) {\n" + strings.Repeat("x = g(x + 1);\nx ^= 3;\n", calls) + "return x; }",
		"pad.s": `.section .debug_loclists; .incbin "text", 0, (1 << 20) - 17000
			.section .debug_line; .incbin "text", 0, (1 << 20) - 100`,
	})
	fixture.Sh(t, dir, `seq 200000 >text; as -o pad.o pad.s
		gcc -O1 -g -gno-variable-location-views -fPIC -shared -nostdlib -o plain pad.o a.c -z noexecstack
		objcopy --compress-debug-sections=zlib plain zlib; objcopy --compress-debug-sections=zstd plain zstd`)
	read := func(name string) (places []string, rows int) {
		f := open(t, dir+"/"+name).Functions(is("f"))[0]
		for x := range f.Children() {
			for _, l := range x.Locations(dwarf.AttrLocation) {
				places = append(places, fmt.Sprintf("%v %x", l.Range, l.Expr))
			}
		}
		return places, len(f.Unit().Lines().Rows)
	}
	want, wantRows := read("plain")
	for _, name := range []string{"zlib", "zstd"} {
		if got, rows := read(name); fmt.Sprint(got) != fmt.Sprint(want) || len(got) < calls || rows != wantRows || rows < calls {
			t.Errorf("%s: %d locations and %d rows; want %d and %d", name, len(got), rows, len(want), wantRows)
		}
	}
}
