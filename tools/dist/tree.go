package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Where the files go, under a prefix.
const (
	binaryPath      = "bin/probescript"
	manPath         = "share/man/man1/probescript.1.gz"
	bashPath        = "share/bash-completion/completions/probescript"
	zshPath         = "share/zsh/site-functions/_probescript"
	fishPath        = "share/fish/vendor_completions.d/probescript.fish"
	annotationsPath = "share/probescript/luals/probescript.lua"
	docPath         = "share/doc/probescript/"
)

// tree holds files by their paths.
type tree map[string][]byte

// tree builds all that is installed for an architecture.
func (r release) tree(arch string) (tree, error) {
	files, err := r.generate()
	if err != nil {
		return nil, err
	}
	env := []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + arch}
	if files[binaryPath], err = r.build(env); err != nil {
		return nil, err
	}
	source := os.DirFS(r.root)
	for _, pattern := range []string{ // the manual, and what it links to
		"README.md", "CHANGELOG.md", "docs/*.md",
		"examples/*.*", "examples/*/*.go", "examples/tokio/Cargo.toml", "examples/tokio/src/*.rs",
		"scripts/testdata/shop.c", "scripts/testdata/gate.h",
	} {
		names, _ := fs.Glob(source, pattern) // only a malformed pattern fails
		for _, name := range names {
			if files[docPath+name], err = fs.ReadFile(source, name); err != nil {
				return nil, err
			}
		}
	}
	return files, r.addLicenses(files, env)
}

// generate makes the files that come from the manual and the flags.
func (r release) generate() (tree, error) {
	page, err := manPage(r.version, r.time)
	if err != nil {
		return nil, err
	}
	files := tree{manPath: compress([]byte(page))}
	if files[annotationsPath], err = annotations(); err != nil {
		return nil, err
	}
	for name, shell := range map[string]string{bashPath: "bash", zshPath: "zsh", fishPath: "fish"} {
		if files[name], err = completion(shell); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// build returns the command's binary. It records the commit whatever GOFLAGS says. It keeps its symbols, through which
// the command finds the signals that it inherited.
func (r release) build(env []string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "probescript-build")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	argv := slices.Concat([]string{"go", "build", fmt.Sprint("-buildvcs=", r.inGit), "-ldflags=-w", "-o", dir}, r.goFlags)
	if _, err := output(r.root, env, append(argv, "./cmd/probescript")...); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "probescript"))
}

// compress returns data as gzip, with no name or time in the header.
func compress(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write(data) // a Buffer takes all
	_ = w.Close()
	return b.Bytes()
}

func mode(name string) fs.FileMode {
	if path.Base(path.Dir(name)) == "bin" {
		return 0o755
	}
	return 0o644
}

// folders returns those that hold the files, each before what is in it.
func (t tree) folders() []string {
	all := map[string]bool{}
	for name := range t {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			all[dir] = true
		}
	}
	return slices.Sorted(maps.Keys(all))
}

// write puts the files under dir. It unlinks those that are there, so that a probescript that runs is no obstacle.
func (t tree) write(dir string) error {
	for name, data := range t {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.WriteFile(file, data, mode(name)); err != nil {
			return err
		}
	}
	return nil
}
