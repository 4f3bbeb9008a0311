package main

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"probescript/test/fixture"
)

// away returns a folder outside the checkout that any user can enter, with the example's program, and the checkout.
func away(t *testing.T) (dir, root string) {
	t.Helper()
	fixture.Need(t, "git", "dpkg-deb", "setpriv")
	syscall.Umask(0o022)
	dir = t.TempDir()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	fixture.Sh(t, dir, fmt.Sprintf("chmod 755 . ..; gcc -g -o tst %q/examples/tst.c", root))
	return dir, root
}

// traces checks an installed command, as this user and, if that is root, as nobody.
func traces(t *testing.T, dir, command string) {
	t.Helper()
	check := func(t *testing.T, as string) {
		if out := fixture.Sh(t, dir, as+command+" trace f x -- ./tst 2 3 4"); !strings.HasSuffix(out, " f x=4\n") || strings.Count(out, "\n") != 1 {
			t.Errorf("got %q, want one event with x=4", out)
		}
	}
	check(t, "")
	t.Run("nobody", func(t *testing.T) {
		fixture.NeedRoot(t)
		check(t, "setpriv --reuid=65534 --regid=65534 --clear-groups ")
	})
}

// The build leaves out -trimpath, so that it shares Go's cache with the other tests and the guests.
func TestPackages(t *testing.T) {
	t.Parallel()
	dir, root := away(t)
	r, err := describe(root)
	if err == nil {
		err = r.packAll(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		base := r.name(arch)
		fields := fixture.Sh(t, dir, fmt.Sprintf(`dpkg-deb -x %[1]s.deb %[2]s; tar xzf %[1]s.tar.gz
			diff -r -x zsh %[1]s %[2]s/usr >&2; cmp %[1]s/%[3]s %[2]s/usr/%[4]s
			dpkg-deb -W --showformat='${Package}_${Version}_${Architecture}' %[1]s.deb`, base, arch, zshPath, debZshPath))
		if fields != base {
			t.Errorf("%s.deb calls itself %s", base, fields)
		}
		for _, archive := range []string{"dpkg-deb --fsys-tarfile " + base + ".deb", "zcat " + base + ".tar.gz"} {
			got := fixture.Sh(t, dir, archive+` | tar tv --utc --full-time | awk '{print $2, $4, $5}' | sort -u`)
			if want := r.time.Format("root/root 2006-01-02 15:04:05\n"); got != want {
				t.Errorf("%s has the owners and times %q, want %q", archive, got, want)
			}
		}
		for _, name := range []string{
			manPath, bashPath, fishPath, annotationsPath, docPath + "docs/lua.md",
			docPath + "licenses/go/LICENSE", docPath + "licenses/github.com/yuin/gopher-lua/LICENSE",
		} {
			if info, err := os.Stat(filepath.Join(dir, base, name)); err != nil || info.Size() == 0 {
				t.Errorf("%s is missing or empty: %v", name, err)
			}
		}
		wantStatic(t, filepath.Join(dir, base, binaryPath), machine)
		wantLinks(t, filepath.Join(dir, base, docPath, "docs"))
	}
	traces(t, dir, `"$(go env GOARCH)"/usr/`+binaryPath)
}

// wantLinks checks that the links of the installed pages lead to files, and that a linked program builds there.
func wantLinks(t *testing.T, docs string) {
	t.Helper()
	for link := range strings.FieldsSeq(fixture.Sh(t, docs, `grep -ohP '\]\(\K\.\./[^)#]+' *.md`)) {
		if _, err := os.Stat(filepath.Join(docs, link)); err != nil {
			t.Error(err)
		} else if filepath.Ext(link) == ".c" {
			fixture.Sh(t, docs, "gcc -fsyntax-only "+link)
		}
	}
}

func wantStatic(t *testing.T, path string, machine elf.Machine) {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if file.Machine != machine {
		t.Errorf("%s is for %v", path, file.Machine)
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
			t.Errorf("%s has %v", path, segment.Type)
		}
	}
}

// The origin is a new repository of the files as they are now. -buildvcs=auto is Go's default, which GOFLAGS can hide.
func TestInstallFromAClone(t *testing.T) {
	t.Parallel()
	dir, root := away(t)
	got := strings.Split(fixture.Sh(t, dir, fmt.Sprintf(`git init -q origin
		(cd origin; git --work-tree=%q add -A; %s; git rev-parse HEAD)
		git clone -q "file://$PWD/origin" clone
		export GOFLAGS=-buildvcs=auto GOBIN=$PWD/bin
		cd clone
		go install ./cmd/probescript; ../bin/probescript --version
		echo >>README.md
		go install ./cmd/probescript; ../bin/probescript --version
		cd ..; rm -rf clone origin`, root, commit)), "\n")
	if want := "probescript " + got[0] + " 2026-01-02T03:04:05Z"; got[1] != want || got[2] != want+" (modified)" {
		t.Errorf("the versions are %q, want %q, and then that marked as modified", got[1:], want)
	}
	traces(t, dir, "bin/probescript")
}
