// Package toolchain lists the compilers that the tests build with. Without the build tag toolchains those are the
// machine's own. With it, as in make test-toolchains, they are the others, which the script "with" installs on first use.
package toolchain

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"probescript/test/fixture"
)

// Family is a kind of compiler.
type Family string

// The families.
const (
	GCC   Family = "gcc"
	Clang Family = "clang"
	Rust  Family = "rust"
	Go    Family = "go"
)

// Toolchain is one version of a compiler.
type Toolchain struct {
	Family Family
	// Version is "" for the machine's own.
	Version string
}

// others are the oldest versions that are supported, the newest, and those at which a convention changed.
var others = map[Family][]string{GCC: {"16"}, Clang: {"22"}, Rust: {"1.70", "1.96"}, Go: {"1.16", "1.18", "1.21", "1.24", "1.27"}}

// Of returns the toolchains of some families that this run is to test.
func Of(families ...Family) (all []Toolchain) {
	for _, family := range families {
		versions := []string{""}
		if Matrix {
			versions = others[family]
		}
		for _, version := range versions {
			all = append(all, Toolchain{family, version})
		}
	}
	return all
}

// String returns a name such as go1.21, or only the family for the machine's own.
func (tc Toolchain) String() string { return string(tc.Family) + tc.Version }

// Command returns a line for the shell that runs a simple command with this toolchain first on the PATH.
func (tc Toolchain) Command(t testing.TB, command string) string {
	if tc.Version == "" {
		return command
	}
	return fmt.Sprintf("'%s/with' %s %s", Dir(t), tc, command)
}

// Dir returns the folder of the script "with".
func Dir(t testing.TB) string { return filepath.Join(fixture.Module(t), "test/toolchain") }

// IsNamedIn reports whether a shell script calls "with", and so needs a toolchain that is not the machine's.
func IsNamedIn(script string) bool { return strings.Contains("\n"+script, "\nwith ") }
