package examples

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"probescript/test/fixture"
)

// TestGoGuide runs each script of docs/go.md, and wants the output below it. Those of the last section run on the
// stripped server.
func TestGoGuide(t *testing.T) {
	fixture.NeedRoot(t)
	page, err := os.ReadFile("../../docs/go.md")
	fixture.Must(t, err)
	examples := regexp.MustCompile("(?s)```lua\n(.*?)```\n\n```\n(.*?)```")
	withDWARF, stripped, _ := strings.Cut(string(page), "## Stripped programs")
	for _, build := range []struct {
		flags, text string
		examples    int
	}{{"", withDWARF, 4}, {"-s -w", stripped, 1}} {
		dir, found := t.TempDir(), examples.FindAllStringSubmatch(build.text, -1)
		if len(found) != build.examples {
			t.Fatalf("found %d examples, want %d", len(found), build.examples)
		}
		fixture.Sh(t, "../../examples/notes", fmt.Sprintf("go build -ldflags=%q -o %q .", build.flags, dir))
		for _, example := range found {
			script, want := example[1], example[2]
			fixture.Must(t, os.WriteFile(dir+"/trace.lua", []byte(script), 0o644))
			got := fixture.Sh(t, dir, fmt.Sprintf("%q -o events trace.lua -- ./notes >/dev/null; cat events", fixture.Command(t)))
			if !slices.Equal(strings.Fields(got), strings.Fields(want)) {
				t.Errorf("with -ldflags=%q,\n%s\nprinted\n%s\nwant\n%s", build.flags, script, got, want)
			}
		}
	}
}
