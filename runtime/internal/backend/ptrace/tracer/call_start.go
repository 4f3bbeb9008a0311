package tracer

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// The start of a call that is under way at attach. The kernel does not record when a system call began. But a thread
// that sleeps in one last ran just after that, and /proc/PID/sched shows when as se.exec_start. Each CPU has its own
// clock for that field, which stands still during interrupts and steal time. So the estimate can be too late but never
// too early, and a timeout never fires early.

// lastRun is when a thread last ran, on the clock of the CPU that it ran on. The zero value means unknown.
type lastRun struct {
	cpu int
	at  time.Duration
	// sleeps counts the thread's voluntary context switches.
	sleeps int
}

func readLastRun(tid int) lastRun {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/sched", tid))
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/stat", tid))
	run := parseSched(string(text))
	_, run.cpu = parseStat(stat)
	if len(text) == 0 { // The kernel lacks CONFIG_SCHED_DEBUG.
		run.sleeps, _ = strconv.Atoi(procfs.Status(tid, "voluntary_ctxt_switches"))
	}
	return run
}

// parseSched reads /proc/PID/sched, whose times are in milliseconds. That file does not give the CPU.
func parseSched(text string) lastRun {
	field := func(name string) float64 {
		_, rest, _ := strings.Cut(text, "\n"+name)
		line, _, _ := strings.Cut(rest, "\n")
		value, _ := strconv.ParseFloat(strings.TrimLeft(line, " :"), 64)
		return value
	}
	return lastRun{at: time.Duration(field("se.exec_start") * float64(time.Millisecond)), sleeps: int(field("nr_voluntary_switches"))}
}

// schedClocks has a recent reading of each CPU's scheduler clock.
type schedClocks map[int]clockReading

// clockReading pairs a time with the value that a scheduler clock had then.
type clockReading struct {
	at    time.Time
	clock time.Duration
}

// when converts a lastRun to a time. To read the clock of a CPU, the calling thread briefly runs on it.
func (clocks schedClocks) when(run lastRun) (time.Time, bool) {
	if run.at == 0 {
		return time.Time{}, false
	}
	if time.Since(clocks[run.cpu].at) > tick {
		var before, there unix.CPUSet
		there.Set(run.cpu)
		if unix.SchedGetaffinity(0, &before) != nil || unix.SchedSetaffinity(0, &there) != nil {
			return time.Time{}, false
		}
		_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, new(unix.Timespec)) // This brings se.exec_start up to date.
		clock := readLastRun(unix.Gettid()).at
		clocks[run.cpu] = clockReading{time.Now(), clock}
		_ = unix.SchedSetaffinity(0, &before)
	}
	r := clocks[run.cpu]
	return r.at.Add(run.at - r.clock), true
}

// findStart estimates the start of a call that began before the trace.
func (t *tracer) findStart(c *call) {
	if at, ok := t.clocks.when(c.asleep); ok && at.Before(c.began) {
		c.began = at
	}
	c.asleep = lastRun{}
}
