package cases

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"probescript/test/fixture"
)

// TestPtrace runs the cases about what only that back end reads, or could disturb.
func TestPtrace(t *testing.T) {
	fixture.NeedRoot(t)
	entries, err := os.ReadDir("testdata/ptrace")
	must(t, err)
	for _, entry := range entries {
		t.Run(strings.TrimSuffix(entry.Name(), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(filepath.Join("testdata/ptrace", entry.Name()))
			must(t, err)
			if result, account := build(t, archive).trace(t, "ptrace"); result != Right {
				t.Error(account)
			}
		})
	}
}

func TestWithoutPrivileges(t *testing.T) {
	fixture.NeedRoot(t)
	dir := fixture.Dir(t, map[string]string{"t.c": "int main(int argc, char **argv) { return 0; }"})
	fixture.Sh(t, dir, "gcc -g -o t t.c; cp t setuid; cp "+fixture.Command(t)+" .; chmod a+rx . .. t probescript; chmod 4755 setuid")
	for command, parts := range map[string][]string{
		"-- ./t a b":        {"using ptrace", "argc 3"},
		"-- env ./setuid":   {`setuid" is setuid`},
		"":                  {"cannot trace every process", "run as root"},
		"-p $$":             {"it must be your own process"},
		"-- sh -c './t; :'": {"argc 1"},
	} {
		out := fixture.Sh(t, dir, `setpriv --reuid 65534 --regid 65534 --clear-groups ./probescript `+
			`-e 'probe("./t:main", {"argc"}, function(e) print("argc " .. e.argc) end)' `+command+" 2>&1 || true")
		for _, part := range parts {
			if !strings.Contains(out, part) {
				t.Errorf("%q printed %q; want %q", command, out, part)
			}
		}
	}
}
