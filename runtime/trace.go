package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"probescript/internal/perf"
	"probescript/internal/private"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/hitcost"
	"probescript/runtime/internal/placement"
	"probescript/runtime/internal/queue"
)

// phase is how far a trace has come. It only grows, but for Start, which makes a drained trace live again.
type phase uint8

const (
	// waiting is before Live or Start. New probes are only noted.
	waiting phase = iota
	// live places each new probe at once.
	live
	// drained is live, but all the processes have exited, and the back end has delivered all that they did.
	drained
	// stopped has no probes in the kernel, and takes none. Its events can still be taken.
	stopped
	// closed has no events and no commands either.
	closed
)

var errStopped = errors.New("the trace has been stopped")

// Trace is a set of probes in a set of processes.
type Trace struct {
	config Config
	phase  phase

	// Each of these parts calls only those that are listed before it.
	notes      *notes
	queue      *queue.Queue
	table      *table
	backend    *lockedBackend
	mappings   *mappings
	scope      *scope
	collector  *collector
	offloader  *offloader
	overwrites *overwrites
	stacks     *stacks
	opener     *opener
	placer     *placer
	lateFiles  *lateFiles
	assembler  *assembler
	meter      *meter

	// extents are all that its filters have needed.
	extents []*extents
}

// New checks the configuration and its PIDs. It needs no privileges: a back end is opened only for the first probe.
func New(config Config) (*Trace, error) {
	wanted, err := driverNamed(config.Backend)
	if err != nil {
		return nil, err
	}
	if config.Buffer < 0 {
		return nil, fmt.Errorf("%w: a buffer of %d bytes", ErrConfig, config.Buffer)
	}
	if config.Resolver == nil {
		config.Resolver = resolver.New(resolver.Config{Kernel: RunningKernel()})
	}
	perf.Prepare()
	t := newTrace(config, wanted)
	for _, pid := range config.PIDs {
		if err := t.scope.join(pid); err != nil {
			return nil, errors.Join(err, t.Close())
		}
	}
	t.notes.tell()
	return t, nil
}

// newTrace makes the parts of a trace, and connects them.
func newTrace(config Config, wanted *backend.Driver) *Trace {
	buffer := cmp.Or(config.Buffer, defaultBuffer)
	t := &Trace{config: config, notes: newNotes(config), table: &table{}, backend: &lockedBackend{driver: &backend.Driver{}}}
	t.queue = queue.New(buffer, t.notes.wake)
	t.mappings = &mappings{notes: t.notes}
	t.scope = &scope{notes: t.notes, table: t.table, backend: t.backend, mappings: t.mappings, programless: map[int]bool{}}
	t.collector = &collector{notes: t.notes, table: t.table, queue: t.queue, backend: t.backend}
	t.offloader = &offloader{backend: t.backend, table: t.table, collector: t.collector}
	t.overwrites = &overwrites{notes: t.notes, table: t.table, backend: t.backend, phase: &t.phase}
	t.stacks = &stacks{scope: t.scope, mappings: t.mappings, backend: t.backend, resolver: config.Resolver}
	t.opener = &opener{
		notes: t.notes, table: t.table, queue: t.queue, scope: t.scope, mappings: t.mappings, backend: t.backend,
		wanted: wanted, buffer: config.Buffer, lowerPriority: func() {},
	}
	t.placer = &placer{
		kernel: placement.Running, notes: t.notes, table: t.table, scope: t.scope, mappings: t.mappings, backend: t.backend,
		opener: t.opener, offloader: t.offloader, collector: t.collector, overwrites: t.overwrites, placed: t.notePlaced,
	}
	t.lateFiles = &lateFiles{
		notes: t.notes, table: t.table, scope: t.scope, mappings: t.mappings, backend: t.backend,
		placer: t.placer, overwrites: t.overwrites, stacks: t.stacks, resolver: config.Resolver, phase: &t.phase,
	}
	t.assembler = &assembler{
		table: t.table, queue: t.queue, scope: t.scope, collector: t.collector, offloader: t.offloader, overwrites: t.overwrites,
		calls: newCalls(buffer),
	}
	t.meter = &meter{
		notes: t.notes, table: t.table, queue: t.queue, scope: t.scope, backend: t.backend,
		measure: func(d *backend.Driver) (hitcost.Costs, error) { return hitcost.Measure(d.Open) },
	}
	if o := *private.Of(&config); o != nil {
		t.offloader.compile = o.Compile
		o.Recall, o.RecallStore, o.Collect = t.offloader.recall, t.offloader.settleStore, t.assembler.catchUp
	}
	return t
}

// Backend names the back end in use. It is "" until a probe has been placed.
func (t *Trace) Backend() string { return t.backend.driver.Name }

// Programs returns the executables and the mapped files of the traced processes that are alive. The executables
// are those of Config.PIDs and of the commands, or of their descendants when these have exited. The paths are
// good until Close.
func (t *Trace) Programs() resolver.Programs {
	if t.phase == closed {
		return resolver.Programs{}
	}
	return t.scope.programs()
}

// Attach makes a probe of the sites. Until the trace is live it only waits; afterwards it is placed at once.
func (t *Trace) Attach(name string, sites []resolver.Site) (*Probe, error) {
	return t.AttachFiltered(name, sites, Filter{})
}

// AttachQuery is Attach for all the sites of a query, which the probe keeps. It gains the sites of each further file
// that the query's TARGET names: those that a command would find, before it starts, and those that a traced process
// maps, when the events are next taken. The latter come too late for the first calls, and Config.Warn is told so;
// but under a back end that stops the program, a thread that maps the file of a pending probe waits until then.
// A pending probe may begin with no sites. Without a scope, only a pending probe gains any.
func (t *Trace) AttachQuery(q resolver.Query, sites []resolver.Site, pending bool) (*Probe, error) {
	return t.AttachQueryFiltered(q, sites, pending, Filter{})
}

// add enters some new probes, all or none.
func (t *Trace) add(probes ...*Probe) error {
	if t.phase >= stopped {
		return errStopped
	}
	for _, p := range probes {
		if err := p.check(); err != nil {
			return &ProbeError{p, err}
		}
	}
	t.overwrites.sync()
	for _, p := range probes {
		if p.inKernel() {
			p.kept = nil // no file that a process maps is the kernel
		}
		var query *resolver.Query
		if p.kept != nil {
			query = &p.kept.query
		}
		p.origins = t.overwrites.watch(p.Sites, query)
	}
	if t.phase != waiting {
		if err := t.placer.place(probes); err != nil {
			return err
		}
	}
	t.table.probes = append(t.table.probes, probes...)
	return nil
}

// Live places the waiting probes, all or none. It does nothing to a live trace. If a probe is the cause of the
// error, that is a [*ProbeError], the probe is detached, and the others wait on.
// Do not call it before Start: until there is a command, it traces every process. Use Config.OnLive.
func (t *Trace) Live() error {
	if t.phase >= stopped {
		return nil
	}
	t.overwrites.sync()
	t.lateFiles.renewOverwritten()
	unplaced := slices.DeleteFunc(slices.Clone(t.table.probes), func(p *Probe) bool { return p.placed != nil })
	err := t.placer.place(unplaced)
	if failed, ok := errors.AsType[*ProbeError](err); ok {
		t.table.forget(failed.Probe)
	}
	if err == nil {
		t.phase = max(t.phase, live)
	}
	if t.phase != waiting && t.scope.limited && !t.backend.isOpen() {
		t.scope.tracker.RunUnfollowed()
	}
	t.overwrites.boundUnrenewed()
	return err
}

// notePlaced is placer.placed. The first probes start the trace's clock.
func (t *Trace) notePlaced(probes []*Probe, began uint64) {
	t.stacks.wanted = t.stacks.wanted || slices.ContainsFunc(probes, (*Probe).needsMappings)
	t.scope.noteRunning(probes)
	if t.assembler.began != 0 {
		return
	}
	t.assembler.began, t.assembler.latest, t.meter.at = began, began, began
	t.notes.tell()
	if t.config.OnLive != nil {
		t.config.OnLive()
	}
}

// Ready receives when there may be something new: events, a command's status, or the end. Range over Events then.
func (t *Trace) Ready() <-chan struct{} { return t.notes.ready }

// Events takes one batch of the waiting events, in causal order, and never blocks. A batch is small, so that timers
// get their turn. If events are left, also after a break, Ready receives again.
func (t *Trace) Events() iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		t.lateFiles.revisit()
		t.collector.syncIfDue()
		t.meter.judge()
		t.notes.tell()
		defer func() {
			t.queue.SetAside(t.assembler.calls.borrowed())
			t.assembler.mergeIfIdle()
			if !t.Idle() {
				t.notes.wake()
			}
		}()
		var hit backend.Hit
		for n := 0; n < batchSize && t.phase != closed && t.assembler.pop(&hit); n++ {
			if e := t.assembler.next(&hit); e != nil && !yield(e) {
				return
			}
		}
	}
}

// Idle reports whether all the events that have arrived have been taken.
func (t *Trace) Idle() bool { return t.phase == closed || t.assembler.isEmpty() }

// Ended reports that no more events will come, and that all have been taken: the trace was stopped, or it has a
// scope and all its processes have exited. In the second case Start makes it go on.
func (t *Trace) Ended() bool {
	if t.phase < drained {
		t.scope.commands.running = slices.DeleteFunc(t.scope.commands.running, func(p *Process) bool {
			_, known := p.Status()
			return known
		})
		if !t.scope.isOver() {
			return false
		}
		t.overwrites.sync()
		t.lateFiles.revisit()
		t.collector.sync()
		t.scope.judgeEnd()
		if t.phase == live {
			t.phase = drained
		}
	}
	t.assembler.mergeIfIdle()
	t.notes.tell()
	return t.Idle()
}

// Stop removes all the probes, for good. What they captured can still be taken.
func (t *Trace) Stop() error {
	if t.phase >= stopped {
		return nil
	}
	defer t.notes.wake()
	defer t.notes.tell()
	err := t.placer.closeBackend()
	t.overwrites.sync()
	t.phase = stopped
	return errors.Join(err, t.overwrites.close())
}

// Halt takes the probes out of the processes, for good, and then terminates the commands as Close does. Unlike the
// other methods it may be called from any goroutine, and so serves when the one that takes the events is blocked.
// That one must still call Close.
func (t *Trace) Halt() {
	t.backend.halt()
	t.scope.commands.halt()
}

// Close stops the trace and terminates the commands that it started, with their descendants: SIGTERM, then SIGKILL
// after two seconds. The processes of Config.PIDs run on. Stats and Status can still be called.
func (t *Trace) Close() error {
	if t.phase == closed {
		return nil
	}
	err := errors.Join(t.Stop(), t.queue.Close())
	t.phase = closed
	t.opener.lowerPriority()
	err = errors.Join(err, t.opener.dropGuard(), t.scope.close())
	t.notes.tell()
	t.meter.measurer.Wait()
	t.opener.chores.Wait()
	return err
}
