package module

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"probescript/test/fixture"
)

// below has the other top folders that each may import. All may import internal, of which the parts that the product
// uses are held to their row too.
var below = map[string][]string{
	"cmd":      {"lua", "runtime", "resolver", "tracefs", "scripts"},
	"lua":      {"runtime", "resolver", "tracefs"},
	"runtime":  {"resolver", "tracefs"},
	"internal": {"docs"},
}

const backends = "runtime/internal/backend/"

// objection says why a package, given by its folder, may not import a path, or is "".
func objection(folder, imported string) string {
	top, _, _ := strings.Cut(folder, "/")
	own, isOwn := strings.CutPrefix(imported, "probescript/")
	other, _, _ := strings.Cut(own, "/")
	switch {
	case isOwn && other != top && other != "internal" && !slices.Contains(below[top], other):
		return "imports run from cmd to lua, to runtime, and to resolver and tracefs"
	case strings.HasPrefix(own, backends) && !strings.HasPrefix(folder, backends) && folder != "runtime" && folder != "runtime/internal/textguard":
		return "only the list of drivers, and the guard that needs BPF, may import a back end"
	case strings.HasPrefix(imported, "github.com/yuin/gopher-lua") && top != "lua":
		return "only lua knows gopher-lua"
	case top == "resolver" && strings.HasPrefix(imported, "github.com/cilium/ebpf") && imported != "github.com/cilium/ebpf/btf",
		top == "resolver" && own == "internal/perf":
		return "the resolver makes no call into the kernel's tracing"
	}
	return ""
}

// TestImports follows the imports of the command, and reads every file of a package, whatever its build constraints.
func TestImports(t *testing.T) {
	module := os.DirFS(fixture.Module(t))
	folders := []string{"cmd/probescript"}
	for i := 0; i < len(folders); i++ {
		names, err := fs.Glob(module, path.Join(folders[i], "*.go"))
		fixture.Must(t, err)
		for _, name := range names {
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			text, err := fs.ReadFile(module, name)
			fixture.Must(t, err)
			if strings.HasPrefix(name, "resolver/") && strings.Contains(string(text), ".GOARCH") {
				t.Errorf("%s uses GOARCH; the resolver takes the CPU from the target", name)
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
			fixture.Must(t, err)
			for _, spec := range file.Imports {
				imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
				if why := objection(folders[i], imported); why != "" {
					t.Errorf("%s imports %s; %s", name, imported, why)
				}
				if folder, isOwn := strings.CutPrefix(imported, "probescript/"); isOwn && !slices.Contains(folders, folder) {
					folders = append(folders, folder)
				}
			}
		}
	}
	for _, folder := range public {
		if !slices.Contains(folders, folder) {
			t.Errorf("the command does not lead to %s, so its imports were not read", folder)
		}
	}
}
