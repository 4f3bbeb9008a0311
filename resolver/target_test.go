package resolver

import (
	"os"
	"strings"
	"testing"

	"probescript/resolver/internal/target/locate"
	"probescript/test/fixture"
)

func TestAFileThatShrinksWhileMappedIsAnError(t *testing.T) {
	for _, indexed := range []bool{false, true} {
		path := fixture.C(t, "gcc -g", "char too_large_to_copy[2 << 20] = {1}; int main(int argc, char **argv) { return argc; }")
		r := New(Config{})
		img, err := r.open(locate.File{Name: path, Path: path})
		if err != nil {
			t.Fatal(err)
		}
		if indexed { // then the fault comes on the goroutines that scan the units
			img.Symbols()
		}
		fixture.Sh(t, ".", "cp "+path+" "+path+".whole; : >"+path)
		// As if it had shrunk just after the resolver looked at it.
		if r.opened[0].info, err = os.Stat(path); err != nil {
			t.Fatal(err)
		}
		if _, err := r.Resolve(Query{Spec: path + ":main"}); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("got %v", err)
		}
		fixture.Sh(t, ".", "cat "+path+".whole >"+path)
		if _, err := r.Resolve(Query{Spec: path + ":main"}); err != nil {
			t.Errorf("once it is whole again: %v", err)
		}
	}
}
