package cases

import (
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"probescript/test/fixture"
	"probescript/test/toolchain"
)

// Backends are those that every case runs under.
var Backends = []string{"bpf", "tracefs", "ptrace"}

// All yields the cases in order, with names such as entry/o0_prologue. The test's package must be directly under test.
// Those that name a toolchain come only under the build tag toolchains.
func All(t testing.TB) iter.Seq2[string, *txtar.Archive] {
	const root = "../cases/testdata/cases"
	return func(yield func(string, *txtar.Archive) bool) {
		paths, err := fs.Glob(os.DirFS(root), "*/*.txtar")
		if len(paths) == 0 {
			t.Fatalf("no cases under %s: %v", root, err)
		}
		for _, path := range paths {
			archive, err := txtar.ParseFile(filepath.Join(root, path))
			if err != nil {
				t.Fatal(err)
			}
			if toolchain.IsNamedIn(file(archive, "build")) && !toolchain.Matrix {
				continue
			}
			if !yield(strings.TrimSuffix(path, ".txtar"), archive) {
				return
			}
		}
	}
}

// file returns the text of one of a case's files, or "".
func file(archive *txtar.Archive, name string) string {
	for _, f := range archive.Files {
		if f.Name == name {
			return string(f.Data)
		}
	}
	return ""
}

// Case is a case whose program has been built.
type Case struct {
	Dir     string // holds its files, until the test that built it ends
	Command string // starts the program from Dir, in the shell's words
	files   map[string]string
}

// Build writes a case's files to a new folder and builds its program. The environment is the words that go before
// the command, such as GOARCH=arm64.
func Build(t testing.TB, archive *txtar.Archive, environment string) Case {
	t.Helper()
	files := map[string]string{"command": "./t"}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	for _, name := range []string{"build", "trace.lua", "expected"} {
		if _, ok := files[name]; !ok {
			t.Fatalf("the case has no file %q", name)
		}
	}
	c := Case{Dir: fixture.Dir(t, files), Command: strings.TrimSpace(files["command"]), files: files}
	fixture.Sh(t, c.Dir, fmt.Sprintf(`PATH="$PATH":'%s'; %s sh -e build`, toolchain.Dir(t), environment))
	return c
}

// Judge gives a traced run its verdict, and an account of the run.
func (c Case) Judge(alone, traced Outcome) (Verdict, string) {
	result, cause := judge(c.files["expected"], alone, traced)
	return result, fmt.Sprintf("%s: %s\nwant %q\ngot  %q\nalone:  status %d, printed %q\ntraced: status %d, printed %q\n%s",
		result, cause, c.files["expected"], traced.Events, alone.Status, alone.Stdout, traced.Status, traced.Stdout, traced.Stderr)
}

// Check fails the test unless the case passes with this verdict.
func (c Case) Check(t testing.TB, backend string, result Verdict, account string) {
	t.Helper()
	if !accepts(c.files, backend, result) {
		t.Error(account)
	} else if result != Right {
		t.Logf("%s: %s", result, c.files["tracefs"])
	}
}

// accepts says whether a case with these files passes with this verdict.
func accepts(files map[string]string, backend string, result Verdict) bool {
	excused := backend == "tracefs" && strings.TrimSpace(files["tracefs"]) != ""
	return result == Right || result == Incomplete && excused
}
