// Package tracefs is the tracefs back end. It runs no code in the kernel.
//
// The plans of an instruction are lowered to a layout: the fetch arguments that gather their registers and memory
// (lower.go, layout.go). Probes with like layouts share an event, a batch, whose samples come through perf
// rings (batch.go, format.go), from the traced threads alone where that can be (confine.go, bounds.go).
// For each sample from a traced process (processes.go, hit.go), the interpreter runs
// the plans on a machine that is made of the fetched values (point.go, machine.go).
//
// The kernel does not say when a read fails, so the machine vouches only for bytes that it can prove were read.
// All else is Unsupported. A failure leaves zeros (zero.go), or the bytes of an earlier hit (scrub.go).
//
// A kprobe needs other proofs of its reads (kprobe.go), and a tracepoint has no arguments: its plans run on its record
// (tracepoint.go), which lacks the thread's name (names.go). missed.go counts the hits that the kernel passes over.
// overrun.go says where strings are not safe to fetch.
package tracefs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"probescript/internal/arch"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
	"probescript/tracefs"
)

// ringSize returns the room for samples on each CPU.
func ringSize(config backend.Config) int {
	const least, bulky, bulkyTotal = 4 << 20, 64 << 20, 256 << 20
	size := least
	for config.Bulky && size < bulky && 2*size*runtime.NumCPU() <= bulkyTotal {
		size *= 2
	}
	return config.RingSize(size, runtime.NumCPU())
}

// probeable lists the CPUs whose programs the kernel can probe, by the tracer's own.
var probeable = map[string][]*arch.CPU{"amd64": {arch.AMD64, arch.I386}, "arm64": {arch.ARM64}, "arm": {arch.ARM}}

// tracer implements backend.Backend.
type tracer struct {
	config  backend.Config
	group   *tracefs.Group
	stream  *perf.Stream
	batches []*batch
	live    map[backend.PointID]*probe
	lost    map[backend.PointID]uint64 // of detached points
	// missedAt is when the kernel's counts of missed hits were last read.
	missedAt       time.Time
	firstNamespace bool
	pagers         pagers
	confinement    confinement
	// trapping has the files of which it was said that other processes trap there.
	trapping []string

	// counts are those of plan.SlotCounter.
	countsMu sync.Mutex
	counts   map[backend.PointID]uint64

	// These belong to the stream's handler, as do the points of each probe and changes to live.
	// Others use them inside stream.Between.
	processes processes
	names     names
	heard     map[uint32]*heardHit // by CPU
	machine   machine
	hit       backend.Hit
	forgetful bool // slots have been dropped, or records that might have set them
	gapped    bool // a ring has been full since judgePools
	lostForks bool
}

// Driver describes the back end.
var Driver = &backend.Driver{
	Name: "tracefs", Facility: "tracefs", Open: Open,
	Capabilities: backend.Capabilities{Attaches: attaches, Uprobes: true},
	Costs:        backend.Costs{Hit: 2 * time.Microsecond, Needs: "root"},
}

func attaches(source plan.Source) bool {
	switch source.(type) {
	case *plan.UserCode, plan.KernelCode, plan.Tracepoint:
		return true
	}
	return false
}

// Open starts the back end. If the user or the kernel cannot, the error wraps backend.ErrUnavailable.
func Open(config backend.Config) (backend.Backend, error) {
	b := &tracer{
		config: config, live: map[backend.PointID]*probe{}, lost: map[backend.PointID]uint64{}, counts: map[backend.PointID]uint64{},
		processes: processes{everyone: config.Everyone, self: int32(os.Getpid()), byPID: map[int32]*process{}, unsampled: map[int32]uint64{}},
		heard:     map[uint32]*heardHit{}, firstNamespace: inFirstNamespace(),
		pagers: pagers{files: map[fileVersion]bool{}, registered: map[int]bool{}},
	}
	var err error
	if b.group, err = tracefs.Open(); err != nil {
		return nil, fmt.Errorf("the tracefs back end is %w: %w", backend.ErrUnavailable, err)
	}
	if b.stream, err = perf.NewStream(perf.Config{SampleRing: ringSize(config), Handle: b.handle, Warn: config.Warn}); err != nil {
		b.group.Close()
		return nil, fmt.Errorf("the tracefs back end is %w: %w; run as root, on a kernel with CONFIG_PERF_EVENTS",
			backend.ErrUnavailable, err)
	}
	b.confinement = newConfinement()
	return b, nil
}

func (b *tracer) explain(sentence string) {
	if b.config.Explain != nil {
		b.config.Explain(sentence)
	}
}

// Follow implements backend.Backend. A known process gets new samplers if an exec has taken its own.
func (b *tracer) Follow(pid int) error {
	if err := b.admit(pid); err != nil {
		return err
	}
	var unsampled bool
	var began uint64
	b.stream.Between(func() {
		isNew := b.processes.follow(int32(pid))
		if isNew && b.names.byTID != nil {
			b.names.learn([]int{pid})
		}
		if isNew || b.lostForks && procfs.IsSecure(pid) {
			b.processes.unsampled[int32(pid)] = perf.Now()
		}
		unsampled, began = b.processes.unsampled[int32(pid)] != 0, perf.Now()
	})
	if !unsampled {
		return nil
	}
	defer b.stream.Between(func() {
		maps.DeleteFunc(b.processes.unsampled, func(_ int32, since uint64) bool { return since <= began })
	})
	lacking := func() (pids []int) {
		b.stream.Between(func() { pids = asInts(b.processes.unsampled) })
		return pids
	}
	var errs error
	for _, ba := range b.batches {
		if !ba.everywhere {
			errs = errors.Join(errs, b.extend(ba, lacking))
		}
	}
	return errs
}

// Attach implements backend.Backend.
func (b *tracer) Attach(points []backend.Point) error {
	probes, err := gather(points, b.config.Refused)
	if err != nil {
		return err
	}
	if err := b.avoidPagers(probes); err != nil {
		return err
	}
	pairCalls(probes)
	// Probes go live one by one. Until all have, they have no points, so that a site works whole or not at all.
	held, pooled := make([][]*point, len(probes)), b.mustPool(probes)
	for i, p := range probes {
		held[i], p.points, p.pooled = p.points, nil, pooled && !p.at.InKernel()
	}
	added := batches(probes)
	for i := 0; i < len(added) && err == nil; i++ {
		ba := added[i]
		if err = b.start(ba); err != nil && isTracepoint(ba.probes[0].at) { // some may not be sampled
			ba.probes[0].refused, err = err, ba.stop()
		}
	}
	if err == nil {
		err = b.leaveOut(probes, held)
	}
	if err != nil {
		for _, ba := range added {
			err = errors.Join(err, ba.stop())
		}
		return err
	}
	b.batches = append(b.batches, added...)
	b.stream.Between(func() {
		for i, p := range probes {
			p.points = held[i]
			for _, point := range p.points {
				b.live[point.ID] = p
			}
			if b.lostForks {
				b.judgeScope(p, true)
			}
		}
	})
	return nil
}

// gather makes a probe of the points at each instruction, or refuses them. If refused is set, it is told of the points of
// each site that tracefs cannot run, and those are left out.
func gather(points []backend.Point, refused func(backend.PointID, error)) ([]*probe, error) {
	for _, p := range points {
		if !slices.Contains(probeable[runtime.GOARCH], p.CPU) {
			return nil, fmt.Errorf("this kernel cannot probe %s, which is built for %s", where(&p.Point), p.CPU.Name)
		}
	}
	groups, err := backend.GroupBySource(points)
	if err != nil {
		return nil, err
	}
	var probes []*probe
	for _, g := range groups {
		pr := &probe{Probe: g.Probe(), at: g.Source, confined: !g.Source.InKernel() || isSystemCall(g.Source)}
		for _, p := range g.Points {
			pr.points, pr.mustConfine = append(pr.points, newPoint(p)), pr.mustConfine || p.MustConfine
		}
		probes = append(probes, pr)
	}
	for _, p := range probes {
		p.layout = lower(p.points, false)
	}
	if undecided := undecidedSites(probes); len(undecided) > 0 {
		if refused == nil {
			return nil, firstError(undecided)
		}
		var rest []backend.Point
		for _, p := range points {
			if cause := undecided[p.Site]; cause != nil {
				refused(p.ID, cause)
			} else {
				rest = append(rest, p)
			}
		}
		return gather(rest, refused)
	}
	for _, p := range probes {
		p.layout.finish()
	}
	return probes, nil
}

// Detach implements backend.Backend.
func (b *tracer) Detach(ids []backend.PointID) error {
	b.countMissed(true)
	going := map[backend.PointID]*probe{}
	for _, id := range ids {
		if b.live[id] != nil {
			b.lost[id], going[id] = b.Lost(id), b.live[id]
		}
	}
	b.stream.Between(func() {
		for id, pr := range going {
			delete(b.live, id)
			pr.points = slices.DeleteFunc(pr.points, func(p *point) bool { return p.ID == id })
		}
	})
	var errs error
	for i, ba := range b.batches {
		var err error
		b.batches[i], err = b.shrink(ba)
		errs = errors.Join(errs, err)
	}
	b.batches = slices.DeleteFunc(b.batches, func(ba *batch) bool { return ba == nil })
	return errs
}

// Sync implements backend.Backend.
func (b *tracer) Sync() error {
	forgetful := false
	b.stream.Between(func() { forgetful = b.forgetful })
	if b.missedAt = (time.Time{}); forgetful {
		for id := range b.live {
			b.Lost(id) // for its bound
		}
	}
	return nil
}

// Lost implements backend.Backend. A hit that found the ring full, or that the kernel passed over, counts whatever its
// guard would have said: see judgeLosses. A site of returns has one count, at its first exit.
func (b *tracer) Lost(id backend.PointID) (lost uint64) {
	pr := b.live[id]
	if pr == nil {
		return b.lost[id]
	}
	p := pr.points[slices.IndexFunc(pr.points, func(p *point) bool { return p.ID == id })]
	if !p.Plan.Emit || p.Role == plan.Begins { // its exits answer for it
		return 0
	}
	b.countMissed(false)
	b.judgePools()
	defer func() { b.judgeLosses(pr, p, lost) }()
	if p.calls != nil && p != p.calls.entry.point {
		return p.calls.lost(p, b.stream)
	}
	var dropped uint64
	b.stream.Between(func() { dropped = p.dropped })
	return dropped + pr.lost()
}

// Close implements backend.Backend.
func (b *tracer) Close() error {
	if b.group == nil {
		return nil
	}
	var err error
	for _, ba := range b.batches {
		err = errors.Join(err, ba.stop())
	}
	err = errors.Join(err, b.stream.Close(), b.group.Close())
	b.batches, b.group = nil, nil
	return err
}
