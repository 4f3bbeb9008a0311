package languages

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"probescript/test/fixture"
	"probescript/test/toolchain"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// compile builds a file of testdata as t, and returns its folder and its source.
func compile(t *testing.T, file, compiler string) (dir, source string) {
	t.Helper()
	fixture.NeedRoot(t)
	text, err := os.ReadFile(filepath.Join("testdata", file))
	if err != nil {
		t.Fatal(err)
	}
	dir = fixture.Dir(t, map[string]string{file: string(text)})
	fixture.Sh(t, dir, compiler+" -o t "+file)
	return dir, string(text)
}

// trace runs a script on the program in dir, and returns what both printed.
func trace(t *testing.T, dir, backend, lua string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute) // so that a hang fails its own test
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, fixture.Command(t), "--backend", backend, "-e", lua, "--", "./t")
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, stderr.String())
	}
	return string(out)
}

// build is a way to compile a program. Its name is its tags, joined by dashes; "opt" says that it is optimized.
type build struct{ name, compiler string }

// run holds each build of a program to its table, under each back end.
func run(t *testing.T, file string, builds ...build) {
	t.Parallel()
	for _, b := range builds {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			dir, source := compile(t, file, b.compiler)
			for _, backend := range []string{"bpf", "tracefs", "ptrace"} {
				if backend == "tracefs" && toolchain.Matrix { // it is slow to detach, and runs the same plans
					continue
				}
				t.Run(backend, func(t *testing.T) {
					tags := append(strings.Split(b.name, "-"), backend)
					probes := table(file, source, tags)
					output := trace(t, dir, backend, script(probes))
					whole, all := 0, 0
					for _, p := range probes {
						whole += p.check(t, file, output, judge{optimized: slices.Contains(tags, "opt"), tracefs: backend == "tracefs"})
						all += len(p.exprs) * len(p.wants[0].parts)
					}
					if t.Logf("%d of %d values read whole", whole, all); 2*whole <= all {
						t.Error("want more than half")
					}
				})
			}
		})
	}
}

func TestC(t *testing.T) {
	builds := slices.Concat(
		under(t, toolchain.Of(toolchain.GCC), build{"gcc", "gcc -g -O0"}, build{"gcc-opt", "gcc -g -O2"},
			build{"gcc-i386", "i686-linux-gnu-gcc -static -g -O0"}, build{"gcc-i386-opt", "i686-linux-gnu-gcc -static -g -O2"}),
		under(t, toolchain.Of(toolchain.Clang), build{"clang", "clang -g -O0"}, build{"clang-opt", "clang -g -O2"}),
	)
	if toolchain.Matrix {
		const gcc, lib = "env REALGCC=gcc musl-gcc -g ", "/usr/lib/x86_64-linux-musl"
		const clang = "clang -g -nostdlibinc -isystem /usr/include/x86_64-linux-musl -B" + lib + " -L" + lib + " -Wl,-dynamic-linker,/lib/ld-musl-x86_64.so.1 "
		builds = slices.Concat(builds,
			under(t, withOwn(toolchain.GCC), build{"gcc-musl", gcc + "-O0"}, build{"gcc-musl-opt", gcc + "-O2 -static"}),
			under(t, withOwn(toolchain.Clang), build{"clang-musl", clang + "-O0"}, build{"clang-musl-opt", clang + "-O2"}),
		)
	}
	run(t, "values.c", builds...)
}

func TestCPlusPlus(t *testing.T) {
	const gcc, clang = "g++ -std=c++17 -g ", "clang++ -std=c++17 -g "
	builds := slices.Concat(
		under(t, toolchain.Of(toolchain.GCC), build{"gcc", gcc + "-O0"}, build{"gcc-opt", gcc + "-O2"}),
		under(t, toolchain.Of(toolchain.Clang), build{"clang", clang + "-O0"}, build{"clang-opt", clang + "-O2"}),
	)
	if toolchain.Matrix {
		const libcxx = clang + "-stdlib=libc++ -fstandalone-debug "
		builds = append(builds, under(t, withOwn(toolchain.Clang), build{"clang-libcxx", libcxx + "-O0"}, build{"clang-libcxx-opt", libcxx + "-O2"})...)
	}
	run(t, "values.cc", builds...)
}

// withOwn returns the machine's compiler of a family and the other versions, for builds that only the matrix makes.
func withOwn(family toolchain.Family) []toolchain.Toolchain {
	return append(toolchain.Of(family), toolchain.Toolchain{Family: family})
}

func TestRust(t *testing.T) {
	const rustc = "rustc --edition 2021 -g "
	run(t, "values.rs", under(t, toolchain.Of(toolchain.Rust),
		build{"legacy", rustc + "-C opt-level=0"},
		build{"v0-opt", rustc + "-C opt-level=3 -C symbol-mangling-version=v0"},
		build{"legacy-opt", rustc + "-C opt-level=2"},
		build{"v0", rustc + "-C opt-level=0 -C symbol-mangling-version=v0"},
	)...)
}

var goBuilds = []build{{"plain", "go build -gcflags='-N -l'"}, {"opt", "go build"}, {"opt-pie", "go build -buildmode=pie"}}

func TestGo(t *testing.T) { run(t, "values.go", under(t, toolchain.Of(toolchain.Go), goBuilds...)...) }

func TestGoGenerics(t *testing.T) {
	versions := slices.DeleteFunc(toolchain.Of(toolchain.Go), func(tc toolchain.Toolchain) bool { return tc.Version == "1.16" })
	run(t, "generics.go", under(t, versions, goBuilds...)...)
}

// under returns the builds under each toolchain: all under the machine's, and the first two under any other. Those have
// a tag such as go1_21.
func under(t *testing.T, toolchains []toolchain.Toolchain, builds ...build) (all []build) {
	for _, tc := range toolchains {
		if tc.Version == "" {
			all = append(all, builds...)
			continue
		}
		for _, b := range builds[:2] {
			all = append(all, build{strings.ReplaceAll(tc.String(), ".", "_") + "-" + b.name, tc.Command(t, b.compiler)})
		}
	}
	return all
}
