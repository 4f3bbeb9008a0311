package image

import (
	"path/filepath"
	"strings"
	"testing"

	"probescript/resolver/internal/target/debugfile"
	"probescript/test/fixture"
)

func TestWhatAStrippedGoProgramInlined(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"t.go": `package main
func folded() {
	println()
}
//go:noinline
func kept() { folded() }
func main() { kept() }`})
	fixture.Sh(t, dir, "go build -ldflags='-s -w' -o t t.go")
	img, err := Open(filepath.Join(dir, "t"), debugfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer img.Close()
	found := img.GoInlined(func(name string) bool { return strings.HasPrefix(name, "main.") })
	if row := found["main.folded"]; len(found) != 1 || row.File != filepath.Join(dir, "t.go") || row.Line != 3 || img.Err() != nil {
		t.Errorf("found %v: %v", found, img.Err())
	}
}
