//go:build vm

package vm

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"probescript/test/cases"
	"probescript/test/fixture"
	"probescript/tools/guest"
)

// compilers are those of the instruction sets that an arm64 kernel runs.
var compilers = map[string]string{
	"arm64": "aarch64-linux-gnu-gcc",
	"arm":   "arm-linux-gnueabihf-gcc -marm",
	"thumb": "arm-linux-gnueabihf-gcc -mthumb",
}

// ptraceOnARM builds each case under testdata/ptrace with each $CC. It is auto that chooses ptrace for the 32-bit ones.
func ptraceOnARM(t *testing.T, b *batch) {
	paths, err := filepath.Glob("testdata/ptrace/*.txtar")
	if len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		for set := range compilers {
			if set != "thumb" && filepath.Base(path) != "values.txtar" && !full {
				continue
			}
			t.Run("ptrace/"+strings.TrimSuffix(filepath.Base(path), ".txtar")+"/"+set, func(t *testing.T) { ptraceCase(t, b, path, set) })
		}
	}
	for set := range compilers {
		if set == "thumb" || full {
			t.Run("ptrace/detach/"+set, func(t *testing.T) { detach(t, b, set) })
		}
	}
	t.Run("ptrace/refusals", func(t *testing.T) { refusals(t, b) })
}

func ptraceCase(t *testing.T, b *batch, path, set string) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	goarch, backend := "arm", "auto"
	if set == "arm64" {
		goarch, backend = set, "ptrace"
	}
	c := cases.Build(t, archive, "CC='"+compilers[set]+"' GOARCH="+goarch)
	cd := b.ship(c.Dir)
	results := b.run(t,
		guest.Job{Script: cd + "exec " + c.Command},
		guest.Job{Script: cd + "exec probescript --backend " + backend + " -o events trace.lua -- " + c.Command},
		guest.Job{Script: cd + "exec cat events"})
	alone, traced := outcome(results[0]), outcome(results[1])
	if alone.Status != 0 {
		t.Fatalf("the program fails untraced: %+v", alone)
	}
	traced.Events = results[2].Stdout
	verdict, account := c.Judge(alone, traced)
	c.Check(t, "ptrace", verdict, account)
	if said := strings.Count(traced.Stderr, "never fires it"); (said == 1) != (backend == "auto") {
		t.Errorf("the reason for ptrace was given %d times:\n%s", said, traced.Stderr)
	}
}

// detach traces a running program twice. Its threads must go on counting and waiting, in the memory that they had.
func detach(t *testing.T, b *batch, set string) {
	dir := t.TempDir()
	fixture.Sh(t, "testdata/ptrace", compilers[set]+" -g -O2 -pthread -o '"+dir+"/t' running.c")
	prints(t, b.run(t, guest.Job{Script: b.ship(dir) + `
		mkfifo in out; ./t <in >out & exec 3>in 4<out
		read ready <&4
		until [ $(grep -l 'State:.S' /proc/$!/task/*/status | wc -l) = 2 ]; do sleep 0.1; done
		cat /proc/$!/maps >before
		for round in 1 2; do
			probescript --backend ptrace -p $! -e 'n = 0; probe("t:tick", {}, function() n = n + 1; if n == 50 then print(n); exit() end end)'
		done
		cmp before /proc/$!/maps; echo >&3; cat <&4; wait $!`})[0], "50\n50\nwaited 1, read 1, wrong 0\n")
}

func refusals(t *testing.T, b *batch) {
	dir := t.TempDir()
	for set, compiler := range compilers {
		fixture.Sh(t, "../../examples", compiler+" -g -o '"+dir+"/"+set+"' tst.c")
	}
	fixture.Sh(t, "../../examples", "gcc -g -o '"+dir+"/x86' tst.c")
	const probe = `'probe("./thumb:main", {}, print)'`
	refused := [][2]string{
		{"--backend bpf -e " + probe + " -- ./thumb", "never fires it; use --backend ptrace"},
		{"--backend tracefs -e " + probe + " -- ./thumb", "never fires it; use --backend ptrace"},
		{"-e " + probe, "cannot trace every process"},
		{`-e 'probe("./arm64:main", {}, function() probe("./arm:main", {}, print) end)' -- ./arm64 2 3 4`, "already uses bpf"},
		{`-e 'probe("./x86:main", {}, print)' -- ./arm64`, "built for x86-64, which this machine does not run"},
	}
	var jobs []guest.Job
	for _, r := range refused {
		jobs = append(jobs, guest.Job{Script: b.ship(dir) + "exec probescript " + r[0]})
	}
	for i, result := range b.run(t, jobs...) {
		if result.Status == 0 || !strings.Contains(result.Stderr, refused[i][1]) {
			t.Errorf("%s: status %d, said %q; want %q", refused[i][0], result.Status, result.Stderr, refused[i][1])
		}
	}
}
