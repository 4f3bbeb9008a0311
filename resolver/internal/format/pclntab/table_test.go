package pclntab

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/elffile"
	"probescript/test/fixture"
)

// program prints what its own runtime says of an instruction in two inlined calls.
const program = `package main

import ("os"; "reflect"; "runtime"; "strconv")

//go:noinline
func report() {
	pcs := make([]uintptr, 3)
	runtime.Callers(2, pcs)
	out := "{\"Offset\":" + strconv.Itoa(int(pcs[0]-1-entry)) + ",\"Calls\":["
	for frames, more := runtime.CallersFrames(pcs), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		out += "{\"Func\":\"" + f.Function + "\",\"File\":\"" + f.File + "\",\"Line\":" + strconv.Itoa(f.Line) + "},"
	}
	os.Stdout.WriteString(out[:len(out)-1] + "]}")
}

func inner()  { report() }
func middle() { inner() }

//go:noinline
func outer() {
	middle()
}

var entry uintptr

func main() { entry = reflect.ValueOf(outer).Pointer(); outer() }
`

func build(t testing.TB, script string) (dir string) {
	t.Helper()
	dir = fixture.Dir(t, map[string]string{"main.go": program, "c.go": "package main\nimport \"C\"\n"})
	fixture.Sh(t, dir, script)
	return dir
}

func open(t *testing.T, path string) (*elffile.File, []Func) {
	t.Helper()
	file, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	table, err := Open(file)
	if table == nil {
		t.Fatalf("no table: %v", err)
	}
	funcs, err := table.Funcs()
	if err != nil {
		t.Fatal(err)
	}
	return file, funcs
}

func TestAStrippedProgramAgreesWithItsRuntime(t *testing.T) {
	for name, command := range map[string]string{
		"plain":        "go build -o t -ldflags='-s -w' main.go",
		"i386":         "GOARCH=386 go build -o t -ldflags='-s -w' main.go",
		"pie":          "go build -o t -buildmode=pie -ldflags='-s -w' main.go",
		"external":     "CGO_ENABLED=1 CC=gcc go build -o t -ldflags='-s -w -linkmode=external' main.go c.go",
		"external pie": "CGO_ENABLED=1 CC=gcc go build -o t -buildmode=pie -ldflags='-s -w -linkmode=external -extldflags=-fuse-ld=lld' main.go c.go",
	} {
		t.Run(name, func(t *testing.T) {
			dir := build(t, command)
			var want struct {
				Offset addr.Link
				Calls  []Call
			}
			if err := json.Unmarshal([]byte(fixture.Sh(t, dir, "./t")), &want); err != nil {
				t.Fatal(err)
			}
			_, funcs := open(t, filepath.Join(dir, "t"))
			outer := funcs[slices.IndexFunc(funcs, func(f Func) bool { return f.Name == "main.outer" })]
			at := outer.Range.Low + want.Offset
			if found, ok, err := outer.table.FuncAt(at); !ok || found != outer {
				t.Errorf("at %v is %q: %v", at, found.Name, err)
			}
			if calls, err := outer.CallsAt(at); !reflect.DeepEqual(calls, want.Calls) {
				t.Errorf("the calls are %v (%v), want %v", calls, err, want.Calls)
			}
			lines, err := outer.Lines()
			lines = slices.DeleteFunc(lines, func(l Line) bool { return l.Address > at })
			if err != nil || lines[0].Number != 22 || lines[len(lines)-1].Number != want.Calls[0].Line {
				t.Errorf("the lines up to the call are %v: %v", lines, err)
			}
		})
	}
}

func TestFunctionsAgreeWithSymbols(t *testing.T) {
	file, funcs := open(t, filepath.Join(build(t, "GOARCH=amd64 go build -o t main.go"), "t"))
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	byRange := map[addr.Range]string{}
	for _, s := range symbols {
		byRange[addr.Range{Low: s.Addr, High: s.Addr + addr.Link(s.Size)}] = s.Name
	}
	stackABI := 0
	for _, f := range funcs {
		symbol, ok := byRange[f.Range]
		if !ok && !strings.HasPrefix(f.Name, "go:") || f.StackABI && symbol != f.Name+".abi0" {
			t.Errorf("%s at %v (arguments on the stack: %t) is the symbol %q", f.Name, f.Range, f.StackABI, symbol)
		}
		if f.StackABI {
			stackABI++
		}
		if f.Name == "main.outer" && f.Wrapper || symbol == "runtime.newproc.abi0" && !f.Wrapper {
			t.Errorf("%s is a wrapper: %t", symbol, f.Wrapper)
		}
	}
	if len(funcs) < 1000 || stackABI < 20 {
		t.Errorf("%d functions, %d with arguments on the stack", len(funcs), stackABI)
	}
}

func TestOtherProgramsHaveNoTable(t *testing.T) {
	file, err := elffile.Open(fixture.C(t, "gcc", "int main(void) {}"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if table, err := Open(file); table != nil || err != nil {
		t.Errorf("got %v, %v", table, err)
	}
}

func TestDamageGivesErrors(t *testing.T) {
	file, _ := open(t, filepath.Join(build(t, "go build -o t -ldflags='-s -w' main.go"), "t"))
	header, random := file.SectionHeader(section), rand.New(rand.NewPCG(1, 2))
	failures := 0
	for round := range 60 {
		image := slices.Clone(file.Image())
		size := []uint64{72, header.Size}[round%2] // the header, or anywhere
		for range 1 + round%2*round {
			image[uint64(header.Offset)+random.Uint64N(size)] = byte(random.Uint32())
		}
		damaged, err := elffile.Parse("t", image)
		if err != nil {
			t.Fatal(err)
		}
		if readAll(damaged) != nil {
			failures++
		}
	}
	if err := readAll(file); err != nil || failures < 20 {
		t.Errorf("%d damaged files gave errors, and the sound one %v", failures, err)
	}
}

func readAll(file *elffile.File) error {
	table, err := Open(file)
	if table == nil {
		return err
	}
	funcs, err := table.Funcs()
	for _, f := range funcs {
		middle := (f.Range.Low + f.Range.High) / 2
		_, linesErr := f.Lines()
		_, filesErr := f.Files()
		_, callsErr := f.CallsAt(middle)
		_, sizeErr := f.FrameSize(middle)
		_, copiesErr := f.Copies()
		err = cmp.Or(err, copiesErr, linesErr, filesErr, callsErr, sizeErr)
	}
	return err
}

// FuzzTable writes its input over the table at some offset: the whole is too large to be an input.
func FuzzTable(f *testing.F) {
	image, err := os.ReadFile(filepath.Join(build(f, "go build -o t -ldflags='-s -w' main.go"), "t"))
	if err != nil {
		f.Fatal(err)
	}
	sound, err := elffile.Parse("sound", image)
	if err != nil {
		f.Fatal(err)
	}
	header := sound.SectionHeader(section)
	table := image[header.Offset:][:header.Size]
	for at := 0; at+72 < len(table); at += len(table) / 8 {
		f.Add(uint32(at), slices.Clone(table[at:at+72]))
	}
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		patched := table[int(at)%len(table):]
		defer copy(patched, slices.Clone(patched[:min(len(patched), len(patch))]))
		copy(patched, patch)
		file, err := elffile.Parse("fuzzed", image)
		if err != nil {
			t.Fatal(err)
		}
		_ = readAll(file) // it must end, and not panic
	})
}
