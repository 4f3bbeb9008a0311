package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// figure is something that a run measures, named by its unit.
type figure string

const (
	cost figure = "µs a call" // added in the traced program, by its own clock
	// extra is the cost again, for a row whose target is the difference between two costs.
	extra figure = "µs more"
	wall  figure = "ms"   // of the tracer, from start to exit
	peak  figure = "MB"   // the most that the tracer had resident
	lost  figure = "lost" // events
)

// work is a run of a program.
type work struct {
	*program
	command []string
	calls   int // of f, where the program times them
}

func loop(p *program, calls int) work { return work{p, p.command(calls), calls} }

// trial is one tracer on one piece of work, and what its runs gave. Rows may share it.
type trial struct {
	tracer
	work
	check checker
	brief bool // it is quick and differs little from its peers, so it gets more runs

	figures map[figure]series
	tally   // of all runs
	spent   time.Duration
	err     error // what ended its runs
}

func (w work) under(t tracer, check checker) *trial {
	return &trial{tracer: t, work: w, check: check, figures: map[figure]series{}}
}

func (w work) underEach(tracers []tracer, check checker) (trials []*trial) {
	for _, t := range tracers {
		trials = append(trials, w.under(t, check))
	}
	return trials
}

// run adds one run to the figures, and checks its results.
func (t *trial) run(b *bench) error {
	if err := t.build(); err != nil {
		return err
	}
	if !t.brief {
		awaitOrphans()
	}
	if err := forgetPeak(); err != nil {
		return err
	}
	defer os.Remove(b.path(results))
	out, err := t.trace(t.command)
	if err != nil {
		return err
	}
	t.spent += out.wall
	output, err := os.Open(b.path(results))
	if err != nil {
		return err
	}
	defer output.Close()
	found, err := t.check(output)
	if err != nil {
		return err
	}
	t.lost, t.wrong = t.lost+found.lost, t.wrong+found.wrong
	got := map[figure]float64{wall: out.wall.Seconds() * 1000, peak: float64(out.peak) / 1e6, lost: float64(found.lost)}
	if t.calls > 0 {
		alone, err := b.output(t.command...)
		if err != nil {
			return err
		}
		if got[cost], err = added(out.stdout, alone, t.calls); err != nil {
			return err
		}
		got[extra] = got[cost]
	}
	for figure, value := range got {
		t.figures[figure] = append(t.figures[figure], value)
	}
	return nil
}

// awaitOrphans waits for the processes that earlier runs left behind, which this one adopts. probescript's helper holds the
// kernel's locks as it ends, and no run of any tool is to be charged for that.
func awaitOrphans() {
	for err := error(nil); !errors.Is(err, unix.ECHILD); {
		_, err = unix.Wait4(-1, nil, 0, nil)
	}
}

// forgetPeak shrinks this process and resets its peak resident size; see clear_refs in proc(5). A child shares this
// process's memory until its exec, and so its own peak is never reported as less than that.
func forgetPeak() error {
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

var loopTime = regexp.MustCompile(`loop took (\d+) ns`)

// added returns the microseconds that tracing added to a call, from what the program printed traced and alone.
func added(traced, alone string, calls int) (float64, error) {
	var nanoseconds [2]float64
	for i, said := range []string{traced, alone} {
		match := loopTime.FindStringSubmatch(said)
		if match == nil {
			return 0, fmt.Errorf("the program did not finish its loop; it printed %q", said)
		}
		nanoseconds[i], _ = strconv.ParseFloat(match[1], 64) // it is all digits
	}
	return (nanoseconds[0] - nanoseconds[1]) / 1000 / float64(calls), nil
}
