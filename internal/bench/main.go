// Command bench measures probescript beside bpftrace, perf and ltrace, and checks each tool's output in the runs that it
// times. It needs root, and prints two tables:
//
//   - what a probe adds to each call in the traced program (calls.go), for each of the tracers (tracers.go);
//   - how long a probe takes to resolve in a large library or in vmlinux (define.go).
//
// The rows of a table take turns, so that a drift of the machine touches all alike, and each figure is a median. To
// add a row, add to builds, tracers or lookups.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// bench is one run of the benchmark.
type bench struct {
	ctx         context.Context
	probescript string
	dir         string // the working folder of every command, removed at the end
	runs, calls int
}

func main() {
	var b bench
	flag.IntVar(&b.runs, "runs", 7, "runs of each row")
	flag.IntVar(&b.calls, "calls", 200_000, "traced calls in each run")
	table := flag.String("table", "", "print only this table: calls or define")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: bench [flags] PROBESCRIPT")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 || b.runs < 1 || b.calls < 1 || !slices.Contains([]string{"", "calls", "define"}, *table) {
		flag.Usage()
		os.Exit(2)
	}
	if err := b.run(flag.Arg(0), *table); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(probescript, table string) (err error) {
	// A signal ends the command at hand, and the probes are then removed as after any failure.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	b.ctx = ctx
	if b.probescript, err = filepath.Abs(probescript); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := b.describeMachine(); err != nil {
		return err
	}
	if table != "define" {
		err = b.callsTable()
	}
	if table != "calls" {
		err = errors.Join(err, b.defineTable())
	}
	return err
}

func (b *bench) describeMachine() error {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return err
	}
	load, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return err
	}
	fmt.Printf("Linux %s, %s, %d CPUs, load %s\n", unix.ByteSliceToString(name.Release[:]),
		unix.ByteSliceToString(name.Machine[:]), runtime.NumCPU(), strings.Fields(string(load))[0])
	for _, tool := range []string{b.probescript, "bpftrace", "perf", "ltrace"} {
		version, err := b.output(tool, "--version")
		if err != nil {
			return err
		}
		first, _, _ := strings.Cut(version, "\n")
		fmt.Println(first)
	}
	return nil
}

// output runs a command and returns its standard output. Its error holds the standard error.
func (b *bench) output(argv ...string) (string, error) {
	out, _, err := b.outputAndPeak(argv...)
	return out, err
}

// outputAndPeak also returns the most bytes that the command had resident.
func (b *bench) outputAndPeak(argv ...string) (_ string, peak int64, _ error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(b.ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = b.dir, &stderr
	// Nothing is fetched, and perf keeps its cache out of the home folder.
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS=", "HOME="+b.dir)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	out, err := cmd.Output()
	if cmd.ProcessState != nil {
		peak = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
	}
	if err != nil {
		return "", peak, fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, &stderr)
	}
	return string(out), peak, nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// series is the figures of one row, one for each run.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// String gives the median and the range.
func (s series) String() string {
	return fmt.Sprintf("%.2f (%.2f-%.2f)", s.median(), slices.Min(s), slices.Max(s))
}
