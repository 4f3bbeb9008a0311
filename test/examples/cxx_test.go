package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"probescript/test/fixture"
)

// Each script of the guide prints the block that follows it.
func TestGuideToCAndCPlusPlus(t *testing.T) {
	fixture.NeedRoot(t)
	page, err := os.ReadFile("../../docs/c-and-cxx.md")
	fixture.Must(t, err)
	dir := t.TempDir()
	fixture.Sh(t, "../..", fmt.Sprintf("g++ -std=c++17 -g -o %q examples/depot.cc", filepath.Join(dir, "depot")))
	examples := regexp.MustCompile("```lua\n([^`]*)```\n\n```\n([^`]*)```").FindAllStringSubmatch(string(page), -1)
	if scripts := strings.Count(string(page), "```lua"); scripts == 0 || len(examples) != scripts {
		t.Fatalf("%d of the %d scripts are followed by their output", len(examples), scripts)
	}
	for _, example := range examples {
		script, want := example[1], example[2]
		fixture.Must(t, os.WriteFile(filepath.Join(dir, "script.lua"), []byte(script), 0o600))
		got := fixture.Sh(t, dir, fmt.Sprintf("%q -q -o events script.lua -- ./depot >/dev/null; cat events", fixture.Command(t)))
		if strings.TrimSpace(got) != strings.TrimSpace(want) {
			t.Errorf("%sprints\n%s\nwant\n%s", script, got, want)
		}
	}
}
