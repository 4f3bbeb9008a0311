package dwarf

import (
	"debug/dwarf"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestStorageIsTransparent(t *testing.T) {
	const (
		split = " -gsplit-dwarf -c a.c b.c; $CC -nostdlib -o t a.o b.o"
		pack  = " -o t.dwp a.dwo b.dwo; rm *.dwo"
		types = " -fdebug-types-section"
	)
	for _, c := range []struct{ compiler, rest string }{
		{"gcc -gdwarf-4", split}, {"gcc -gdwarf-5", split}, {"clang -gdwarf-4", split}, {"clang -gdwarf-5", split},
		{"i686-linux-gnu-gcc -gdwarf-5", split},
		{"gcc -gdwarf-4", split + "; dwp" + pack}, {"clang -gdwarf-5", split + "; llvm-dwp" + pack},
		{"gcc -gdwarf-4", types + link}, {"gcc -gdwarf-5", types + link}, {"gcc -gdwarf-5", types + split},
		{"gcc -gdwarf-4", types + split + "; dwp" + pack},
		{"clang -gdwarf-5", " -gdwarf64" + link}, {"gcc -gdwarf-5", " -gdwarf64" + split},
		{"gcc -g", link + "; dwz t"}, {"gcc -g", link + "; cp t u; dwz -m alt t u"}, {"gcc -g", link + "; cp t u; dwz -5 -m alt t u"},
		{"gcc -g", link + "; objcopy --compress-debug-sections=zstd t"},
	} {
		t.Run(c.compiler+c.rest, func(t *testing.T) {
			t.Parallel()
			prefix := "CC='" + c.compiler + "'; $CC -O2"
			want, d := describe(open(t, build(t, prefix+link))), open(t, build(t, prefix+c.rest))
			got := describe(d)
			if len(want) < 10 || len(got) != len(want) {
				t.Fatalf("%d DIEs, want %d; missing: %v", len(got), len(want), d.Missing())
			}
			for i := range want {
				if got[i] != want[i] {
					t.Fatalf("got\n%swant\n%s", got[i], want[i])
				}
			}
			points := d.Types(is("point"), dwarf.TagStructType)
			if len(points) == 0 || !(points[0].Unit().Language.IsC()) {
				t.Errorf("struct point: %v", points)
			}
			if u := d.Units()[1]; u.Name != "b.c" || !slices.ContainsFunc(slices.Collect(u.Root().Children()), func(c DIE) bool { return c.Name() == "int" }) {
				t.Errorf("unit %s has no child named int", u.Name)
			}
		})
	}
}

func TestMissingSplitUnitIsNamed(t *testing.T) {
	program := build(t, "gcc -g -gsplit-dwarf -c a.c b.c; gcc -nostdlib -o t a.o b.o; rm a.dwo; gcc -g -O2 -gsplit-dwarf -c b.c")
	d, dir := open(t, program), filepath.Dir(program)
	for _, want := range []string{dir + "/a.dwo", dir + "/b.dwo (of another build)", program + ".dwp"} {
		if !slices.Contains(d.Missing(), want) {
			t.Errorf("%q is not among %q", want, d.Missing())
		}
	}
	if u := d.Units()[0]; len(u.Missing) != 2 || len(u.Lines().Rows) == 0 || len(d.Functions(nil)) > 0 {
		t.Errorf("the skeleton misses %q and has %d rows", u.Missing, len(u.Lines().Rows))
	}
}

func TestMissingAlternateFileIsNamed(t *testing.T) {
	program := build(t, "gcc -g"+link+"; cp t u; dwz -m common t u")
	if err := os.Remove(filepath.Join(filepath.Dir(program), "common")); err != nil {
		t.Fatal(err)
	}
	if _, err := New(openObject(t, program), Companions{}); err == nil || !strings.Contains(err.Error(), `"common", which was not found`) {
		t.Errorf("got %v", err)
	}
}
