package dwarf

import (
	"debug/dwarf"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"probescript/test/fixture"
)

// bounded returns the entries of all location lists.
func bounded(d *Data) (all []Location) {
	var visit func(DIE)
	visit = func(die DIE) {
		if die.Own(dwarf.AttrLocation).Class() != Block {
			all = append(all, die.Locations(dwarf.AttrLocation)...)
		}
		for child := range die.Children() {
			visit(child)
		}
	}
	for _, u := range d.Units() {
		visit(u.Root())
	}
	return all
}

// numbers returns, for each match of pattern, its groups as decimal numbers. An empty group is 0.
func numbers(text, pattern string, base int) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		var row []uint64
		for _, group := range match[1:] {
			n, _ := strconv.ParseUint(group, base, 64)
			row = append(row, n)
		}
		all = append(all, fmt.Sprint(row))
	}
	return all
}

func TestLocationListsAgreeWithDwarfdump(t *testing.T) {
	for _, compiler := range []string{"gcc -gdwarf-3", "gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5", "i686-linux-gnu-gcc -g"} {
		program := build(t, compiler+" -O2"+link)
		want := numbers(fixture.Sh(t, ".", "llvm-dwarfdump "+program), `\[0x(\w+), 0x(\w+)\): `, 16)
		var got []string
		for _, l := range bounded(open(t, program)) {
			got = append(got, fmt.Sprint([]uint64{uint64(l.Range.Low), uint64(l.Range.High)}))
		}
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", compiler, got, want)
		}
	}
}

func TestViewsAgreeWithReadelf(t *testing.T) {
	for _, compiler := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -gdwarf-5 -gvariable-location-views=incompat5", "aarch64-linux-gnu-gcc -g"} {
		program := build(t, compiler+" -O2"+link)
		d := open(t, program)
		var pairs, rows []string
		for _, l := range bounded(d) {
			pairs = append(pairs, fmt.Sprint([]uint64{l.LowView, l.HighView}))
		}
		want := numbers(fixture.Sh(t, ".", "readelf --debug-dump=loc "+program), `v([0-9a-f]+) v([0-9a-f]+) (?:location view pair|views for)`, 16)
		if len(want) == 0 || !slices.Equal(pairs, want) {
			t.Errorf("%s: got the view pairs %v, want %v", compiler, pairs, want)
		}
		for _, u := range d.Units() {
			for _, r := range u.Lines().Rows {
				if !r.EndSequence {
					rows = append(rows, fmt.Sprint([]uint64{uint64(r.Line), r.View}))
				}
			}
		}
		want = numbers(fixture.Sh(t, ".", "readelf --debug-dump=decodedline "+program), `(?m)^\S+ +(\d+) +0x\w+ *(\d*)`, 10)
		if len(want) == 0 || !slices.Equal(rows, want) {
			t.Errorf("%s: got the lines and views %v, want %v", compiler, rows, want)
		}
	}
}
