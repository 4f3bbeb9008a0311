package locate

import (
	"path/filepath"
	"strings"
	"testing"

	"probescript/resolver/internal/target/rooted"
	"probescript/test/fixture"
)

func TestMeans(t *testing.T) {
	for path, want := range map[string]bool{
		"/lib/libc": true, "/lib/libc.so": true, "/lib/libc.so.6": true, "/lib/libc-2.31.so": true, "/lib/ld-musl-x86_64.so.1": true,
		"/lib/libcap.so.2": false, "/lib/libc.a": false, "/lib/libc-client.so": false, "/libc/other": false,
	} {
		if means("libc", path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

// The dynamic linker is the oracle: each program prints which copy of the library it got.
func TestALibraryIsTheOneThatTheProgramWillLoad(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{
		"l.c": "const char *where(void) { return WHERE; }",
		"t.c": "int puts(const char *); const char *where(void); int main(void) { puts(where()); }",
	})
	fixture.Sh(t, dir, `mkdir foreign
		for d in linked env tuned tuned/glibc-hwcaps/x86-64-v2 tuned/glibc-hwcaps/x86-64-v3 tuned/glibc-hwcaps/x86-64-v4 tuned/glibc-hwcaps/x86-64-v9; do
			mkdir -p $d; gcc -nostdlib -shared -fPIC -DWHERE=\"$d\" -o $d/libl.so l.c
		done
		for cc in gcc musl-gcc; do for tags in enable disable; do
			$cc -o $cc-$tags t.c -Llinked -ll -Wl,--$tags-new-dtags,-rpath,'$ORIGIN/linked'
		done; done
		i686-linux-gnu-gcc -shared -fPIC -DWHERE=0 -o foreign/libl.so l.c`)
	for _, libraryPath := range []string{"", dir + "/env", dir + "/foreign", dir + "/tuned"} {
		t.Setenv("LD_LIBRARY_PATH", libraryPath)
		for _, name := range []string{"gcc-enable", "gcc-disable", "musl-gcc-enable", "musl-gcc-disable"} {
			if strings.HasPrefix(name, "musl") && strings.HasSuffix(libraryPath, "foreign") {
				continue // musl does not start the program
			}
			program := filepath.Join(dir, name)
			want := filepath.Join(dir, strings.TrimSpace(fixture.Sh(t, dir, program)), "libl.so")
			if got := Find("libl", []File{{Name: program, Path: program}}, nil, nil); len(got) != 1 || got[0].Path != want {
				t.Errorf("%s with LD_LIBRARY_PATH=%s: got %v, want %s", name, libraryPath, got, want)
			}
		}
	}
}

func TestALoadersCacheThatIsNoPlainFileIsEmpty(t *testing.T) {
	for script, want := range map[string]int{`printf '/lib/a.so\0' >`: 1, "mkfifo": 0, "mkdir": 0, "truncate -s 1T": 0, "ln -s /dev/zero": 0} {
		dir := t.TempDir()
		fixture.Sh(t, dir, "mkdir etc; "+script+" etc/ld.so.cache")
		if got := (search{root: rooted.Root(dir)}).cache(); len(got) != want {
			t.Errorf("after %s: got %q", script, got)
		}
	}
}
