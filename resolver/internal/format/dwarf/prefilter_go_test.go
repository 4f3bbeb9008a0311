package dwarf

import (
	"slices"
	"strings"
	"testing"

	"probescript/test/fixture"
)

func TestFunctionsWithFindsWhatFunctionsDoes(t *testing.T) {
	// Package strconv does not spell the name of utf8.ValidRune, which it inlines, since an earlier unit has the abstract instance.
	dir := fixture.Dir(t, map[string]string{"m.go": `package main
import ("os"; "strconv"; "unicode/utf8")
func main() { println(strconv.QuoteRune(rune(len(os.Args))), utf8.ValidRune(rune(len(os.Args)))) }`})
	fixture.Sh(t, dir, "go build -o t m.go")
	whole := open(t, dir+"/t")
	offsets := func(dies []DIE) (all []uint64) {
		for _, d := range dies {
			all = append(all, d.offset)
		}
		return all
	}
	for _, word := range []string{"ValidRune", "QuoteRune", "main", "Load", ""} {
		d, match := open(t, dir+"/t"), func(name string) bool { return strings.Contains(name, word) }
		if got, want := d.FunctionsWith(word, match), whole.Functions(match); len(want) == 0 || !slices.Equal(offsets(got), offsets(want)) {
			t.Errorf("%q: got %d functions, want %d", word, len(got), len(want))
		}
		if got, want := d.CodelessWith(word, match), whole.CodelessWith("", match); !slices.Equal(offsets(got), offsets(want)) {
			t.Errorf("%q: got %d without code, want %d", word, len(got), len(want))
		}
	}
	d := open(t, dir+"/t")
	naming := d.unitsNaming("ValidRune")
	if !slices.ContainsFunc(d.FunctionsWith("ValidRune", is("unicode/utf8.ValidRune")), func(f DIE) bool { return !slices.Contains(naming, f.unit) }) {
		t.Errorf("all its copies are in the %d units that name it", len(naming))
	}
}
