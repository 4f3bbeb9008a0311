package resolver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"probescript/internal/fdpath"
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

// A process's deleted or foreign file is opened through a descriptor, whose path would mean nothing to a user.
func TestMessagesNameAFileAsItsProcessDoes(t *testing.T) {
	const name = "/srv/app"
	dir := fixture.Dir(t, map[string]string{"t.c": "int main(void) { return 0; }\n", "text": "not a program\n"})
	fixture.Sh(t, dir, `gcc -g -o full t.c; gcc -c -o object t.c; objcopy -g full plain
		objcopy --update-section .debug_info=text full damaged`)
	for _, c := range []struct{ file, spec, expr, want string }{
		{"text", "main", "$params", name + ": not an ELF file"},
		{"object", "main", "$params", name + " is an ELF file of the kind"},
		{"damaged", "main", "$params", name + ": "},
		{"full", "nothing", "$params", `no function "nothing" in ` + name},
		{"full", "other.c:1", "$params", "no code in " + name},
		{"full", "%a:b", "$params", "in " + name + ", which has no markers"},
		{"full", "0x1", "$params", "is not in the code of " + name},
		{"full", "main", "v=(struct s *)%di", `no type "struct s" in ` + name},
		{"plain", "main", "$params", name + " has no debug information"},
		{"plain", "main", "x", name + " has no debug information"},
		{"plain", "main:1", "$params", name + " has no debug information"},
	} {
		held, err := os.Open(filepath.Join(dir, c.file))
		fixture.Must(t, err)
		defer held.Close()
		programs := Programs{Executables: []File{{Name: name, Path: fdpath.Of(held)}}}
		result, err := New(Config{}).Resolve(Query{Spec: c.spec, Exprs: []string{c.expr}, Programs: programs})
		if got := fmt.Sprint(err, result.Warnings); !strings.Contains(got, c.want) || strings.Contains(got, "/proc/") {
			t.Errorf("%s:%s %s: got %s; want %s", c.file, c.spec, c.expr, got, c.want)
		}
	}
}
