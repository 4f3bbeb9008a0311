package tracefs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/internal/perf"
	"probescript/runtime/internal/procfs"
)

// A probe is confined by opening its samplers on the traced threads, whose descendants inherit them. The kernel then
// puts its breakpoint into their processes alone, and a sample needs no record of a fork to be known as theirs.
// Before Linux 6.12 only the second holds: an event on all tasks must keep the breakpoint in place.

// confinement is what the kernel and the limits allow.
type confinement struct {
	// complete says that inherited events can hold breakpoints.
	complete bool
	// descriptors bounds the samplers. There is one for each CPU, thread, and probe or pooled batch.
	descriptors int
	// copies bounds the samplers that each new task gets a copy of, if they can be pooled.
	copies int
}

func newConfinement() confinement {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for an unknown resource
	return confinement{complete: perf.CanInherit() && procfs.IsOurs(), descriptors: int(min(limit.Cur, 1<<20) / 4 * 3), copies: 1024}
}

// Confines reports whether this kernel and this user can keep breakpoints to the traced processes.
func (b *tracer) Confines() bool { return b.confinement.complete }

func (b *tracer) tracedPIDs() (pids []int) {
	b.stream.Between(func() { pids = b.processes.pids() })
	return pids
}

func countThreads(pids []int) (threads int) {
	for _, pid := range pids {
		threads += len(procfs.Threads(pid))
	}
	return threads
}

// mustPool reports whether new probes are too many to have samplers of their own.
func (b *tracer) mustPool(probes []*probe) bool {
	if b.config.Everyone {
		return false
	}
	copies := len(probes) * len(b.stream.CPUs())
	wanted := copies * max(countThreads(b.tracedPIDs()), 1)
	for _, ba := range b.batches {
		if ba.inherited && !ba.pooled {
			copies += len(ba.sources) * len(b.stream.CPUs())
		}
	}
	return copies > b.confinement.copies || b.stream.Samplers()+wanted > b.confinement.descriptors/2
}

// confine records a new batch on the traced threads.
func (b *tracer) confine(ba *batch) error {
	if ba.inherited = true; !b.confinement.complete && !ba.probes[0].at.InKernel() {
		const why = "that takes Linux 6.12"
		if err := ba.mayNotSpread(errors.New(why)); err != nil {
			return err
		}
		hold, err := perf.Open(unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: ba.event.ID}, perf.AllTasks, b.stream.CPUs()[0])
		if err != nil {
			return fmt.Errorf("the probe at %s cannot be switched on: %w", where(ba.probes[0].layout.at), err)
		}
		ba.hold = &hold
		b.explainTraps(ba, ", since to spare them takes Linux 6.12")
	}
	return b.extend(ba, b.tracedPIDs)
}

// extend opens a confined batch on some processes. If it cannot, it opens it on all tasks.
func (b *tracer) extend(ba *batch, pids func() []int) error {
	each := len(ba.tracepoints()) * len(b.stream.CPUs())
	lacksRoom := func(threads int) bool { return b.stream.Samplers()+threads*each > b.confinement.descriptors }
	if lacksRoom(1) {
		b.closeSpent()
	}
	tooMany := errors.New("there are too many threads and CPUs for the limit on descriptors, which ulimit -n raises")
	err := tooMany
	if !lacksRoom(countThreads(pids())) {
		err = perf.EachThreadAndHeir(pids, func(tid int) error {
			if lacksRoom(1) {
				return tooMany
			}
			return b.sample(ba, tid)
		})
	}
	if err == nil {
		return nil
	}
	if err := ba.mayNotSpread(err); err != nil {
		return err
	}
	return b.sampleEverywhere(ba, fmt.Sprintf(", since it cannot be confined to the traced threads (%v)", err))
}

// closeSpent closes the samplers whose threads have all exited.
func (b *tracer) closeSpent() {
	for _, ba := range b.batches {
		if spent := perf.Spent(ba.samplers); len(spent) < len(ba.samplers) { // the last one keeps the event ready
			ba.close(spent)
		}
	}
}

// mayNotSpread returns an error if the batch must not be in untraced processes, as it would for this cause.
func (ba *batch) mayNotSpread(cause error) error {
	if first := ba.probes[0]; first.mustConfine {
		return fmt.Errorf("the probe at %s cannot be kept out of untraced processes: %w", where(first.layout.at), cause)
	}
	return nil
}

// sampleEverywhere records a batch on all tasks. The records of forks then say whose hits to drop.
func (b *tracer) sampleEverywhere(ba *batch, why string) error {
	ba.everywhere = true
	if err := b.sample(ba, perf.AllTasks); err != nil || b.config.Everyone {
		return err
	}
	b.stream.Between(func() {
		for _, p := range ba.probes {
			p.guessed = true
		}
	})
	if !ba.probes[0].at.InKernel() {
		b.explainTraps(ba, why)
	} else if len(ba.sources) > 0 && ba.replaces == nil {
		b.explain(fmt.Sprintf("the hits of other processes at %v are recorded too%s, and then dropped", ba.sources[0].at, why))
	}
	return nil
}

func (b *tracer) explainTraps(ba *batch, why string) {
	for _, p := range ba.probes {
		if !slices.Contains(b.trapping, p.Path) {
			b.explain(fmt.Sprintf("other processes that run %q trap at its probes too%s; their hits are dropped", cmp.Or(p.Name, p.Path), why))
			b.trapping = append(b.trapping, p.Path)
		}
	}
}
