package dwarf

import (
	"debug/dwarf"
	"debug/elf"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestReleaseChangesNoResult(t *testing.T) {
	for _, script := range []string{
		"gcc -g -O2 -gz" + link,
		"gcc -gdwarf-4 -O2 -gz -fdebug-types-section" + link,
		"gcc -g -O2 -gz -gsplit-dwarf" + link,
	} {
		d := open(t, build(t, script))
		want := describe(d)
		var readers sync.WaitGroup
		for _, keep := range []Use{Frames, Types, Nothing} {
			readers.Go(func() {
				for range 20 {
					d.Release(keep)
					if got := describe(d); !slices.Equal(got, want) || len(got) == 0 {
						t.Errorf("%s, keeping %d: got %q, want %q", script, keep, got, want)
					}
				}
			})
		}
		readers.Wait()
	}
}

func TestWhatIsKeptOutlastsItsFile(t *testing.T) {
	program := build(t, "gcc -g -O2 -gz"+link)
	for _, keep := range []Use{Frames | Types, Types, Nothing} {
		f := openObject(t, program)
		d, err := New(f, Companions{})
		if err != nil {
			t.Fatal(err)
		}
		describe(d)
		work := d.Functions(is("work"))[0]
		entry, _ := work.EntryPC()
		d.Release(keep)
		for _, s := range f.Sections {
			if s.Flags&elf.SHF_COMPRESSED != 0 {
				f.Image()[uint64(s.Offset)+s.Size-1]++ // a small file is a copy
			}
		}
		if got := len(d.Types(is("point"), dwarf.TagStructType)); (got == 2) != (keep != Nothing) || (d.Err() == nil) != (keep != Nothing) {
			t.Errorf("keeping %d: %d types, and %v", keep, got, d.Err())
		}
		if hasLine := work.Unit().Lines().Index(entry) >= 0 && d.FunctionAt(entry) == work; hasLine != (keep&Frames != 0) {
			t.Errorf("keeping %d: a line is %t, and %v", keep, hasLine, d.Err())
		}
		if err := d.Err(); (err == nil) != (keep&Frames != 0) || err != nil && !strings.Contains(err.Error(), "overwritten") {
			t.Errorf("keeping %d: %v", keep, err)
		}
	}
}
