package cfi

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/wire"
	"probescript/test/fixture"
)

const source = `int g(void *); void done(int *);
int early(int n) { char b[64]; if (g(b)) return g(&n) + n; return n * g(0) + g(b + n); }
int aligned(int n) { char __attribute__((aligned(64))) b[64], v[n]; return g(b) + g(v); }
int guarded(void) { int __attribute__((cleanup(done))) n = 1; return g(&n); }
`

func open(t testing.TB, path string) *elffile.File {
	t.Helper()
	f, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func library(t testing.TB, compiler string) *elffile.File {
	return open(t, fixture.C(t, compiler+" -O2 -fPIC -shared", source))
}

func libc(t *testing.T, compiler string) *elffile.File {
	return open(t, strings.TrimSpace(fixture.Sh(t, ".", compiler+" -print-file-name=libc.so.6")))
}

func TestAgreesWithReadelf(t *testing.T) {
	for _, compiler := range []string{"gcc", "gcc -Wl,--no-eh-frame-hdr", "gcc -g -fno-asynchronous-unwind-tables", "clang -fuse-ld=lld -fexceptions",
		"clang -g -gdwarf64 -fno-asynchronous-unwind-tables", "i686-linux-gnu-gcc", "aarch64-linux-gnu-gcc -mbranch-protection=pac-ret", "arm-linux-gnueabihf-gcc -g"} {
		t.Run(compiler, func(t *testing.T) { compareWithReadelf(t, library(t, compiler)) })
	}
	for _, compiler := range []string{"gcc", "i686-linux-gnu-gcc", "aarch64-linux-gnu-gcc"} {
		t.Run("libc of "+compiler, func(t *testing.T) { compareWithReadelf(t, libc(t, compiler)) })
	}
}

func compareWithReadelf(t *testing.T, f *elffile.File) {
	table, compared := New(f), 0
	dump := regexp.MustCompile(` \(\w+\)`).ReplaceAllString(fixture.Sh(t, ".", "readelf -wN --debug-dump=frames-interp "+f.Path), "")
	bounds := regexp.MustCompile(`FDE cie=\w+ pc=(\w+)\.\.(\w+)`)
	hex := func(s string) addr.Link {
		n, _ := strconv.ParseUint(s, 16, 64)
		return addr.Link(n)
	}
	var starts []addr.Link
	for entry := range strings.SplitSeq(dump, "\n\n") {
		match := bounds.FindStringSubmatch(entry)
		if match == nil {
			continue
		}
		whole := addr.Range{Low: hex(match[1]), High: hex(match[2])}
		starts = append(starts, whole.Low)
		lines := strings.Split(strings.TrimSpace(entry), "\n")
		for i := 2; i < len(lines); i++ {
			want := strings.Fields(lines[i])
			if a := hex(want[0]); whole.Contains(a) && (i+1 == len(lines) || !strings.HasPrefix(lines[i+1], want[0])) {
				row, err := table.RowAt(a)
				want = slices.DeleteFunc(want[1:], func(s string) bool { return s == "u" })
				if got := spell(f.CPU, row, want[0]); err != nil || row.FDE.Range != whole || !slices.Equal(got, want) {
					t.Fatalf("at %v: got %v in %v (%v), want %v", a, got, row.FDE.Range, err, want)
				}
				compared++
			}
		}
	}
	all, err := table.all()
	if slices.Sort(starts); err != nil || compared == 0 || !slices.EqualFunc(all, starts, func(f FDE, a addr.Link) bool { return f.Range.Low == a }) {
		t.Fatalf("%d FDEs, want %d; %d rows (%v)", len(all), len(starts), compared, err)
	}
	if _, err := table.RowAt(all[len(all)-1].Range.High); !errors.Is(err, ErrNoFrame) {
		t.Errorf("past the last function: %v", err)
	}
}

// spell writes a row as readelf does. It takes the name of the CFA's register from theirs, if that is the same one.
func spell(c *arch.CPU, row Row, theirs string) []string {
	words := []string{"exp"}
	if row.CFA.Expr == nil {
		name := theirs[:max(strings.IndexAny(theirs, "+-"), 0)]
		if register, _ := c.Named(name); register.Reg != row.CFA.Reg {
			name = c.RegName(row.CFA.Reg)
		}
		words[0] = fmt.Sprintf("%s%+d", name, row.CFA.Offset)
	}
	for _, r := range row.Rules {
		if r.Kind != Undefined {
			words = append(words, map[RuleKind]string{SameValue: "s", AtOffset: fmt.Sprintf("c%+d", r.Offset), ValOffset: fmt.Sprintf("v%+d", r.Offset),
				InRegister: fmt.Sprintf("r%d", r.Other), AtExpression: "exp", ValExpression: "vexp"}[r.Kind])
		}
	}
	return words
}

func TestExceptionTablesWithAndWithoutSectionHeaders(t *testing.T) {
	whole := library(t, "gcc -fexceptions -fno-reorder-blocks-and-partition")
	image := slices.Clone(whole.Image())
	clear(image[24+2*whole.CPU.WordSize:][:whole.CPU.WordSize]) // e_shoff
	bare, err := elffile.Parse("bare", image)
	if err != nil {
		t.Fatal(err)
	}
	symbols, _ := whole.Symbols()
	for _, name := range []string{"early", "guarded"} { // only the second has an exception table
		s := symbols[slices.IndexFunc(symbols, func(s elffile.Symbol) bool { return s.Name == name })]
		for _, f := range []*elffile.File{whole, bare} {
			fde, err := New(f).FDEAt(s.Addr + 1)
			if err != nil || fde.Signal {
				t.Fatalf("%s in %s: %+v (%v)", name, f.Path, fde, err)
			}
			if rows, err := fde.Rows(); len(rows) < 2 || rows[0].Range.Low != s.Addr || rows[len(rows)-1].Range.High != s.Addr+addr.Link(s.Size) {
				t.Errorf("%s has the rows %v (%v)", name, rows, err)
			}
		}
	}
}

func TestSignalTrampoline(t *testing.T) {
	f := open(t, fixture.C(t, "gcc -shared -nostdlib", `__asm__(".cfi_startproc; .cfi_signal_frame; nop; .cfi_endproc");`))
	if all, err := New(f).all(); len(all) != 1 || !all[0].Signal {
		t.Errorf("got %+v (%v)", all, err)
	}
}

// all returns the FDEs by address, one for each start.
func (t *Table) all() ([]FDE, error) {
	var all []FDE
	for _, open := range t.sections {
		s, err := open()
		if err != nil {
			return nil, err
		}
		fdes, err := s.all()
		if err != nil {
			return nil, s.wrap(err)
		}
		all = append(all, fdes...)
	}
	slices.SortStableFunc(all, byStart)
	return slices.CompactFunc(all, func(a, b FDE) bool { return byStart(a, b) == 0 }), nil
}

// readAll runs every program, and returns the first damage.
func readAll(f *elffile.File) error {
	table := New(f)
	all, err := table.all()
	for _, fde := range all {
		_, rowsErr := fde.Rows()
		if _, atErr := table.RowAt(fde.Range.High - 1); !errors.Is(atErr, ErrNoFrame) {
			err = errors.Join(err, atErr)
		}
		err = errors.Join(err, rowsErr)
	}
	return err
}

func TestDamageIsReportedWithItsOffset(t *testing.T) {
	for name, compiler := range map[string]string{ehFrame: "gcc -fexceptions", ehFrameHdr: "gcc", debugFrame: "arm-linux-gnueabihf-gcc -g"} {
		good, random, noticed := library(t, compiler), rand.New(rand.NewPCG(1, 2)), 0
		s := good.SectionHeader(name)
		for range 2000 {
			image := slices.Clone(good.Image())
			for range 3 {
				image[uint64(s.Offset)+random.Uint64N(s.Size)] = byte(random.Uint32())
			}
			f, err := elffile.Parse("t", image)
			if err != nil {
				t.Fatal(err)
			}
			if err := readAll(f); err != nil {
				noticed++
				if _, ok := errors.AsType[*wire.Error](err); !ok {
					t.Fatalf("no offset in %q", err)
				}
			}
		}
		if noticed < 200 {
			t.Errorf("%s: only %d mutations were noticed", name, noticed)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add(slices.Clone(library(f, "clang -fuse-ld=lld -fexceptions").Image()))
	f.Fuzz(func(t *testing.T, image []byte) {
		if file, err := elffile.Parse("fuzzed", image); err == nil {
			if err := readAll(file); err != nil && !strings.HasPrefix(err.Error(), "fuzzed: ") {
				t.Errorf("%q does not name the file", err)
			}
		}
	})
}
