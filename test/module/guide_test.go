package module

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"probescript/test/fixture"
)

var heading = regexp.MustCompile("^### Under `(.*)`")

// The guide names a package by its path below the heading of its table.
func TestTheGuideListsEveryPackage(t *testing.T) {
	module := fixture.Module(t)
	page, err := os.ReadFile(module + "/docs/architecture.md")
	fixture.Must(t, err)
	_, tables, _ := strings.Cut(string(page), "\n## Packages\n")
	listed, folder := map[string]bool{}, "probescript/"
	for line := range strings.Lines(tables) {
		if m := heading.FindStringSubmatch(line); m != nil {
			folder = "probescript/" + m[1] + "/"
		}
		for i, part := range strings.Split(line, "`") {
			if i%2 == 1 {
				listed[folder+part] = true
			}
		}
	}
	for _, path := range strings.Fields(fixture.Sh(t, module, "go list -buildvcs=false -find ./...")) {
		if !listed[path] {
			t.Errorf("docs/architecture.md does not list %s", path)
		}
	}
}
