//go:build vm

package vm

import (
	"testing"
	"time"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// batch gathers the jobs of a test's subtests, so that one boot serves them all.
type batch struct {
	guest.Guest
	dir     string // for files that several subtests share
	jobs    []guest.Job
	results []guest.Result
}

// inGuest makes t parallel, calls subtests, and then boots the kernel for the jobs that those gave to run.
func inGuest(t *testing.T, kernel guest.Kernel, subtests func(*batch)) {
	t.Helper()
	t.Parallel()
	fixture.Need(t, "apt-get", "qemu-system-x86_64", "qemu-system-aarch64")
	b := &batch{Guest: guest.Guest{Kernel: kernel, Files: map[string]string{}}, dir: t.TempDir()}
	if subtests(b); len(b.jobs) == 0 {
		return
	}
	var err error
	if b.results, err = b.Run(t.Context(), b.jobs...); err != nil {
		t.Error(err)
	}
}

// run blocks a subtest until the guest has run its jobs, after those of the subtests before it. A subtest calls it once,
// after it has added its files to b.Files.
func (b *batch) run(t *testing.T, jobs ...guest.Job) []guest.Result {
	t.Helper()
	first := len(b.jobs)
	b.jobs = append(b.jobs, jobs...)
	t.Parallel() // It returns when the parent's function has.
	if len(b.results) < first+len(jobs) {
		t.Fatal("the guest stopped before these jobs ended")
	}
	results := b.results[first : first+len(jobs)]
	var used time.Duration
	for i, result := range results {
		used += result.CPU
		if result.TimedOut {
			t.Fatalf("%q did not end in time: %+v", jobs[i].Script, result)
		}
	}
	t.Logf("the guest used %.1f s of CPU", used.Seconds())
	return results
}

// compiler is the gcc for the guest's own CPU.
func (b *batch) compiler() string {
	return map[string]string{"amd64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"}[b.Kernel.Arch()]
}

// ship gives the guest a folder under the path that it has here, which is the one in its DWARF. It returns the start of
// a script that runs there.
func (b *batch) ship(dir string) string {
	b.Files[dir] = dir
	return "cd '" + dir + "' || exit\n"
}

// prints fails the test unless a job succeeded with this output.
func prints(t *testing.T, result guest.Result, want string) {
	t.Helper()
	if result.Status != 0 || result.Stdout != want {
		t.Errorf("status %d, printed %q; want %q\n%s", result.Status, result.Stdout, want, result.Stderr)
	}
}
