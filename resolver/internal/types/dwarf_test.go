package types

import (
	"os"
	"testing"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/test/fixture"
)

const declarations = `struct Base { virtual void f() {} int id : 5; };
enum class Color : signed char { red = -1 };
template <class T> struct Node : virtual Base { T key[2][3]; const Node *next; union { Color c; float f; }; int (*call)(T &, ...); };
typedef Node<long> List;
List list;
int Base::*member;
extern "C" void _start() {}
`

// FuzzRead puts its input in the place of .debug_info, so that few changes are spent on the rest of the file.
func FuzzRead(f *testing.F) {
	image, err := os.ReadFile(fixture.C(f, "g++ -x c++ -g -fno-rtti -nostdlib -static -Wl,-n", declarations))
	if err != nil {
		f.Fatal(err)
	}
	sound, err := elffile.Parse("sound", image)
	if err != nil {
		f.Fatal(err)
	}
	header := sound.SectionHeader(".debug_info")
	section := image[header.Offset:][:header.Size]
	f.Add(append([]byte{}, section...))
	f.Fuzz(func(t *testing.T, info []byte) {
		clear(section[copy(section, info):])
		file, err := elffile.Parse("fuzzed", image)
		if err != nil {
			t.Fatal(err)
		}
		data, err := dwarf.New(file, dwarf.Companions{})
		if err != nil {
			return
		}
		defer data.Close()
		r := NewReader(file.CPU, data, Hints{
			LongDouble: func(*dwarf.Unit) LongDouble { return X87 },
			IsBox:      func(string) bool { return false },
		})
		for _, u := range data.Units() {
			for d := range u.Root().Children() {
				inspect(t, r.Read(d), 3)
			}
		}
	})
}

func inspect(t *testing.T, typ *Type, depth int) {
	if typ == nil {
		t.Fatal("a type is nil")
	}
	_, _ = typ.String(), typ.Passing()
	switch {
	case depth == 0:
	case typ.Kind == Struct:
		for _, m := range typ.Fields() {
			inspect(t, m.Type, depth-1)
		}
	case typ.Kind == Pointer || typ.Kind == Reference || typ.Kind == Array:
		inspect(t, typ.Elem(), depth-1)
	}
}
