// Dist makes what probescript is installed from. It runs at the root of the source tree, for make dist and make install.
//
// tree.go gathers the installed files: the binary, the manual, the licences of what is linked in (licenses.go), and
// those that are generated. The man page (man.go) and the annotations (annotations.go, with signature.go and types.go)
// come from package manual, as help() does; the flags in the man page and the completions (completions.go) come from
// package usage. archive.go packs a tree, and release.go gives it a version and a time.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

func main() {
	out := flag.String("o", "dist", "the `folder` for the tarballs and the Debian packages")
	prefix := flag.String("install", "", "install for this machine under a `prefix`, and pack nothing")
	flag.Parse()
	syscall.Umask(0o022) // what is installed is for every user
	r, err := describe(".")
	r.goFlags = []string{"-trimpath"} // so that the bytes do not depend on where the source lies
	switch {
	case err != nil:
	case *prefix != "":
		err = r.install(*prefix)
	default:
		err = r.packAll(*out)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// architectures are spelled alike by Go and by Debian.
var architectures = []string{"amd64", "arm64"}

// packAll writes a tarball and a Debian package for each architecture, and prints their names.
func (r release) packAll(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, arch := range architectures {
		files, err := r.tree(arch)
		if err != nil {
			return err
		}
		base := dir + "/" + r.name(arch)
		if err := r.tarball(base+".tar.gz", arch, files); err != nil {
			return err
		}
		if err := r.deb(base+".deb", arch, files); err != nil {
			return err
		}
		fmt.Printf("%s.tar.gz\n%[1]s.deb\n", base)
	}
	return nil
}

func (r release) install(prefix string) error {
	files, err := r.tree(runtime.GOARCH)
	if err != nil {
		return err
	}
	return files.write(prefix)
}

// output runs a program in dir with more variables, and returns what it printed, trimmed.
func output(dir string, env []string, argv ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
