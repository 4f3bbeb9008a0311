package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/priority"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/cleanup"
	"probescript/runtime/internal/queue"
	"probescript/runtime/internal/textguard"
)

// spillLimit bounds the file in which the events of a command wait, compressed.
const spillLimit = 4 << 30

// opener opens a back end for the first probes, and connects it to the rest of the trace.
type opener struct {
	notes    *notes
	table    *table
	queue    *queue.Queue
	scope    *scope
	mappings *mappings
	backend  *lockedBackend

	// wanted is nil for auto.
	wanted *backend.Driver
	buffer int64
	// lowerPriority undoes keepUp.
	lowerPriority func()
	// text is the guard for the next back end, or nil. watching starts it.
	text     *textguard.Guard
	watching sync.WaitGroup
	// chores prepare a back end, and remove what killed traces have left in tracefs.
	chores sync.WaitGroup
}

// prepare begins, in the background, to get ready the back end that is most likely to trace a command.
func (o *opener) prepare(probes []*Probe) {
	d := cmp.Or(o.wanted, drivers[0])
	if d.Prepare != nil {
		o.chores.Go(d.Prepare)
	}
	o.startGuard(d, probes, true)
}

// startGuard makes a guard, if the back end needs one and there is none. Its programs take as long to load as the back end to open.
func (o *opener) startGuard(d *backend.Driver, probes []*Probe, limited bool) {
	if !d.Uprobes || o.text != nil {
		return
	}
	text := o.newTextGuard(limited)
	o.text = text
	// Without root the back end may well fail.
	if os.Geteuid() == 0 && slices.ContainsFunc(probes, func(p *Probe) bool { return !p.inKernel() }) {
		o.watching.Go(func() { _ = text.Unwatched() }) // it explains why
	}
}

// dropGuard closes a guard that no back end has got.
func (o *opener) dropGuard() error {
	o.watching.Wait()
	text := o.text
	if o.text = nil; text == nil {
		return nil
	}
	return text.Close()
}

// ensure returns once a back end is open that can place the probes: the one that was asked for, or the first that this
// kernel and this user allow.
func (o *opener) ensure(probes []*Probe) error {
	c := choice{probes: probes, wanted: o.wanted, programs: o.scope.programs}
	if o.backend.isOpen() {
		c.current = o.backend.driver
	}
	if err := c.check(); err != nil || c.current != nil {
		return err
	}
	var causes error
	candidates, why := c.candidates()
	for _, d := range candidates {
		if refusal := c.refusalOf(d); refusal != nil {
			return &ProbeError{refusal.Probe, errors.Join(refusal.Err, causes)}
		}
		err := o.open(d, probes)
		if err == nil && o.wanted == nil && d.Drawback != "" {
			o.notes.warn(fmt.Sprintf("using %s, which %s; %s", d.Name, d.Drawback, why))
		}
		if err == nil || len(candidates) == 1 {
			return err
		}
		causes = errors.Join(causes, fmt.Errorf("  %w", err))
		o.notes.explain(fmt.Sprintf("not using %s: %v", d.Name, err))
	}
	remedy := "run as root, for instance with sudo"
	if os.Geteuid() == 0 {
		remedy = "it takes a kernel with uprobes and, in a container, CAP_SYS_ADMIN"
	}
	return errors.Join(errors.New("no back end can place probes here; "+remedy), causes)
}

// open opens one back end, with buffers that suit the first probes.
func (o *opener) open(d *backend.Driver, probes []*Probe) error {
	lossless, deliver := o.losesNothing(), o.queue.Push
	if d.Blocks {
		deliver = o.queue.Force
	}
	if !d.Uprobes {
		if err := o.dropGuard(); err != nil {
			return err
		}
	}
	o.startGuard(d, probes, o.scope.limited)
	opened, err := d.Open(backend.Config{
		Everyone: !o.scope.limited, Buffer: o.buffer, Lossless: lossless,
		Bulky:    slices.ContainsFunc(probes, (*Probe).copiesStacks) || lossless && slices.ContainsFunc(probes, (*Probe).inKernel),
		InKernel: slices.ContainsFunc(probes, (*Probe).inKernel),
		Deliver:  deliver, Explain: o.notes.explain, Warn: o.notes.warn, Refused: o.backend.refuse, Inexact: o.table.reportBound,
		Full:    func() bool { return o.queue.Full() && !o.scope.commands.terminating.Load() },
		Changed: func(c backend.Change) { o.scope.tracker.Notice(c.PID, c.Parent, c.Exec) },
		Hold:    func(pid int) bool { return o.mappings.hold(o.scope.tracker, pid) },
	})
	o.watching.Wait()
	if err != nil {
		return errors.Join(err, o.dropGuard())
	}
	if unwinder, ok := opened.(backend.Unwinder); ok {
		// A trace of everyone has no tracker yet. It gets one before a stack is captured.
		find := func(pid int, at addr.Runtime, time uint64) (path, name string) {
			return o.scope.tracker.PathAt(pid, at, time)
		}
		unwinder.AllowUnwinding(find, o.likelyInStacks(probes))
	}
	o.backend.adopt(d, opened, o.text)
	o.text = nil
	o.chores.Go(cleanup.Sweep)
	if lossless && !d.Blocks {
		o.keepUp()
	}
	return nil
}

// likelyInStacks returns the paths of the programs that were running before the trace, and then those of their libraries, if
// a probe captures stacks.
func (o *opener) likelyInStacks(probes []*Probe) []string {
	if !slices.ContainsFunc(probes, (*Probe).copiesStacks) {
		return nil
	}
	var programs, libraries []string
	for _, pid := range o.scope.joined {
		program, mapped := o.scope.tracker.Files(pid)
		for _, f := range mapped {
			if f == program {
				programs = append(programs, f.Path())
			} else {
				libraries = append(libraries, f.Path())
			}
		}
	}
	return append(programs, libraries...)
}

func (o *opener) newTextGuard(limited bool) *textguard.Guard {
	config := textguard.Config{
		Gates:    drivers.Where(func(d *backend.Driver) bool { return d.Stops })[0],
		Confined: o.backend.confines, Explain: o.notes.explain, Warn: o.notes.warn, Refused: o.backend.refuse, Inexact: o.table.reportBound,
		Traced: o.scope.pids, IsTraced: func(int) bool { return true }, Moved: o.mappings.noteMove,
	}
	if limited {
		config.IsTraced = func(pid int) bool { return o.scope.tracker.EverHad(pid) } // there is a tracker before there is a point
	}
	return textguard.New(config)
}

// losesNothing reports whether time and disk may be spent so that no event is lost. That is so for commands, unless a
// small buffer was asked for. A process that was running before the trace must never wait for it.
func (o *opener) losesNothing() bool {
	return o.scope.limited && len(o.scope.joined) == 0 && cmp.Or(o.buffer, defaultBuffer) >= defaultBuffer
}

// keepUp makes room behind the queue, and gives this process the time to empty the kernel's buffers into it.
func (o *opener) keepUp() {
	o.lowerPriority = priority.Raise()
	o.queue.SpillTo(queue.Spill{
		Dir:   cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), // /tmp is often in memory
		Limit: spillLimit, Warn: o.notes.warn,
		Unreadable: func(err error) {
			o.table.mayMiss("events could not be read back from their temporary file: " + err.Error())
		},
	})
}
