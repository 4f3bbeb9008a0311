package dwarf

import (
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/wire"
	"probescript/test/fixture"
)

// readAll calls every accessor on every DIE, and returns the damage that it met.
func readAll(f *elffile.File, companions Companions) error {
	d, err := New(f, companions)
	if err != nil {
		return err
	}
	defer d.Close()
	var visit func(DIE)
	visit = func(die DIE) {
		entry, _ := die.EntryPC()
		_ = []any{die.QualifiedName(), die.LinkageName(), die.DeclFile(), die.CallFile(), die.Locations(dwarf.AttrLocation), d.ScopesAt(entry),
			die.Type().QualifiedName(), slices.Collect(die.Type().Children()), slices.Collect(die.CallSites()), die.Unit().Lines().Index(entry)}
		for child := range die.Children() {
			visit(child)
		}
	}
	for _, u := range d.Units() {
		visit(u.Root())
	}
	_ = slices.Concat(d.Functions(nil), d.Variables(nil), d.Types(nil))
	return d.Err()
}

// mutate returns a copy of f with a few bytes of one DWARF section changed.
func mutate(f *elffile.File, random *rand.Rand) []byte {
	sections := slices.DeleteFunc(slices.Clone(f.Sections), func(s *elffile.Section) bool { return !strings.HasPrefix(s.Name, ".debug") || s.Size == 0 })
	image, s := slices.Clone(f.Image()), sections[random.IntN(len(sections))]
	for range 1 + random.IntN(4) {
		image[uint64(s.Offset)+random.Uint64N(s.Size)] = []byte{0, 0xff, 0x80, byte(random.Uint32()), byte(random.IntN(48))}[random.IntN(5)]
	}
	return image
}

func TestDamageIsReportedWithItsOffset(t *testing.T) {
	for _, script := range []string{"gcc -O2 -gdwarf-4" + link, "gcc -O2 -g" + link + "; dwz t", "clang -O2 -gdwarf-5" + link,
		"clang -O2 -gdwarf-5 -gsplit-dwarf -c a.c b.c; clang -nostdlib -o t a.o b.o; llvm-dwp -o t.dwp *.dwo; rm *.dwo"} {
		program := build(t, script)
		good, random, reported := openObject(t, program), rand.New(rand.NewPCG(1, 2)), 0
		pack, _ := elffile.Open(program + ".dwp")
		for round := range 1000 {
			f, companions := good, Companions{Packages: []string{program + ".bad"}}
			var err error
			if pack != nil {
				err = os.WriteFile(companions.Packages[0], mutate(pack, random), 0o600)
			} else {
				f, err = elffile.Parse("t", mutate(good, random))
			}
			if err != nil {
				t.Fatal(err)
			}
			if err := readAll(f, companions); err != nil {
				reported++
				if damage, ok := errors.AsType[*wire.Error](err); !ok || !strings.HasPrefix(damage.Section, ".debug") {
					t.Fatalf("%s, round %d: no offset in %q", script, round, err)
				}
			}
		}
		if reported < 100 {
			t.Errorf("%s: only %d mutations were noticed", script, reported)
		}
	}
}

func TestCycleOfOriginsEnds(t *testing.T) {
	program := build(t, "gcc -O2 -g"+link)
	call, good := open(t, program).Functions(is("twice"))[0], openObject(t, program)
	if first := call.abbrev().fields[0]; first.attr != dwarf.AttrAbstractOrigin || first.form != formRef4 {
		t.Fatalf("the call begins with %+v", first)
	}
	image := slices.Clone(good.Image())
	binary.LittleEndian.PutUint32(image[uint64(good.SectionHeader(".debug_info").Offset)+call.offset+1:], uint32(call.offset-call.unit.start))
	f, err := elffile.Parse("t", image)
	if err != nil {
		t.Fatal(err)
	}
	if err := readAll(f, Companions{}); err == nil || !strings.Contains(err.Error(), "does not end") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, compiler := range []string{"gcc -gdwarf-4", "clang -gdwarf-5"} {
		f.Add(slices.Clone(openObject(f, build(f, compiler+" -O2 -Wl,-n -static"+link)).Image()))
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		if file, err := elffile.Parse("fuzzed", image); err == nil {
			if err := readAll(file, Companions{}); err != nil && !strings.HasPrefix(err.Error(), "fuzzed") && !strings.Contains(err.Error(), ".dwo") {
				t.Errorf("%q does not name the file", err)
			}
		}
	})
}

// No caller can recover from a fault on the goroutine that inflates ahead.
func TestAFileCutShortWhileItIsInflatedLeavesDamage(t *testing.T) {
	path := fixture.C(t, "gcc -g -gz", "char too_large_to_copy[2 << 20] = {1}; int main(void) {} int "+strings.Repeat("compressible", 99)+";")
	d := &Data{}
	f := d.newFile(openObject(t, path), "")
	fixture.Must(t, os.Truncate(path, 0))
	var ahead sync.WaitGroup
	ahead.Go(func() { f.inflateAhead(secInfo+1, sectionCount) })
	ahead.Wait()
	if f.stringAt(secStr, 1); d.Err() == nil {
		t.Error("the lost section is not reported")
	}
}
