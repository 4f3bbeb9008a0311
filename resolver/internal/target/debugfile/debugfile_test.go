package debugfile

import (
	"os"
	"slices"
	"strings"
	"testing"

	"probescript/resolver/internal/format/elffile"
	"probescript/test/fixture"
)

const (
	source = `struct pair { long first, second; const char *label; } pair;
static int hidden(struct pair *p) { return p->first; }
int main(void) { return hidden(&pair); }`
	compile  = "gcc -g -fno-asynchronous-unwind-tables -o t t.c -Wl,--build-id=0xc0ffee12\n"
	noID     = "gcc -g -fno-asynchronous-unwind-tables -o t t.c -Wl,--build-id=none\n"
	separate = "objcopy --only-keep-debug t t.dbg; strip t\n"
	linked   = separate + "objcopy --add-gnu-debuglink=t.dbg t\n"
	shared   = "cp t u; dwz -m common -M /usr/lib/debug/.dwz/probescript-test t u; rm u\n"
)

// TestMain keeps the tests from the servers that the user has set.
func TestMain(m *testing.M) {
	os.Unsetenv("DEBUGINFOD_URLS")
	os.Exit(m.Run())
}

func build(t *testing.T, script string) (dir string) {
	dir = fixture.Dir(t, map[string]string{"t.c": source})
	fixture.Sh(t, dir, "mkdir d\n"+script)
	return dir
}

func find(t *testing.T, path string, opts Options) *Info {
	t.Helper()
	f, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	in := Find(f, opts)
	t.Cleanup(func() { in.Close(); f.Close() })
	return in
}

func symbol(t *testing.T, in *Info, name string) elffile.Symbol {
	t.Helper()
	all, err := in.Symbols()
	i := slices.IndexFunc(all, func(s elffile.Symbol) bool { return s.Name == name })
	if i < 0 {
		t.Fatalf("no symbol %s (%v); missing: %q", name, err, in.Missing())
	}
	return all[i]
}

// checkWhole wants the DWARF, symbols and frames of source.
func checkWhole(t *testing.T, in *Info) {
	t.Helper()
	d, err := in.DWARF()
	if d == nil || len(in.Missing()) > 0 {
		t.Fatalf("%v; missing: %q", err, in.Missing())
	}
	a := symbol(t, in, "hidden").Addr
	if f := d.FunctionAt(a); f.Name() != "hidden" || f.Type().Name() != "int" || d.Err() != nil {
		t.Errorf("at %v is %v (%v)", a, f, d.Err())
	}
	if _, err := in.Frames().RowAt(a); err != nil {
		t.Error(err)
	}
}

func TestFindsDebugInformation(t *testing.T) {
	for name, script := range map[string]string{
		"in the file":              compile,
		"by build id":              compile + separate + "mkdir -p d/.build-id/c0; mv t.dbg d/.build-id/c0/ffee12.debug",
		"beside the file":          noID + linked,
		"in .debug":                noID + linked + "mkdir .debug; mv t.dbg .debug; echo junk > t.dbg",
		"under a directory":        compile + linked + `mkdir -p "d$PWD"; mv t.dbg "d$PWD"`,
		"in a directory":           compile + separate + "mv t.dbg d/t.debug",
		"through a symbolic link":  noID + linked + "mkdir real; mv t t.dbg real; ln -s real/t t",
		"with a relative dwz file": compile + "cp t u; dwz -m common t u\n" + linked,
		"with a moved dwz file":    compile + shared + linked + "mkdir d/.dwz; mv common d/.dwz/probescript-test",
		"with a supplementary one": compile + "cp t u; dwz -5 -m common t u",
		"with a moved dwo":         "gcc -g -gsplit-dwarf -c t.c; gcc -o t t.o; mv t.dwo d",
		"with a dwp":               "gcc -gdwarf-4 -gsplit-dwarf -c t.c; gcc -o t t.o; dwp -o t.dwp t.dwo; rm t.dwo",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := build(t, script)
			checkWhole(t, find(t, dir+"/t", Options{Dirs: []string{dir + "/d"}}))
		})
	}
}

func TestSaysWhereItLooked(t *testing.T) {
	for script, want := range map[string]string{
		compile + "strip t": "/usr/lib/debug/.build-id/c0/ffee12.debug",
		compile + linked + "gcc -g -o t.dbg t.c -Wl,--build-id=0xbad0": "/t.dbg (its build id is bad0, not c0ffee12)",
		noID + linked + "echo >> t.dbg":                                "/t.dbg (its CRC is",
		compile + linked + "strip -g t.dbg":                            "/t.dbg (it has no DWARF)",
		compile + shared:                                               "/usr/lib/debug/.dwz/probescript-test",
	} {
		in := find(t, build(t, script)+"/t", Options{})
		d, err := in.DWARF()
		if d != nil || !strings.Contains(strings.Join(in.Missing(), "\n"), want) || (err != nil) != strings.Contains(script, "dwz") {
			t.Errorf("%s: missing %q, want %q (%v)", script, in.Missing(), want, err)
		}
	}
}

func TestMiniDebugInfo(t *testing.T) {
	dir := build(t, compile+separate+"strip -g t.dbg; xz t.dbg; objcopy --add-section .gnu_debugdata=t.dbg.xz t; objcopy --update-section .gnu_debugdata=t.c t bad")
	if s := symbol(t, find(t, dir+"/t", Options{}), "hidden"); s.Kind != elffile.Func {
		t.Errorf("got %+v", s)
	}
	if _, err := find(t, dir+"/bad", Options{}).Symbols(); err == nil || !strings.Contains(err.Error(), ".gnu_debugdata is damaged") {
		t.Errorf("got %v", err)
	}
}

func TestMiniDebugInfoWithHugeDictionary(t *testing.T) {
	dir := build(t, compile+separate+"xz --lzma2=preset=0,dict=96MiB t.dbg; objcopy --add-section .gnu_debugdata=t.dbg.xz t")
	if _, err := find(t, dir+"/t", Options{}).Symbols(); err == nil || !strings.Contains(err.Error(), "offset 0xc asks for a dictionary") {
		t.Errorf("got %v", err)
	}
}

func TestSystemLibc(t *testing.T) {
	in := find(t, strings.TrimSpace(fixture.Sh(t, ".", "gcc -print-file-name=libc.so.6")), Options{})
	d, err := in.DWARF()
	if err != nil {
		t.Fatal(err)
	}
	if d == nil {
		fixture.Lacks(t, "needs libc6-dbg")
	}
	if f := d.FunctionAt(symbol(t, in, "malloc").Addr); f.Name() != "__libc_malloc" || !strings.HasSuffix(f.DeclFile(), "malloc/malloc.c") {
		t.Errorf("malloc is %v in %s", f, f.DeclFile())
	}
	for _, f := range d.Functions(nil) {
		if entry, ok := f.EntryPC(); ok && !in.file.Executable(entry) || f.Name() == "" || len(f.Unit().Lines().Rows) == 0 {
			t.Errorf("%v is entered at %v", f, entry)
		}
	}
	if err := d.Err(); err != nil {
		t.Error(err)
	}
}
