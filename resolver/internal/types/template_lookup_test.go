package types

import (
	"os"
	"testing"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/test/fixture"
)

func TestInstanceNamed(t *testing.T) {
	const source = `namespace a { template <class T, int N = 2> struct Box { T x[N]; }; template <class T> struct Twin { T x; }; }
namespace b { template <class T> struct Twin { T x, y; }; }
typedef unsigned short port;
a::Box<port> two; a::Box<char, 3> three; a::Box<a::Box<port>, 5> nested; a::Twin<int> one; b::Twin<int> other; port p;
extern "C" void _start() {}`
	image, err := os.ReadFile(fixture.C(t, "g++ -x c++ -g -nostdlib -static", source))
	fixture.Must(t, err)
	file, err := elffile.Parse("t", image)
	fixture.Must(t, err)
	data, err := dwarf.New(file, dwarf.Companions{})
	fixture.Must(t, err)
	defer data.Close()
	r := NewReader(file.CPU, data, Hints{})
	for name, size := range map[string]int64{
		"a::Box<unsigned short,2>": 4,
		"Box<port>":                4,
		"Box<Box<port>, 5>":        20,
		"Box<char, 3>":             3,
		"Box<char>":                Unknown, // 3 is not the default
		"b::Twin<int>":             8,
		"Twin<int>":                Unknown, // two fit
	} {
		if got, found := r.Named(name, nil); got.Size != size || found != (size != Unknown) {
			t.Errorf("%s is %v, of %d bytes; want %d", name, got, got.Size, size)
		}
	}
}
