package kallsyms

import (
	"errors"
	"regexp"
	"testing"

	"probescript/internal/addr"
)

const listing = `ffffffff81000000 T first
ffffffff81000000 T alias
ffffffff81000100 t show
ffffffff81000200 t probe
ffffffff81000300 t show
ffffffff81000400 D data
not a symbol
ffffffffc0001040 t probe	[shop]
ffffffffc0001000 t twin	[shop]
ffffffffc0001080 t twin	[shop]
`

func TestAt(t *testing.T) {
	table := Parse(listing)
	for at, want := range map[addr.Runtime]string{
		0xffffffff80ffffff: "", 0xffffffff81000000: "first", 0xffffffff810000ff: "first", 0xffffffff81000100: "show",
		0xffffffff81000408: "", 0xffffffffc0001044: "probe", 0xffffffffd0000000: "",
	} {
		if s, ok := table.At(at); ok != (want != "") || ok && s.Name != want {
			t.Errorf("At(%v) = %+v, %v; want %q", at, s, ok, want)
		}
	}
}

func TestAnchor(t *testing.T) {
	table := Parse(listing)
	// The module's probe makes that of vmlinux ambiguous, but not the other way round.
	if s, in, err := table.Anchor("", 0xffffffff81000300); err != nil || s.Addr != 0xffffffff81000000 || in != 0x300 {
		t.Errorf("got %+v+%v, %v", s, in, err)
	}
	if s, in, err := table.Anchor("shop", 0xffffffffc0001080); err != nil || s.Name != "probe" || in != 0x40 {
		t.Errorf("got %+v+%v, %v", s, in, err)
	}
	if s, _, err := table.Anchor("shop", 0xffffffffc0001000); err == nil {
		t.Errorf("a module's first symbol is anchored at %+v", s)
	}
}

func TestHidden(t *testing.T) {
	table := Parse(regexp.MustCompile(`(?m)^f\w+`).ReplaceAllString(listing, "0000000000000000"))
	if _, _, err := table.Anchor("", 0); !errors.Is(err, ErrHidden) || len(table.Named("", "show")) != 2 {
		t.Errorf("got %v, and %v", err, table.Named("", "show"))
	}
}

func FuzzParse(f *testing.F) {
	f.Add(listing)
	f.Fuzz(func(t *testing.T, text string) {
		table := Parse(text)
		for _, s := range table.Symbols {
			if at, ok := table.At(s.Addr); ok && at.Addr > s.Addr {
				t.Errorf("%+v is taken to lie in %+v", s, at)
			}
			if anchor, in, err := table.Anchor(s.Module, s.Addr); err == nil && anchor.Addr+addr.Runtime(in) != s.Addr {
				t.Errorf("%+v is anchored at %+v+%v", s, anchor, in)
			}
		}
	})
}
