package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// release is a source tree that is to be built.
type release struct {
	root  string
	inGit bool
	// version is valid for Debian (deb-version(7)), and has no hyphen.
	version string
	// time is that of every file in an archive.
	time    time.Time
	goFlags []string
}

// described matches what git describe --long says of a tag such as v1.2.0 or v1.2.0-rc1.
var described = regexp.MustCompile(`^v(\d[A-Za-z0-9.-]*)-(\d+)-g[0-9a-f]+$`)

// describe finds the version and the time of a source tree. Outside git, the time is that of go.mod.
func describe(root string) (release, error) {
	r := release{root: root, version: "0~archive"}
	module, err := os.Stat(filepath.Join(root, "go.mod"))
	if err != nil {
		return r, err
	}
	r.time = module.ModTime().UTC().Truncate(time.Second)
	if _, err := os.Stat(filepath.Join(root, ".git")); errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	head, err := output(root, nil, "git", "log", "-1", "--no-show-signature", "--format=%ct %H")
	if err != nil {
		return r, err
	}
	stamp, commit, _ := strings.Cut(head, " ")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil {
		return r, err
	}
	r.inGit, r.time = true, time.Unix(seconds, 0).UTC()
	snapshot := "git" + r.time.Format("20060102.150405.") + commit[:7]
	r.version = "0~" + snapshot // a tilde sorts before everything, so any tag is an upgrade

	tag, err := output(root, nil, "git", "describe", "--tags", "--long", "--always", "--match=v[0-9]*")
	if err != nil {
		return r, err
	}
	if m := described.FindStringSubmatch(tag); m != nil {
		if r.version = strings.ReplaceAll(m[1], "-", "~"); m[2] != "0" {
			r.version += "+" + snapshot
		}
	}
	changes, err := output(root, nil, "git", "status", "--porcelain")
	if changes != "" {
		r.version += "+modified"
	}
	return r, err
}

// name is that of an architecture's archives, without their extensions.
func (r release) name(arch string) string { return "probescript_" + r.version + "_" + arch }
