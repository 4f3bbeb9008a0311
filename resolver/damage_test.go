package resolver

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"probescript/resolver/internal/format/wire"
	"probescript/test/fixture"
	"probescript/tracefs"
)

const damagedSource = `#include <sys/sdt.h>
struct node { int key : 9; char name[8]; struct node *next; double weight; };
volatile int sink;
static inline void note(int what) { for (int i = 0; i < what; i++) sink += i; }
__attribute__((noinline)) int walk(struct node *n, struct node copy, int depth)
{
	int sum = copy.key;
	for (; n; n = n->next)
		note(sum += n->key * depth);
	STAP_PROBE2(t, done, sum, sink);
	return sum;
}
int main(int argc, char **argv) { note(argc); return walk((struct node *)argv[1], (struct node){argc}, argc); }
`

// A panic or a hang fails this test by itself.
func TestDamagedFilesGiveAResultOrAnError(t *testing.T) {
	var located, results int
	for _, compiler := range []string{"gcc -g -O2", "gcc -gdwarf-4 -O0", "clang -g -O2"} {
		path := fixture.C(t, compiler, damagedSource)
		whole, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		file, err := elf.NewFile(bytes.NewReader(whole))
		if err != nil {
			t.Fatal(err)
		}
		// The last 1024 bytes are section headers.
		parts := [][2]uint64{{0, 512}, {uint64(len(whole) - 1024), 1024}}
		for _, s := range file.Sections {
			if strings.HasPrefix(s.Name, ".debug_") || slices.Contains([]string{".symtab", ".eh_frame", ".note.stapsdt", ".text"}, s.Name) {
				parts = append(parts, [2]uint64{s.Offset, s.Size})
			}
		}
		for seed := range uint64(200) {
			random, data := rand.New(rand.NewPCG(seed, 0)), slices.Clone(whole)
			part := parts[random.IntN(len(parts))]
			for range 1 + random.IntN(6) {
				data[part[0]+random.Uint64N(part[1])] = []byte{0, 0xff, 0x80, byte(random.Uint32())}[random.IntN(4)]
			}
			damaged := fmt.Sprint(path, seed)
			if err := os.WriteFile(damaged, data, 0o600); err != nil {
				t.Fatal(err)
			}
			for _, err := range askEverything(t, damaged) {
				if damage := new(wire.Error); errors.As(err, &damage) {
					if located++; !strings.Contains(err.Error(), damage.Section) || !strings.Contains(err.Error(), fmt.Sprintf("%#x", damage.Offset)) {
						t.Errorf("%s, seed %d: no section and offset in: %v", compiler, seed, err)
					}
				} else if err == nil {
					results++
				}
			}
		}
	}
	if located == 0 || results == 0 {
		t.Errorf("%d errors with a place, and %d results; want some of each", located, results)
	}
}

// A DIE that is wrongly said to have children adopts its siblings, so an inlined call can turn up inside a parameter.
func TestDIEsThatAdoptTheirSiblingsGiveAResultOrAnError(t *testing.T) {
	path := fixture.C(t, "gcc -g -O2", damagedSource)
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(whole))
	if err != nil {
		t.Fatal(err)
	}
	section, tried := file.Section(".debug_abbrev"), 0
	for at := section.Offset + 2; at+3 < section.Offset+section.Size; at++ {
		// Two zeros end an abbreviation. The next has a code, a tag and the flag.
		if whole[at-2] == 0 && whole[at-1] == 0 && whole[at] != 0 && whole[at+2] == 0 {
			data := slices.Clone(whole)
			data[at+2] = 1
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			askEverything(t, path)
			tried++
		}
	}
	if tried < 10 {
		t.Errorf("only %d abbreviations were found", tried)
	}
}

func TestAFunctionDeclaredAtANegativeLineHasNoDeclaredLine(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"t.c": "int f(int x) { return x; } int main(void) {}"})
	// Every DW_AT_decl_line becomes a DW_FORM_sdata of -5.
	fixture.Sh(t, dir, `gcc -gdwarf-4 -S -dA t.c
		sed -i '/(DW_AT_decl_line)/{n;s/0x[0-9a-f]*/0xd/}; s/\.byte.*DW_AT_decl_line$/.sleb128 -5/' t.s; gcc -o t t.s
		readelf --debug-dump=info t | grep -q 'decl_line *: -5'`)
	result, err := New(Config{}).Resolve(Query{Spec: dir + "/t:f;return"})
	if err != nil || result.Sites[0].Line != 1 {
		t.Errorf("got %+v, %v", result.Sites, err)
	}
}

// FuzzQueries takes a file through the whole resolver, where parts that are each well formed may still disagree.
func FuzzQueries(f *testing.F) {
	for _, compiler := range []string{"gcc -g -O2", "gcc -gdwarf-4 -O0", "clang -g -O2"} {
		image, err := os.ReadFile(fixture.C(f, compiler+` -nostdlib -static -Wl,-n,-e,main -ffile-prefix-map="$PWD"=.`, damagedSource))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(image)
	}
	path := f.TempDir() + "/t"
	f.Fuzz(func(t *testing.T, image []byte) {
		if err := os.WriteFile(path, image, 0o600); err != nil {
			t.Fatal(err)
		}
		askEverything(t, path)
	})
}

func askEverything(t *testing.T, path string) (errs []error) {
	defer func() {
		if cause := recover(); cause != nil {
			t.Log(path)
			panic(cause)
		}
	}()
	r := New(Config{})
	defer func() {
		for _, f := range r.opened {
			f.image.Close()
		}
	}()
	for _, point := range []string{"walk", "note", "walk:4", "walk;sum", "walk%return", "%t:done"} {
		q := Query{Spec: path + ":" + point, Exprs: []string{"$vars"}}
		_, resolving := r.Resolve(q)
		sites, _, defining := r.Standalone(q)
		for _, site := range sites {
			if _, err := tracefs.Define("t", site.Func, &site); err != nil {
				t.Error(err)
			}
		}
		errs = append(errs, resolving, defining)
	}
	_, _, listing := r.List(Query{Spec: path})
	_, _, reading := r.Lines(Query{Spec: path + ":walk"})
	_, typing := r.Type(Query{Spec: path + ":struct node"})
	return append(errs, listing, reading, typing)
}
