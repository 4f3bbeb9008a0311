package sdt

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"probescript/internal/plan"
	"probescript/resolver/internal/format/elffile"
	"probescript/test/fixture"
)

// source has operands of many kinds. The constraint "nor" lets the compiler leave them in memory on every CPU.
const source = `#include <sys/sdt.h>
struct pair { char tag; long count; };
short table[8];
__attribute__((noinline)) void f(struct pair *p, int i, long *v, unsigned char c)
{
	volatile int local = i;
	STAP_PROBE4(shop, plain, i, -12, c, p);
	STAP_PROBE6(shop, memory, p->count, v[i], table[3], table[i], local, &table[1]);
}
int main(void) { return 0; }
`

func TestNotesOfRealCompilers(t *testing.T) {
	note := regexp.MustCompile(`Name: (\w+)\s+Location: 0x0*(\w+),.*\s+Arguments: (.*)`)
	anySymbol := func(string) (plan.Expr, error) { return plan.Const(table), nil }
	for _, compiler := range []string{
		"gcc", "gcc -fno-pie -no-pie", "clang", "i686-linux-gnu-gcc", "i686-linux-gnu-gcc -fno-pie -no-pie",
		"aarch64-linux-gnu-gcc", "arm-linux-gnueabihf-gcc -marm", "arm-linux-gnueabihf-gcc -mthumb",
	} {
		for _, level := range []string{" -O0", " -O2", " -O2 -DSTAP_SDT_ARG_CONSTRAINT=nor"} {
			t.Run(compiler+level, func(t *testing.T) {
				t.Parallel()
				path := fixture.C(t, compiler+level+" -idirafter /usr/include/$(gcc -print-multiarch)", source)
				file, err := elffile.Open(path)
				if err != nil {
					t.Fatal(err)
				}
				defer file.Close()
				markers, err := Read(file)
				want := note.FindAllStringSubmatch(fixture.Sh(t, ".", "readelf -nW "+path), -1)
				if err != nil || len(markers) != 2 || len(want) != 2 {
					t.Fatalf("got %v, %v; readelf has %q", markers, err, want)
				}
				for i, m := range markers {
					if m.Name != want[i][1] || fmt.Sprintf("%x", uint64(m.At)) != want[i][2] || len(m.Operands) != 4+2*i ||
						strings.Join(m.Operands, "") != strings.ReplaceAll(want[i][3], " ", "") {
						t.Errorf("got %#v; readelf has %q", m, want[i][0])
					}
					for _, operand := range m.Operands {
						if _, l := Operand(operand, file.CPU, anySymbol); (l.Gone() != nil) != strings.Contains(operand, "@.L") {
							t.Errorf("%s: %v", operand, l.Gone())
						}
					}
				}
			})
		}
	}
}

// FuzzRead puts its input in the place of the notes.
func FuzzRead(f *testing.F) {
	image, err := os.ReadFile(fixture.C(f, "gcc -O2", source))
	if err != nil {
		f.Fatal(err)
	}
	sound, err := elffile.Parse("sound", image)
	if err != nil {
		f.Fatal(err)
	}
	header := sound.SectionHeader(".note.stapsdt")
	section := image[header.Offset:][:header.Size]
	f.Add(slices.Clone(section))
	f.Fuzz(func(t *testing.T, notes []byte) {
		clear(section[copy(section, notes):])
		file, err := elffile.Parse("fuzzed", image)
		if err != nil {
			return
		}
		markers, err := Read(file)
		for _, m := range markers {
			_, _ = m.Counter(file)
		}
		if err != nil && !strings.HasPrefix(err.Error(), "fuzzed: ") {
			t.Errorf("%q does not name the file", err)
		}
	})
}
