//go:build vm

package vmtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"probescript/internal/cases"
	"probescript/internal/fixture"
	"probescript/internal/guest"
)

// TestCasesARM64 is first because it is the longest.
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

func TestCasesAMD64(t *testing.T) { entryCases(t, guest.AMD64) }

func entryCases(t *testing.T, kernel guest.Kernel) {
	inGuest(t, kernel, func(b *batch) {
		for name, archive := range cases.All(t) {
			if strings.HasPrefix(name, "entry/") {
				addCase(t, b, name, archive, "")
			}
		}
	})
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
		chmod +x *
		# These headers serve every CPU, but Debian installs them for the host's alone.
		mkdir sys
		ln -s /usr/include/x86_64-linux-gnu/sys/sdt.h /usr/include/x86_64-linux-gnu/sys/sdt-config.h sys`)
	return fmt.Sprintf(`GOARCH=arm64 CPATH='%s' PATH='%[1]s':"$PATH"`, dir)
}

// addCase adds a subtest for each back end. The first that is selected builds the program.
func addCase(t *testing.T, b *batch, name string, archive *txtar.Archive, environment string) {
	var c cases.Case
	for _, backend := range cases.Backends {
		t.Run(name+"/"+backend, func(t *testing.T) {
			if c.Dir == "" {
				c = cases.Build(t, archive, environment)
			}
			cd := b.ship(c.Dir)
			results := b.run(t,
				guest.Job{Script: cd + "exec " + c.Command},
				guest.Job{Script: fmt.Sprintf("%sexec probescript --backend %s -o events trace.lua -- %s", cd, backend, c.Command)},
				guest.Job{Script: cd + "cat events; rm events"})
			alone, traced := outcome(results[0]), outcome(results[1])
			if alone.Status > 125 {
				t.Fatalf("the program cannot run in the guest: %+v", alone)
			}
			traced.Events = results[2].Stdout
			verdict, account := c.Judge(alone, traced)
			c.Check(t, backend, verdict, account)
		})
	}
}

func outcome(r guest.Result) cases.Outcome {
	return cases.Outcome{Status: r.Status, Stdout: r.Stdout, Stderr: r.Stderr}
}
