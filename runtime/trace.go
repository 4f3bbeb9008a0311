package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/process"
	"probescript/runtime/internal/queue"
	"probescript/runtime/internal/semaphore"
)

const (
	defaultBuffer = 64 << 20
	// grace is how long a command has between SIGTERM and SIGKILL.
	grace = 2 * time.Second
)

// Config says what a trace concerns, and how it runs.
type Config struct {
	// Backend is "bpf", "tracefs", "ptrace", or "auto" (also "") for the first of them that opens.
	Backend string
	// PIDs are running processes to trace, with their descendants.
	PIDs []int
	// Buffer bounds the memory of events that wait to be taken, or for their calls to return. Zero means 64 MiB. With that
	// or more, and no PIDs, further events of the commands wait in a temporary file, and this process runs at the highest
	// priority until Close. Otherwise they are counted as lost. Under ptrace the program waits instead.
	Buffer int64
	// Explain, if set, is told how the probes were placed. Warn, if set, is told what the user should know.
	Explain, Warn func(string)
	// OnLive, if set, is called once, when the first probes are in place. A command that Start starts has yet to run.
	OnLive func()
	// Resolver, if it is set, opens the files that stacks lead through, and those that are mapped later.
	// Otherwise the trace makes one.
	Resolver *resolver.Resolver

	offloader
}

// offloader is for package lua, whose handlers can run in the kernel.
type offloader = private.Field[*plan.Offloader[Probe, resolver.Site]]

// ErrConfig is wrapped by the error for a Config that names no back end or has a negative Buffer.
var ErrConfig = errors.New("bad configuration")

var errStopped = errors.New("the trace has been stopped")

// Trace is a set of probes in a set of processes.
type Trace struct {
	config Config
	ready  chan struct{}
	queue  *queue.Queue

	// scoped says that there are PIDs or a command. Each state after it is entered once.
	scoped, live, stopped, closed bool
	// drained says that the back end has delivered all that the processes did, which have all exited.
	drained bool
	// terminating says that no events are taken until a command has exited, so that it must not wait for room.
	terminating atomic.Bool

	backend     backend.Backend // nil until a probe is placed, and after Stop
	backendName string
	confines    func() bool // see backend.Confiner
	following   bool        // it confines its probes, and has been given the traced processes
	lock        backendLock
	tracker     *process.Tracker // nil until a process must be known
	semaphores  *semaphore.Set   // made with the tracker
	owner       commandOwner
	// lowerPriority is nil unless it has been raised.
	lowerPriority func()

	probes   []*Probe      // in the order of Attach, without those that were detached
	points   []*point      // by PointID; nil where hits are to be dropped
	commands []os.FileInfo // the programs of those that were started, each once
	running  []*Process    // those whose status is not known yet

	// programless has the processes whose programs were awaited in vain.
	programless map[int]bool
	// refused has the points that the back end left out of the last batch.
	refused map[backend.PointID]error

	lent     Event // for the probes that borrow
	calls    calls
	returned []*Event // of a return that ended several calls, not taken yet

	compile    func(*Probe, *resolver.Site, *plan.Point) plan.Step // or nil
	tallies    tallies
	stacks     stacks
	changes    changes
	overwrites overwrites
	doubts     doubts
	strays     strays
	meter      meter
	sweeper    sync.WaitGroup

	// began and latest are the times of going live and of the last event, on the clock of perf.Now.
	began, latest uint64

	mu    sync.Mutex
	notes []note // from any goroutine, for the callbacks
}

type note struct {
	to   func(string)
	text string
}

// New checks the configuration and its PIDs. It needs no privileges: a back end is opened only for the first probe.
func New(config Config) (*Trace, error) {
	config.Backend = cmp.Or(config.Backend, auto)
	if err := checkBackend(config.Backend); err != nil {
		return nil, err
	}
	if config.Buffer < 0 {
		return nil, fmt.Errorf("%w: a buffer of %d bytes", ErrConfig, config.Buffer)
	}
	if config.Resolver == nil {
		config.Resolver = resolver.New(resolver.Config{Kernel: RunningKernel()})
	}
	perf.Prepare()
	t := &Trace{config: config, ready: make(chan struct{}, 1), programless: map[int]bool{}}
	buffer := cmp.Or(config.Buffer, defaultBuffer)
	t.queue, t.calls = queue.New(buffer, t.wake), newCalls(buffer)
	if o := *private.Of(&config); o != nil {
		t.compile, o.Recall, o.Collect = o.Compile, (*Probe).recall, t.catchUp
	}
	for _, pid := range config.PIDs {
		if err := t.join(pid); err != nil {
			return nil, errors.Join(err, t.Close())
		}
	}
	t.tell()
	return t, nil
}

// Backend names the back end in use. It is "" until a probe has been placed.
func (t *Trace) Backend() string { return t.backendName }

// Ended reports that no more events will come, and that all have been taken: the trace was stopped, or it has a
// scope and all its processes have exited. In the second case Start makes it go on.
func (t *Trace) Ended() bool {
	if !t.stopped && !t.drained {
		if t.settle(); !t.scoped || !t.tracker.Empty() || len(t.running) > 0 {
			return false
		}
		t.syncOverwrites()
		t.revisit()
		t.sync()
		t.drained = true
	}
	t.mergeIfIdle()
	t.tell()
	return t.closed || t.isEmpty()
}

// Stop removes all the probes, for good. What they captured can still be taken.
func (t *Trace) Stop() error {
	if t.stopped {
		return nil
	}
	defer t.wake()
	defer t.tell()
	err := t.closeBackend()
	t.syncOverwrites()
	t.stopped = true
	return errors.Join(err, t.overwrites.close())
}

// Close stops the trace and terminates the commands that it started, with their descendants: SIGTERM, then SIGKILL
// after two seconds. The processes of Config.PIDs run on. Stats and Status can still be called.
func (t *Trace) Close() error {
	if t.closed {
		return nil
	}
	err := errors.Join(t.Stop(), t.queue.Close())
	t.closed = true
	if t.lowerPriority != nil {
		t.lowerPriority()
	}
	defer t.sweeper.Wait()
	defer t.meter.measurer.Wait()
	if t.tracker == nil {
		return err
	}
	t.owner.set(nil)
	t.terminating.Store(true)
	survivors := t.tracker.Terminate(grace)
	if survivors == nil {
		for _, p := range t.running {
			<-p.exited
		}
	}
	defer t.tell()
	return errors.Join(err, survivors, t.semaphores.Close(), t.tracker.Close())
}

func (t *Trace) wake() {
	select {
	case t.ready <- struct{}{}:
	default:
	}
}

func (t *Trace) warn(text string)    { t.note(t.config.Warn, text) }
func (t *Trace) explain(text string) { t.note(t.config.Explain, text) }

// maxNotes bounds the notes that wait, which a failure in each of many processes could otherwise pile up.
const maxNotes = 4096

// note keeps text for a callback until tell. Any goroutine may call it.
func (t *Trace) note(to func(string), text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if to != nil && len(t.notes) < maxNotes {
		t.notes = append(t.notes, note{to, text})
		t.wake()
	}
}

func (t *Trace) tell() {
	t.mu.Lock()
	notes := t.notes
	t.notes = nil
	t.mu.Unlock()
	for _, n := range notes {
		n.to(n.text)
	}
}
