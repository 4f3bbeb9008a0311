package resolver

import (
	"bytes"
	"debug/elf"
	"os"
	"slices"
	"strings"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/test/fixture"
)

// FuzzSections overwrites a few bytes of one section, so that the rest of the file stays sound and each try gets as far
// as the code, the frame tables and the locations of every CPU.
func FuzzSections(f *testing.F) {
	type section struct{ image, data []byte }
	var sections []section
	for _, compiler := range []string{"gcc -O2", "clang -O2", "i686-linux-gnu-gcc -O2", "aarch64-linux-gnu-gcc -O0", "arm-linux-gnueabihf-gcc -O2 -mthumb"} {
		const flags = ` -g -nostdlib -static -Wl,-n,-e,main,--unresolved-symbols=ignore-all -idirafter "/usr/include/$(gcc -print-multiarch)"`
		image, err := os.ReadFile(fixture.C(f, compiler+flags, damagedSource))
		fixture.Must(f, err)
		file, err := elf.NewFile(bytes.NewReader(image))
		fixture.Must(f, err)
		for _, s := range file.Sections {
			if strings.HasPrefix(s.Name, ".debug_") || slices.Contains([]string{".text", ".eh_frame", ".note.stapsdt"}, s.Name) {
				data := image[s.Offset:][:s.Size]
				f.Add(uint8(len(sections)), uint16(len(data)/2), []byte{0xff})
				sections = append(sections, section{image, data})
			}
		}
	}
	path := f.TempDir() + "/t"
	f.Fuzz(func(t *testing.T, which uint8, at uint16, patch []byte) {
		s := sections[int(which)%len(sections)]
		defer copy(s.data, slices.Clone(s.data))
		copy(s.data[int(at)%len(s.data):], patch)
		fixture.Must(t, os.WriteFile(path, s.image, 0o600))
		askEverything(t, path)
	})
}

const typedSource = `#include <memory>
#include <optional>
#include <string>
#include <vector>
struct base { virtual ~base() {} int id; };
struct node : virtual base { int key : 9; char name[8]; node *next; double weight; enum { RED } color; int grid[2][3]; };
struct opaque;
__int128 wide;
long double exact;
node global;
long f(node *n, node &r, std::string s, std::vector<int> &v, std::unique_ptr<node> u, std::optional<int> o,
       void *p, opaque *q, int (*call)(int), int i, float x)
{
	char vla[i];
	return vla[0] = i;
}
int main() {}
`

// FuzzExpressions takes an expression past its parser: to the types of a program, to a plan, and back to a value.
func FuzzExpressions(f *testing.F) {
	path := fixture.C(f, "g++ -x c++ -std=c++17 -g", typedSource)
	r, points := New(Config{}), []string{"f", "f:4", "f%return"}
	for point, exprs := range [][]string{
		{"*n->next", "s[i-1]", "u->grid[1][i]", "((struct node *)p)->id", "call:x64", "n=$arg1+8:string", "%di:s32", "$frame"},
		{"r.name[:i]", "v", "o", "*(unsigned char **)q", "a=&global.weight", "vla", "wide", "exact", "x:f32", "$vars"},
		{"$exit(n->key)", "$retval"},
	} {
		for i, expr := range exprs {
			if _, err := r.Resolve(Query{Spec: path + ":" + points[point], Exprs: []string{expr}}); err != nil {
				f.Errorf("%s: %v", expr, err)
			}
			f.Add(uint8(point), expr, byte(i))
		}
	}
	f.Fuzz(func(t *testing.T, point uint8, expr string, fill byte) {
		result, err := r.Resolve(Query{Spec: path + ":" + points[int(point)%len(points)], Exprs: []string{expr}})
		if err != nil && strings.Contains(err.Error(), "%!") && !strings.Contains(expr, "!") {
			t.Errorf("%q gives a garbled error: %v", expr, err)
		}
		for _, site := range result.Sites {
			at := private.Of(&site).Points[0]
			// The values of a return take two records.
			if data, made := at.Plan.Run(filled(fill), plan.Slots{}, nil); made && !site.Returns {
				for _, field := range at.Fields {
					field.Shape.Decode(plan.Record{Captures: len(at.Plan.Captures), Data: data})
				}
			}
		}
	})
}

// filled is a machine whose every byte is the same.
type filled byte

func (m filled) Reg(arch.Reg) (uint64, plan.Fault)         { return uint64(m) * 0x0101010101010101, plan.OK }
func (m filled) Read(_ uint64, p []byte) (int, plan.Fault) { return m.Stack(p), plan.OK }
func (m filled) Stack(p []byte) int                        { return copy(p, bytes.Repeat([]byte{byte(m)}, len(p))) }
func (m filled) Now() uint64                               { return 0 }
