package tracefs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/tracefs"
)

// maxBatch bounds the probes of one event. Each hit is tested against a filter for each of them, unless they are
// pooled; and the kernel compares each new probe with all the others.
const maxBatch, maxPool = 64, 1024

// probe is an instruction or a tracepoint, with its points in order.
type probe struct {
	// Probe is unset at a tracepoint.
	tracefs.Probe
	at plan.Source
	// confined says that it can be recorded on the traced threads alone, and mustConfine that it must be.
	confined, mustConfine bool
	// pooled says that it shares its samplers with its batch, so that the hits that they lose are no one's.
	pooled bool
	// guessed says that the records of forks decide which of its hits count, and doubled that some thread has two
	// samplers for it. These belong to the stream's handler.
	guessed, doubled bool
	layout           *layout
	points           []*point
	// samplers record it now, and lostBefore is what those of earlier batches lost.
	samplers   []*perf.Sampler
	lostBefore uint64
	// missed counts the hits that the kernel passed over, and refused is why it will not have the probe, or nil.
	missed  uint64
	refused error
}

func (p *probe) lost() uint64 {
	lost := p.lostBefore + p.missed
	for _, s := range p.samplers {
		lost += s.Lost()
	}
	return lost
}

// batch is probes that share an event, because the kernel waits tens of milliseconds for each event that it
// takes down, and for one at a time.
type batch struct {
	probes []*probe
	format format

	event    *tracefs.Event
	sources  []*source
	samplers []*perf.Sampler
	// inherited says that samplers are opened on the traced threads only, and everywhere that some are not.
	inherited, everywhere bool
	// pooled is that of its probes. Then lost is what its closed samplers have lost.
	pooled bool
	lost   uint64
	// hold keeps its breakpoints in all processes, where inherited samplers cannot.
	hold *perf.Event
	// taken is set while another batch takes over. It holds the hits that the other has recorded and this one is about to.
	taken map[threadProbe]bool
	// replaces is that batch, in the one that takes over.
	replaces *batch
}

type threadProbe struct {
	tid   int32
	probe *probe
}

// batches sorts probes into few batches.
func batches(probes []*probe) []*batch {
	var all []*batch
next:
	for _, p := range probes {
		own := formatOf(p.layout)
		for _, b := range all {
			if len(b.probes) == maxBatch && !p.pooled || len(b.probes) == maxPool || !p.goesWith(b.probes[0]) {
				continue
			}
			if both, ok := b.format.join(own); ok {
				b.probes, b.format = append(b.probes, p), both
				continue next
			}
		}
		all = append(all, &batch{probes: []*probe{p}, format: own})
	}
	return all
}

// goesWith reports whether two probes are of a kind that one event can have.
func (p *probe) goesWith(q *probe) bool {
	return p.confined == q.confined && p.mustConfine == q.mustConfine && p.pooled == q.pooled &&
		p.AtReturn == q.AtReturn && p.at.InKernel() == q.at.InKernel() &&
		!isTracepoint(p.at) && !isTracepoint(q.at)
}

// start makes the batch's event and records it, without the kprobes that the kernel refuses. After an error the caller
// still stops the batch.
func (b *tracer) start(ba *batch) (err error) {
	first := ba.probes[0]
	if name, ok := first.at.(plan.Tracepoint); ok {
		b.learnNames()
		ba.sources = []*source{{probe: first, layout: first.layout, batch: ba}}
		ba.event, err = b.group.Tracepoint(string(name))
	} else {
		err = b.define(ba)
	}
	if err != nil {
		return err
	}
	if ba.pooled = first.pooled && len(ba.sources) > 1; first.confined && !b.config.Everyone {
		return b.confine(ba)
	}
	return b.sampleEverywhere(ba, "")
}

// define makes the event of a batch of uprobes or kprobes, and its sources.
func (b *tracer) define(ba *batch) (err error) {
	var definitions []tracefs.Probe
	fields := make([][]field, len(ba.probes))
	for i, p := range ba.probes {
		definition := p.Probe
		fields[i] = ba.format.fields(i, p.layout)
		for _, f := range fields[i] {
			definition.Args = append(definition.Args, f.name+"="+f.text)
		}
		definitions = append(definitions, p.layout.withScrubbers(definition, fields[i])...)
	}
	ba.event, err = b.group.Add(definitions...)
	if ba.probes[0].at.InKernel() {
		ba.noteRefusals(err)
	} else if err != nil {
		return err
	}
	for i, p := range ba.probes {
		if p.refused != nil {
			continue
		}
		src := &source{probe: p, layout: p.layout, batch: ba, number: uint32(i)}
		for _, f := range fields[i] {
			if f.offset = ba.event.Fields[f.name]; f.isString {
				src.strings = append(src.strings, f)
			} else {
				src.fixed = append(src.fixed, f)
			}
		}
		ba.sources = append(ba.sources, src)
	}
	return nil
}

// tracepoints returns what the batch's samplers record. Unless it is pooled each probe has its own, so that its lost
// records are counted apart.
func (ba *batch) tracepoints() (all []perf.Tracepoint) {
	stack := 0
	for _, src := range ba.sources {
		tp := perf.Tracepoint{
			ID: ba.event.ID, Stack: src.layout.stack, InKernel: src.at.InKernel(), Held: ba.hold != nil, Callers: src.layout.callers, Tag: src,
		}
		if len(ba.sources) > 1 || src.layout.scrubbed {
			tp.Filter = fmt.Sprintf("%s == %d", src.fixed[0].name, src.number)
		}
		all, stack = append(all, tp), max(stack, tp.Stack)
	}
	if ba.pooled {
		filter := fmt.Sprintf("%s < %d", ba.sources[0].fixed[0].name, len(ba.sources))
		return []perf.Tracepoint{{ID: ba.event.ID, Filter: filter, Stack: stack, Held: ba.hold != nil, Tag: ba}}
	}
	return all
}

// sample opens the batch's samplers on a thread, or on all tasks.
func (b *tracer) sample(ba *batch, tid int) error {
	for i, tp := range ba.tracepoints() {
		src := ba.sources[i]
		for _, cpu := range b.stream.CPUs() {
			s, err := b.stream.Sample(tp, tid, cpu)
			if err != nil {
				return fmt.Errorf("the probe at %s cannot be switched on: %w", where(src.layout.at), err)
			}
			if ba.samplers = append(ba.samplers, s); !ba.pooled {
				src.samplers = append(src.samplers, s)
			}
		}
	}
	return nil
}

// sourceOf returns the source of a sample, or nil. A hit that is under way while a sampler opens can slip past its filter.
func sourceOf(r *perf.Record) *source {
	if ba, pooled := r.Sampler.Tag.(*batch); pooled {
		if number := ba.sources[0].numberIn(r.Raw); number < uint32(len(ba.sources)) {
			return ba.sources[number]
		}
	} else if src := r.Sampler.Tag.(*source); len(src.fixed) == 0 || src.numberIn(r.Raw) == src.number {
		return src
	}
	return nil
}

// hasLost reports whether a pooled batch has lost any hit.
func (ba *batch) hasLost() bool {
	return ba.lost > 0 || slices.ContainsFunc(ba.samplers, func(s *perf.Sampler) bool { return s.Lost() > 0 })
}

// close delivers the last hits of some of the batch's samplers, and closes them.
func (ba *batch) close(samplers []*perf.Sampler) {
	perf.Close(samplers)
	closed := map[*perf.Sampler]bool{}
	for _, s := range samplers {
		if closed[s] = true; ba.pooled {
			ba.lost += s.Lost()
		} else {
			s.Tag.(*source).lostBefore += s.Lost()
		}
	}
	isClosed := func(s *perf.Sampler) bool { return closed[s] }
	for _, p := range ba.probes {
		p.samplers = slices.DeleteFunc(p.samplers, isClosed)
	}
	ba.samplers = slices.DeleteFunc(ba.samplers, isClosed)
}

// stop delivers the last hits of a batch, and removes it from the kernel. It may be called again.
func (ba *batch) stop() error {
	if ba.close(ba.samplers); ba.hold != nil {
		ba.hold.Close()
		ba.hold = nil
	}
	event := ba.event
	if ba.samplers, ba.sources, ba.event = nil, nil, nil; event == nil {
		return nil
	}
	return event.Remove()
}

// shrink returns a batch without the probes that have no points left, or nil if that is all of them. A probe cannot
// be taken out of a live event, so the others move to a new one, and for a moment are recorded twice. If that fails
// the old batch stays. So does one of the kernel's returns, since a new one would not see the calls under way.
func (b *tracer) shrink(old *batch) (*batch, error) {
	kept := old.withPoints()
	switch {
	case len(kept) == 0:
		return nil, old.stop()
	case len(kept) == len(old.sources), kept[0].at.InKernel() && kept[0].AtReturn:
		return old, nil
	}
	next := &batch{probes: kept, format: old.format}
	took, err := b.replace(old, next)
	if !took {
		return old, err
	}
	return next, err
}

// withPoints returns the probes of a batch that have points left.
func (ba *batch) withPoints() []*probe {
	return slices.DeleteFunc(slices.Clone(ba.probes), func(p *probe) bool { return len(p.points) == 0 })
}

// replace starts batches that have probes of an old one, and then stops that, so that each hit is delivered once. It
// reports whether they took over. If not, the old batch stays.
func (b *tracer) replace(old *batch, next ...*batch) (took bool, err error) {
	b.stream.Between(func() { old.taken = map[threadProbe]bool{} })
	for _, ba := range next {
		ba.replaces = old
		err = cmp.Or(err, b.start(ba))
		for _, p := range ba.probes {
			err, p.refused = cmp.Or(err, p.refused), nil
		}
	}
	if err != nil {
		for _, ba := range next {
			err = errors.Join(err, ba.stop())
		}
		b.stream.Between(func() { old.taken = nil })
		return false, err
	}
	err = old.stop()
	b.judgePool(old)
	b.stream.Between(func() {
		for _, ba := range next {
			ba.replaces = nil
		}
	})
	return true, err
}
