// Command bench measures probescript beside bpftrace, perf and ltrace, and checks each tool's output in the runs that it
// times. It needs root and x86-64, runs from the top of the repository, and prints two tables:
//
//   - targets: probescript's cost, time and memory over a peer's, against the most that each ratio should be;
//   - define: how long a probe takes to resolve in a large library or in vmlinux (define.go).
//
// A trial (trial.go) is a tracer (tracers.go) on a program (programs.go), with a checker of its results (check.go). A
// row (rows.go) compares trials. They take turns, so that a drift of the machine touches all alike, and each figure is
// a median (targets.go).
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
	"regexp"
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
	dir         string         // the working folder of every command, removed at the end
	examples    string         // the repository's folder of that name
	chosen      *regexp.Regexp // the rows to measure

	runs, calls, events, functions, units int
}

func main() {
	b := bench{chosen: regexp.MustCompile("")}
	flag.IntVar(&b.runs, "runs", 9, "runs of each row")
	flag.IntVar(&b.calls, "calls", 100_000, "calls in a run of a sum or a histogram")
	flag.IntVar(&b.events, "events", 1_000_000, "calls in a run that prints each")
	flag.IntVar(&b.functions, "functions", 1000, "functions to count")
	flag.IntVar(&b.units, "units", 200, "compilation units in the program with less DWARF")
	table := flag.String("table", "", "print only this table: targets or define")
	flag.Func("rows", "print only the rows of targets whose names match this `regexp`", func(pattern string) (err error) {
		*table = "targets"
		b.chosen, err = regexp.Compile(pattern)
		return err
	})
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: bench [flags] PROBESCRIPT")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 || min(b.runs, b.calls, b.events, b.functions, b.units) < 1 || !slices.Contains([]string{"", "targets", "define"}, *table) {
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
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	if b.probescript, err = filepath.Abs(probescript); err != nil {
		return err
	}
	if b.examples, err = filepath.Abs("examples"); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := os.CopyFS(b.dir, sources); err != nil {
		return err
	}
	if err := b.describeMachine(); err != nil {
		return err
	}
	if table != "define" {
		b.describeNewerBpftrace()
		err = b.targetsTable()
	}
	if table != "targets" {
		err = errors.Join(err, forgetPeak(), b.defineTable())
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

func (b *bench) describeNewerBpftrace() {
	var version string
	argv, err := newerBpftrace()
	if err == nil {
		version, err = b.output(append(slices.Clone(argv), "--version")...)
	}
	if err != nil {
		version = fmt.Sprint("not to be had: ", err)
	}
	fmt.Println("newer bpftrace, from Debian 13:", strings.TrimSpace(version))
}

// output runs a command and returns its standard output. Its error holds the standard error.
func (b *bench) output(argv ...string) (string, error) {
	out, _, err := b.outputAndPeak(argv...)
	return out, err
}

// outputAndPeak also returns the most bytes that the command had resident.
func (b *bench) outputAndPeak(argv ...string) (_ string, peak int64, _ error) {
	out, err := b.execute(argv...)
	return out.stdout, out.peak, err
}

// outcome is what a command printed and took.
type outcome struct {
	stdout, stderr string
	wall           time.Duration
	peak           int64 // bytes resident
}

// execute runs a command in the working folder. Its error holds the standard error.
func (b *bench) execute(argv ...string) (outcome, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(b.ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = b.dir, &stderr
	// Nothing is fetched, perf keeps its cache out of the home folder, and bpftrace may probe every function.
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS=", "HOME="+b.dir,
		fmt.Sprint("BPFTRACE_MAX_PROBES=", 10+b.functions), fmt.Sprint("BPFTRACE_MAX_BPF_PROGS=", 10+b.functions))
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	start := time.Now()
	stdout, err := cmd.Output()
	out := outcome{stderr: stderr.String(), wall: time.Since(start)}
	if cmd.ProcessState != nil {
		out.peak = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
	}
	if err != nil {
		return out, fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, &stderr)
	}
	out.stdout = string(stdout)
	return out, nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// series is the figures of one row, one for each run.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// over divides each figure by that of the same run in base, for as many runs as both had. The speed of a shared machine
// changes by a third from one second to the next, and two medians may each fall on a different side of that.
func (s series) over(base series) series {
	ratios := make(series, min(len(s), len(base)))
	for i := range ratios {
		ratios[i] = s[i] / base[i]
	}
	return ratios
}

// less subtracts from each figure that of the same run in base.
func (s series) less(base series) series {
	differences := make(series, min(len(s), len(base)))
	for i := range differences {
		differences[i] = s[i] - base[i]
	}
	return differences
}

// String gives the median and the range.
func (s series) String() string {
	return fmt.Sprintf("%.2f (%.2f-%.2f)", s.median(), slices.Min(s), slices.Max(s))
}
