package elffile

import (
	"bytes"
	"debug/elf"
	"fmt"
	"path/filepath"
	"testing"

	"probescript/test/fixture"
)

const module = `
int elsewhere(int);
int count = 3, *pointer = &count;
__attribute__((noinline, section(".init.text"))) int first(int n) { return elsewhere(n) + 1; }
int second(int n) { return n > 4 ? elsewhere(first(n) + n) : n; }`

// The linker, given the same addresses, must make the same bytes.
func TestLinkAgreesWithTheLinker(t *testing.T) {
	for _, c := range []struct{ prefix, flags string }{{"", "-mcmodel=kernel"}, {"", "-mcmodel=kernel -gz"}, {"aarch64-linux-gnu-", ""}} {
		dir := fixture.Dir(t, map[string]string{"m.c": module})
		fixture.Sh(t, dir, c.prefix+"gcc -c -O2 -gdwarf-4 -fno-pic -fno-merge-debug-strings -fno-asynchronous-unwind-tables -fno-unwind-tables m.c "+c.flags)
		plain, err := Open(filepath.Join(dir, "m.o"))
		if err != nil {
			t.Fatal(err)
		}
		linked, err := plain.Link(Layout{".init.text": 0xffffffffc0100000, ".text": 0xffffffffc0200000})
		if plain.Close(); err != nil {
			t.Fatal(err)
		}
		elsewhere, _ := linked.Undefined("elsewhere")
		fixture.Sh(t, dir, fmt.Sprintf("%sld m.o -o m -e second --defsym elsewhere=%v --section-start=.init.text=0xffffffffc0100000 -Ttext=0xffffffffc0200000 -Tdata=%v",
			c.prefix, elsewhere, linked.Layout()[".data"]))
		oracle, err := elf.Open(filepath.Join(dir, "m"))
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{".text", ".init.text", ".data", ".debug_info", ".debug_line", ".debug_loc", ".debug_ranges", ".debug_frame"} {
			got, _ := linked.Section(name)
			if want, _ := oracle.Section(name).Data(); len(want) == 0 || !bytes.Equal(got, want) {
				t.Errorf("%v: %s is\n%x; want\n%x", c, name, got, want)
			}
		}
		oracle.Close()
	}
}

func FuzzLink(f *testing.F) {
	for _, compiler := range []string{"gcc -mcmodel=kernel -gz", "aarch64-linux-gnu-gcc"} {
		f.Add([]byte(fixture.Sh(f, fixture.Dir(f, map[string]string{"m.c": module}), compiler+" -c -O2 -g -fno-pic m.c; cat m.o")))
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		before := bytes.Clone(image)
		file, err := Parse("image", image)
		if err != nil {
			return
		}
		if linked, err := file.Link(Layout{".text": 0xffffffffc0200000}); err == nil {
			_, _ = linked.Symbols()
			for _, load := range linked.Loads {
				linked.BytesFrom(load.Addr)
			}
		}
		if !bytes.Equal(image, before) {
			t.Error("Link wrote to the original")
		}
	})
}
