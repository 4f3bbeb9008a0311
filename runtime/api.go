package runtime

import (
	"errors"
	"iter"
	"os"
	"time"

	"probescript/internal/plan"
	"probescript/resolver"
)

// Config says what a trace concerns, and how it runs.
type Config struct {
	// Backend is "bpf", "tracefs", or "auto" (also "") for the first of them that opens.
	Backend string
	// PIDs are running processes to trace, with their descendants.
	PIDs []int
	// Buffer bounds the bytes of events that wait to be taken; past it they are counted as lost. Zero means 64 MiB.
	Buffer int64
	// Explain, if set, is told how the probes were placed. Warn, if set, is told what the user should know.
	Explain, Warn func(string)
	// OnLive, if set, is called once, when the first probes are in place. A command that Start starts has yet to run.
	OnLive func()
}

// Trace is a set of probes in a set of processes.
type Trace struct{}

// ErrConfig is wrapped by the error for a Config that names no back end or has a negative Buffer.
var ErrConfig = errors.New("bad configuration")

// New checks the configuration and its PIDs. It needs no privileges: a back end is opened only for the first probe.
func New(config Config) (*Trace, error) { return nil, errors.ErrUnsupported }

// Programs returns the executables and the mapped files of the traced processes that are alive.
func (t *Trace) Programs() resolver.Programs { return resolver.Programs{} }

// Attach makes a probe of the sites. Until the trace is live it only waits; afterwards it is placed at once.
func (t *Trace) Attach(name string, sites []resolver.Site) (*Probe, error) { return nil, nil }

// Live places the waiting probes, all or none. It does nothing to a live trace. If a probe is the cause of the
// error, that is a [*ProbeError], the probe is detached, and the others wait on.
// Do not call it before Start: until there is a command, it traces every process. Use Config.OnLive.
func (t *Trace) Live() error { return nil }

// Start makes the trace live, and starts a command with the probes in place before its first instruction.
func (t *Trace) Start(c Command) (*Process, error) { return nil, nil }

// Backend names the back end in use. It is "" until a probe has been placed.
func (t *Trace) Backend() string { return "" }

// Ready receives when there may be something new: events, a command's status, or the end. Range over Events then.
func (t *Trace) Ready() <-chan struct{} { return nil }

// Events takes one batch of the waiting events, in causal order, and never blocks. A batch is small, so that timers
// get their turn. If events are left, also after a break, Ready receives again.
func (t *Trace) Events() iter.Seq[*Event] { return nil }

// Ended reports that no more events will come, and that all have been taken: the trace was stopped, or it has a
// scope and all its processes have exited. In the second case Start makes it go on.
func (t *Trace) Ended() bool { return false }

// Stop removes all the probes, for good. What they captured can still be taken.
func (t *Trace) Stop() error { return nil }

// Close stops the trace and terminates the commands that it started, with their descendants: SIGTERM, then SIGKILL
// after two seconds. The processes of Config.PIDs run on. Stats and Status can still be called.
func (t *Trace) Close() error { return nil }

// Command is a program to start.
type Command struct {
	// Argv[0] is looked up in PATH unless it has a slash.
	Argv []string
	// Stdin, Stdout and Stderr are those of this process where they are nil.
	Stdin, Stdout, Stderr *os.File
}

// Executable returns the file that the command would run, for resolving probes before it is started.
func (c Command) Executable() (resolver.File, error) { return resolver.File{}, nil }

// Process is a command that was started.
type Process struct {
	PID int
}

// Status returns the exit status, which is 128 plus the signal for a process that was killed. It is known once the
// process has exited and the events from before that have been taken, or after Close.
func (p *Process) Status() (status int, known bool) { return 0, false }

// Probe is a set of sites whose events belong together.
type Probe struct {
	Name  string
	Sites []resolver.Site
}

// ProbeError says which probe could not be placed.
type ProbeError struct {
	Probe *Probe
	Err   error
}

func (e *ProbeError) Error() string { return "cannot attach " + e.Probe.Name + ": " + e.Err.Error() }
func (e *ProbeError) Unwrap() error { return e.Err }

// Detach removes the probe, and drops its events that have not been taken. To detach twice does no harm.
func (p *Probe) Detach() error { return nil }

// Stats is a probe's account. Hits is always the events taken plus Lost.
type Stats struct {
	Hits, Lost uint64
	// Faults counts the reads of memory that failed, in the events taken.
	Faults uint64
}

// Stats returns the account so far.
func (p *Probe) Stats() Stats { return Stats{} }

// Value is a value of the traced program, or the reason why there is none.
type Value = plan.Value

// Event is one hit of a probe. It never changes, and stays valid for as long as it is kept.
type Event struct {
	PID, TID, CPU int32
	// Time is counted from when the trace went live, and never decreases from one event to the next.
	Time time.Duration
}

// Probe returns the probe that fired.
func (e *Event) Probe() *Probe { return nil }

// Site returns where it fired: an element of the probe's Sites.
func (e *Event) Site() *resolver.Site { return nil }

// Comm returns the thread's name.
func (e *Event) Comm() string { return "" }

// Names returns the names of the captured values. Events of one point share the slice, so do not change it.
func (e *Event) Names() []string { return nil }

// Value decodes the value that is named Names()[i].
func (e *Event) Value(i int) Value { return Value{} }
