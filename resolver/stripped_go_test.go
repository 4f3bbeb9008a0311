package resolver

import (
	"strings"
	"testing"

	"probescript/internal/bound"
	"probescript/test/fixture"
)

func TestWhatAStrippedGoProgramInlined(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"t.go": `package main
func folded() {
	println()
}
func both() { println(1) }
var hook = both
//go:noinline
func kept() { folded(); both() }
func main() { kept(); hook() }`})
	fixture.Sh(t, dir, "go build -ldflags='-s -w' -o t t.go")
	r := New(Config{})
	list, _, err := r.List(Query{Spec: dir + "/t:main.*"})
	fixture.Must(t, err)
	type kind struct{ outOfLine, inlined bool }
	want := map[string]kind{"main.both": {true, true}, "main.folded": {false, true}, "main.kept": {true, false}, "main.main": {true, false}}
	for _, one := range list {
		if got := (kind{one.Address != 0, one.Inlined}); got != want[one.Name] || len(list) != len(want) {
			t.Errorf("%s is %+v, among %d functions", one.Name, got, len(list))
		}
	}
	for name, want := range map[string]bound.Kind{"folded": bound.About, "both": bound.About, "both%return": bound.AtLeast, "kept": bound.Exact} {
		if result, err := r.Resolve(Query{Spec: dir + "/t:main." + name}); err != nil || weakest(result) != want {
			t.Errorf("%s: doubts %q, error %v", name, doubts(result), err)
		}
	}
	for name, want := range map[string]string{"folded%return": "only inlined (into main.kept)", "foldde": `did you mean "main.folded"`} {
		if _, err := r.Resolve(Query{Spec: dir + "/t:main." + name}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want %q", name, err, want)
		}
	}
}
