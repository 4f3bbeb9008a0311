package image

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"probescript/resolver/internal/target/debugfile"
	"probescript/resolver/internal/types"
	"probescript/test/fixture"
)

var typesProgram = map[string]string{
	"go.mod":       "module example.com/m\ngo 1.16\n",
	"a/twin/t.go":  "package twin\ntype T struct{ A int }\n",
	"b/twin/t.go":  "package twin\ntype T struct{ B string }\n",
	"pkg/v2/pk.go": "package pkg\ntype Index map[string][]*Index\n",
	"main.go": `package main
import ("fmt"; a "example.com/m/a/twin"; b "example.com/m/b/twin"; pkg "example.com/m/pkg/v2")
type Boxed struct { X, Y int16 }
type Order struct {
	Boxed
	_     int8
	Name  string ` + "`json:\"name\"`" + `
	Next  *Order
	Grid  [2][3]float32
	Wave  complex128
	Err   error
	Any   interface{}
	Index pkg.Index
	Done  <-chan bool
	Call  func(int) error
}
type Alone struct { N, M uint32 }
func one() interface{} { type local struct{ A int }; return local{1} }
func two() interface{} { type local struct{ B, C int }; return local{2, 3} }
func main() { fmt.Println(&Order{}, Alone{1, 2}, a.T{}, b.T{}, one(), two()) }`,
}

func openImage(t *testing.T, path string) *Image {
	t.Helper()
	img, err := Open(path, debugfile.Options{})
	fixture.Must(t, err)
	t.Cleanup(func() { img.Close() })
	return img
}

// outline spells a type's shape, down to some depth.
func outline(t *types.Type, depth int) string {
	text := fmt.Sprint(t.Kind, " ", t.Size, " ", t.Signed)
	switch {
	case t.Tag == "runtime.iface" || t.Tag == "runtime.eface":
		return text + t.Tag
	case depth == 0:
	case t.Kind == types.Array, t.Kind == types.Pointer && strings.HasPrefix(t.String(), "*"):
		text += " of " + outline(t.Elem(), depth-1)
	case t.Kind == types.Struct:
		text += fmt.Sprint(t.GoKind == reflect.String, t.GoKind == reflect.Slice)
		for _, m := range t.Layout().Members {
			text += fmt.Sprintf(" {%s at %d: %s}", m.Name, m.Bit, outline(m.Type, depth-1))
		}
	}
	return text
}

// checkDescriptors builds typesProgram with and without DWARF, and requires the same types of both.
func checkDescriptors(t *testing.T, build string) (stripped string) {
	t.Helper()
	dir := fixture.Dir(t, typesProgram)
	fixture.Sh(t, dir, build+" -o full . && "+build+" -ldflags='-s -w' -o bare .")
	full, bare := openImage(t, filepath.Join(dir, "full")), openImage(t, filepath.Join(dir, "bare"))
	reader, err := bare.goDescriptors()
	fixture.Must(t, err)
	compared := 0
	for _, d := range reader.Declared() {
		want, described := full.Types().Named(d.FullName(), nil)
		if !described || len(reader.Named(d.FullName())) > 1 {
			continue
		}
		compared++
		if got := reader.Read(d.At); outline(got, 3) != outline(want, 3) || got.String() != want.String() {
			t.Errorf("%v is\n%s\nand DWARF's %v is\n%s", got, outline(got, 3), want, outline(want, 3))
		}
	}
	if compared < 150 {
		t.Errorf("only %d types were compared", compared)
	}
	for name, want := range map[string]string{
		"main.Alone": "main.Alone", "runtime.g": "runtime.g", "string": "string", "error": "error",
		"fs.PathError": "io/fs.PathError", "pkg.Index": "example.com/m/pkg/v2.Index", "a/twin.T": "example.com/m/a/twin.T",
		"twin.T":     "write one of example.com/m/a/twin.T, example.com/m/b/twin.T",
		"main.local": "2 types have that name, since functions declare their own",
		"main.Ordre": `did you mean "main.Order"?`,
	} {
		if got, err := bare.TypeNamed(name, nil); err == nil && got.String() != want || err != nil && !strings.HasSuffix(err.Error(), " "+want) {
			t.Errorf("%s is %v, %v; want %s", name, got, err, want)
		}
	}
	order, err := bare.TypeNamed("main.Order", nil)
	fixture.Must(t, err)
	var spelled []string
	for _, m := range order.Fields() {
		spelled = append(spelled, m.Type.String())
	}
	want := []string{
		"main.Boxed", "int8", "string", "*main.Order", "[2][3]float32", "complex128", "error", "interface {}",
		"example.com/m/pkg/v2.Index", "<-chan bool", "func(int) error",
	}
	if !slices.Equal(spelled, want) {
		t.Errorf("the fields of main.Order are %q", spelled)
	}
	for name, isDirect := range map[string]bool{"main.Alone": false, "pkg.Index": true} {
		if got, _, direct := bare.GoType(reader.Named(name)[0].At); got != name || direct != isDirect {
			t.Errorf("in an interface %s is %q, and direct is %v", name, got, direct)
		}
	}
	return filepath.Join(dir, "bare")
}

func TestDescriptorsAgreeWithDWARF(t *testing.T) {
	path := checkDescriptors(t, "go build")
	t.Run("damage gives errors", func(t *testing.T) {
		img := openImage(t, path)
		reader, _ := img.goDescriptors()
		random, declared := rand.New(rand.NewPCG(1, 2)), reader.Declared()
		for range 10 {
			damaged := bytes.Clone(img.Image())
			for range 2000 {
				offset, _ := img.FileOffset(declared[random.IntN(len(declared))].At)
				damaged[int(offset)+random.IntN(256)] ^= 1 << random.IntN(8)
			}
			fixture.Must(t, os.WriteFile(path+".damaged", damaged, 0o600))
			broken, err := Open(path+".damaged", debugfile.Options{})
			fixture.Must(t, err)
			for _, d := range declared {
				if name, held, _ := broken.GoType(d.At); name != "" {
					outline(held, 3)
				}
			}
			if len(broken.Symbols()) == 0 || broken.Err() != nil {
				t.Errorf("the functions were lost with the types: %v", broken.Err())
			}
			broken.Close()
		}
	})
}
