//go:build vm

package vm

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"probescript/test/cases"
	"probescript/test/fixture"
	"probescript/test/opcodes"
	"probescript/test/toolchain"
	"probescript/tools/guest"
)

// full is set by the build tag vmfull. Without it, most cases run on bpf alone, most of ptrace's on Thumb alone, Yama
// has only its usual scope, and the cases of Rust and libc++ do not run on arm64.
var full bool

// TestCasesARM64 runs the cases that are not for x86 alone.
func TestCasesARM64(t *testing.T) {
	inGuest(t, guest.ARM64, func(b *batch) {
		environment := crossEnvironment(t)
		for name, archive := range cases.All(t) {
			if i := slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == "x86" }); i >= 0 {
				t.Logf("%s is left out: %s", name, strings.TrimSpace(string(archive.Files[i].Data)))
			} else {
				addCase(t, b, name, archive, environment)
			}
		}
	})
}

// needsDownload reports whether a file of a case is a build that takes Rust's library or libc++.
func needsDownload(f txtar.File) bool {
	return f.Name == "build" && (bytes.Contains(f.Data, []byte("rustc ")) || bytes.Contains(f.Data, []byte("-stdlib=libc++")))
}

// TestCasesARM64Only runs the cases that no other CPU can.
func TestCasesARM64Only(t *testing.T) {
	inGuest(t, guest.ARM64, func(b *batch) {
		b.SignsPointers = true
		t.Run("cpu", func(t *testing.T) {
			prints(t, b.run(t, guest.Job{Script: "grep -ow 'paca\\|bti' /proc/cpuinfo"})[0], "paca\nbti\n")
		})
		eachOpcode(t, b, "arm64", opcodes.ARM64)
		paths, err := filepath.Glob("testdata/arm64/*.txtar")
		if len(paths) == 0 {
			t.Fatalf("no cases: %v", err)
		}
		environment := crossEnvironment(t)
		for _, path := range paths {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			addCase(t, b, "arm64/"+strings.TrimSuffix(filepath.Base(path), ".txtar"), archive, environment)
		}
	})
}

func entryCases(t *testing.T, b *batch) {
	for name, archive := range cases.All(t) {
		if strings.HasPrefix(name, "entry/") {
			addCase(t, b, name, archive, "")
		}
	}
}

// crossEnvironment returns the assignments with which a case's tools build for arm64.
func crossEnvironment(t *testing.T) string {
	dir := fixture.Dir(t, nil)
	fixture.Sh(t, dir, `
		for tool in gcc g++ objcopy objdump strip nm; do
			printf '#!/bin/sh\nexec aarch64-linux-gnu-%s "$@"\n' $tool >$tool
		done
		for tool in clang clang++; do
			printf '#!/bin/sh\nexec %s --target=aarch64-linux-gnu "$@"\n' "$(command -v $tool || echo /no/$tool)" >$tool
		done
		printf '#!/bin/sh\nexec "%s/with" arm64-rust1.94.0 rustc --target aarch64-unknown-linux-gnu -C linker=aarch64-linux-gnu-gcc "$@"\n' \
			'`+toolchain.Dir(t)+`' >rustc
		chmod +x *
		# These headers serve every CPU, but Debian installs them for the host's alone.
		mkdir sys
		ln -s /usr/include/x86_64-linux-gnu/sys/sdt.h /usr/include/x86_64-linux-gnu/sys/sdt-config.h sys`)
	if full {
		root, err := guest.ARM64.Package("libc++-14-dev")
		fixture.Must(t, err)
		fixture.Sh(t, dir, `sed -i '1a case "$*" in *-stdlib=libc++*) set -- -nostdinc++ -isystem "`+root+`/usr/lib/llvm-14/include/c++/v1" `+
			`-L"`+root+`/usr/lib/llvm-14/lib" -static-libstdc++ "$@";; esac' clang++`)
	}
	return fmt.Sprintf(`GOARCH=arm64 CPATH='%s' PATH='%[1]s':"$PATH"`, dir)
}

// addCase adds a subtest for bpf, or for all the back ends; or for ptrace alone, if the case needs probes that Linux 6.1
// cannot confine. The first that is selected builds the program, and has
// it run untraced.
func addCase(t *testing.T, b *batch, name string, archive *txtar.Archive, environment string) {
	if !full && slices.ContainsFunc(archive.Files, needsDownload) {
		return
	}
	var c cases.Case
	var untraced int // the index of that job
	confined := slices.ContainsFunc(archive.Files, func(f txtar.File) bool { return f.Name == "confined" })
	for _, backend := range cases.Backends {
		if confined && backend != "ptrace" || !confined && backend != "bpf" && name != "entry/o0_prologue" && !full {
			continue
		}
		t.Run(name+"/"+backend, func(t *testing.T) {
			if c.Dir == "" {
				c, untraced = cases.Build(t, archive, environment), len(b.jobs)
				b.jobs = append(b.jobs, guest.Job{Script: b.ship(c.Dir) + "exec " + c.Command})
			}
			cd := b.ship(c.Dir)
			const limit = 20 * time.Minute // An emulated ptrace hit takes milliseconds, and a case may have 40,000.
			results := b.run(t,
				guest.Job{Limit: limit, Script: fmt.Sprintf("%sexec probescript --backend %s -o %[2]s.events trace.lua -- %s", cd, backend, c.Command)},
				guest.Job{Script: cd + "exec cat " + backend + ".events"})
			alone, traced := outcome(b.results[untraced]), outcome(results[0])
			if alone.Status > 125 {
				t.Fatalf("the program cannot run in the guest: %+v", alone)
			}
			traced.Events = results[1].Stdout
			verdict, account := c.Judge(alone, traced)
			c.Check(t, backend, verdict, account)
		})
	}
}

func outcome(r guest.Result) cases.Outcome {
	return cases.Outcome{Status: r.Status, Stdout: r.Stdout, Stderr: r.Stderr}
}
