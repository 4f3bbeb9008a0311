//go:build toolchains

package examples

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"probescript/test/fixture"
)

// TestRustGuide runs each script of docs/rust.md on tokio as Debian packages it, and wants the output below the script.
func TestRustGuide(t *testing.T) {
	fixture.NeedRoot(t)
	fixture.Need(t, "cargo")
	page, err := os.ReadFile("../../docs/rust.md")
	fixture.Must(t, err)
	examples := regexp.MustCompile("(?s)```lua\n(.*?)```\n\n```\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(examples) != 4 {
		t.Fatalf("the page has %d examples", len(examples))
	}
	dir := t.TempDir()
	fixture.Sh(t, dir, fmt.Sprintf(`cp -r %q/examples/tokio/. .
		cargo build -q --offline --config 'source.crates-io.replace-with="debian"' --config 'source.debian.directory="/usr/share/cargo/registry"'`,
		fixture.Module(t)))
	milliseconds := regexp.MustCompile(`(\d+) ms`)
	for _, example := range examples {
		script, want := example[1], example[2]
		fixture.Must(t, os.WriteFile(dir+"/trace.lua", []byte(script), 0o644))
		got := fixture.Sh(t, dir, fmt.Sprintf("%q -o events trace.lua -- target/debug/store >/dev/null; cat events", fixture.Command(t)))
		if milliseconds.ReplaceAllString(got, "") != milliseconds.ReplaceAllString(want, "") {
			t.Fatalf("%s\nprinted\n%s\nwant\n%s", script, got, want)
		}
		// The page shows the times of the program's timers, which a busy machine can only exceed.
		for i, took := range milliseconds.FindAllStringSubmatch(got, -1) {
			n, _ := strconv.Atoi(took[1])
			if least, _ := strconv.Atoi(milliseconds.FindAllStringSubmatch(want, -1)[i][1]); n < least || n > least+5000 {
				t.Errorf("a call that sleeps for %d ms took %d", least, n)
			}
		}
	}
}
