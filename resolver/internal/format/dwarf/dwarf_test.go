package dwarf

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/elffile"
	"probescript/test/fixture"
)

// sources is a program of two units that needs no library, so that every cross compiler links it.
var sources = map[string]string{
	"inc/t.h": `struct point { int x, y; unsigned flag : 3; const char *label; long history[4]; };
enum sign { MINUS = -1, PLUS = 1 };
extern volatile int sink;
static inline __attribute__((always_inline)) int twice(int n) {
	if (n > 40) sink = n;
	return n * 2 + sink;
}
`,
	"a.c": `#include "inc/t.h"
volatile int sink;
int other(struct point *, enum sign);
int unused(int n) { return twice(n) + 5; }
__attribute__((noinline)) int work(int count) {
	static int calls;
	struct point p = {count, ++calls};
	for (int i = 0; i < count; i++) p.x += twice(i) + other(&p, PLUS);
	return p.x;
}
void _start(void) { sink = work(sink); }
`,
	"b.c": `#include "inc/t.h"
int other(struct point *p, enum sign s) {
	int sum = twice(p->y);
	sink = sum;
	return sum * s + sink;
}
`,
}

const link = " -nostdlib -o t a.c b.c"

func build(t testing.TB, script string) string {
	t.Helper()
	dir := fixture.Dir(t, sources)
	fixture.Sh(t, dir, script)
	return filepath.Join(dir, "t")
}

func openObject(t testing.TB, path string) *elffile.File {
	t.Helper()
	f, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

// open reads a file with its companions. The test fails if it meets damage.
func open(t testing.TB, path string) *Data {
	t.Helper()
	f := openObject(t, path)
	companions := Companions{Packages: []string{path + ".dwp"}}
	if name, _, _ := AlternateLink(f); name != "" {
		companions.Alternate = openObject(t, filepath.Join(filepath.Dir(path), name))
	}
	d, err := New(f, companions)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Err(); err != nil {
			t.Error(err)
		}
		d.Close()
	})
	return d
}

func is(name string) func(string) bool { return func(s string) bool { return s == name } }

func TestAgreesWithDebugDWARF(t *testing.T) {
	for _, compiler := range []string{
		"gcc -O2 -gdwarf-2", "gcc -O2 -gdwarf-3", "gcc -O2 -gdwarf-4", "gcc -O2 -gdwarf-5", "gcc -O0 -g", "gcc -O2 -g -flto",
		"gcc -O2 -gdwarf-4 -gdwarf64 -gno-as-loc-support", "gcc -O2 -g -gz", "clang -O2 -gdwarf-4", "clang -O2 -gdwarf-5 -fuse-ld=lld -ffunction-sections",
		"i686-linux-gnu-gcc -O2 -g", "aarch64-linux-gnu-gcc -O2 -g", "arm-linux-gnueabihf-gcc -O2 -gdwarf-4",
	} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			compareWithOracle(t, build(t, compiler+link))
		})
	}
}

func TestGoAndRust(t *testing.T) {
	for name, c := range map[string]struct {
		file, source, script, function, qualified string
		language                                  Language
	}{
		"go":   {"m.go", "package main\n\n//go:noinline\nfunc f(n int) int { return n }\nfunc main() { println(f(1)) }", "go build -o t m.go", "main.f", "main.f", LangGo},
		"rust": {"m.rs", "#![no_std]\nmod inner {\n\npub fn f(n: u8) -> u8 { n } }\npub static F: fn(u8) -> u8 = inner::f;", "rustc -g --crate-type lib --emit obj m.rs; gcc -shared -nostdlib -o t m.o", "f", "m::inner::f", LangRust},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := fixture.Dir(t, map[string]string{c.file: c.source})
			fixture.Sh(t, dir, c.script)
			compareWithOracle(t, dir+"/t")
			found := open(t, dir+"/t").Functions(is(c.function))
			if len(found) != 1 || found[0].QualifiedName() != c.qualified || found[0].DeclLine() != 4 ||
				found[0].DeclFile() != dir+"/"+c.file || found[0].Unit().Language != c.language {
				t.Errorf("found %v, want %s at %s:4", found, c.qualified, c.file)
			}
		})
	}
}

func compareWithOracle(t *testing.T, program string) {
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	oracle, err := file.DWARF()
	if err != nil {
		t.Fatal(err)
	}
	reader := oracle.Reader()
	var compare func(die, parent DIE)
	compare = func(die, parent DIE) {
		want, err := reader.Next()
		if err != nil || want == nil || uint64(want.Offset) != die.offset || want.Tag != die.Tag() || die.Parent() != parent {
			t.Fatalf("%v in %v: want %v in %v (%v)", die, die.Parent(), want, parent, err)
		}
		compareAttributes(t, die, want)
		compareRanges(t, oracle, die, want)
		if !parent.Valid() {
			compareLines(t, oracle, die.Unit(), want)
		}
		for child := range die.Children() {
			compare(child, die)
		}
		if want.Children {
			if end, _ := reader.Next(); end == nil || end.Tag != 0 {
				t.Fatalf("%v lacks the child %v", die, end)
			}
		}
	}
	for _, u := range open(t, program).Units() {
		compare(u.Root(), DIE{})
	}
	if rest, _ := reader.Next(); rest != nil {
		t.Fatalf("the unit %v is missing", rest)
	}
}

func compareAttributes(t *testing.T, die DIE, want *dwarf.Entry) {
	for _, field := range want.Field {
		var got any
		switch v := die.Own(field.Attr); v.Class() {
		case Address:
			a, _ := v.Address()
			got = uint64(a)
		case Block:
			got = v.Block()
		case Constant:
			got, _ = v.Int()
		case Flag:
			got = v.Flag()
		case Reference:
			got = dwarf.Offset(v.Ref().offset)
		case String:
			got = v.Text()
		case Pointer:
			continue
		}
		if !reflect.DeepEqual(got, field.Val) {
			t.Fatalf("%v: %v is %v, want %v", die, field.Attr, got, field.Val)
		}
	}
}

func compareRanges(t *testing.T, oracle *dwarf.Data, die DIE, entry *dwarf.Entry) {
	pairs, err := oracle.Ranges(entry)
	var want []addr.Range
	for _, p := range pairs {
		want = append(want, addr.Range{Low: addr.Link(p[0]), High: addr.Link(p[1])})
	}
	if got := die.Ranges(); err != nil || len(want) > 0 && !slices.Equal(got, want) {
		t.Fatalf("%v covers %v, want %v (%v)", die, got, want, err)
	}
}

func compareLines(t *testing.T, oracle *dwarf.Data, u *Unit, root *dwarf.Entry) {
	reader, err := oracle.LineReader(root)
	if err != nil {
		t.Fatal(err)
	}
	rows := u.Lines().Rows
	for e := new(dwarf.LineEntry); reader != nil && reader.Next(e) == nil; rows = rows[1:] {
		if len(rows) == 0 {
			t.Fatalf("%s lacks the row %v", u.Name, e)
		}
		file := path.Clean(e.File.Name)
		if !path.IsAbs(file) {
			file = path.Join(u.CompDir, file)
		}
		want := Row{addr.Link(e.Address), rows[0].View, file, e.Line, e.Column, e.Discriminator, e.IsStmt, e.PrologueEnd, e.EpilogueBegin, e.EndSequence}
		if rows[0] != want {
			t.Fatalf("got the row %+v, want %+v", rows[0], want)
		}
	}
	if len(rows) > 0 {
		t.Fatalf("%s has the extra rows %v", u.Name, rows)
	}
}

// describe spells all that is known of the functions, leaving out how it is stored.
func describe(d *Data) (lines []string) {
	var visit func(die DIE)
	visit = func(die DIE) {
		entry, _ := die.EntryPC()
		row, scopes := Row{}, d.ScopesAt(entry)
		if u := d.UnitAt(entry); u != nil && u.Lines().Index(entry) >= 0 {
			row = u.Lines().Rows[u.Lines().Index(entry)]
		}
		line := fmt.Sprintln(die.Tag(), die.QualifiedName(), path.Base(die.DeclFile()), die.DeclLine(), path.Base(die.CallFile()), die.CallLine(),
			die.Ranges(), entry, row.Line, len(scopes), die.Unit().Language)
		for t := die.Type(); t.Valid(); t = t.Type() {
			line += fmt.Sprintln(t.Tag(), t.Name(), path.Base(t.DeclFile()), len(slices.Collect(t.Children())))
		}
		for _, l := range die.Locations(dwarf.AttrLocation) {
			line += fmt.Sprintln(l.Kind, l.Range, l.LowView, l.HighView, len(l.Expr) > 0)
		}
		lines = append(lines, line)
		for child := range die.Children() {
			visit(child)
		}
	}
	for _, f := range d.Functions(nil) {
		visit(f)
	}
	return lines
}
