package lua

import (
	"errors"
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/vm"
	"probescript/runtime"
)

// probe is a probe as a script holds it.
type probe struct {
	*runtime.Probe
	self    lua.LUserData
	handler *lua.LFunction // nil prints each event
	place   string         // the script's line that made it
	// offloaded is nil until the handler has been compiled for a point, and again once it has been recalled.
	offloaded *offloaded
	// unhandled counts the events that were dropped after its handler had failed, or after a second signal.
	unhandled uint64

	accuracy accuracy
	// stateful says that, while the probe was inexact, it had a handler that keeps state between calls.
	stateful bool
	// statsRead says that the script has called p:stats().
	statsRead bool
	// reportsLosses says that its losses are noted in the output, although it has a handler.
	reportsLosses        bool
	inOutput, inTimeline noticesSent
}

// setHandler also tells the trace whether it may reuse an event's memory, as it may if the handler cannot keep the event.
func (p *probe) setHandler(handler *lua.LFunction, machine *vm.VM) {
	p.handler, p.Borrows = handler, handler == nil || machine.Assignments.OnlyIndexes(handler)
}

// handled returns the number of hits that were neither filtered, lost nor dropped.
func (p *probe) handled(stats runtime.Stats) uint64 {
	return stats.Hits - stats.Filtered - stats.Lost - p.unhandled
}

// probeTable holds a session's probes, and knows which of them still get their events.
type probeTable struct {
	meta *lua.LTable // of the probes, as scripts hold them

	all       []*probe                  // oldest first, the detached ones too
	byRuntime map[*runtime.Probe]*probe // the same probes
	attached  map[*runtime.Probe]*probe // those that get their events
	failed    map[*runtime.Probe]*probe // those whose handlers have failed, so that their events are only counted
	// discarding says that a handler has called exit() or was interrupted. Later events are not handled.
	discarding bool
}

func newProbeTable() probeTable {
	type index = map[*runtime.Probe]*probe
	return probeTable{byRuntime: index{}, attached: index{}, failed: index{}}
}

// add enters a probe that the trace has accepted, and gives it its Lua value.
func (t *probeTable) add(p *probe, env *lua.LTable) {
	p.self = lua.LUserData{Value: p, Env: env, Metatable: t.meta}
	t.all = append(t.all, p)
	t.byRuntime[p.Probe], t.attached[p.Probe] = p, p
}

func (t *probeTable) isAttached(p *probe) bool { return t.attached[p.Probe] != nil }

// detach removes a probe, and drops its events that still wait.
func (t *probeTable) detach(p *probe) error {
	delete(t.attached, p.Probe)
	return p.Detach()
}

// markFailed keeps further events from a handler that has failed. The probe stays in place until the trace ends.
func (t *probeTable) markFailed(p *probe) {
	delete(t.attached, p.Probe)
	t.failed[p.Probe] = p
}

// countUnhandled counts an event of a probe that is not attached, if that is because its handler has failed.
func (t *probeTable) countUnhandled(of *runtime.Probe) {
	if p := t.failed[of]; p != nil {
		p.unhandled++
	}
}

// dropDiscarded takes the waiting events out of the probes' statistics, if they are being discarded. The trace must have
// been stopped.
func (t *probeTable) dropDiscarded() {
	if t.discarding {
		for p := range t.attached {
			_ = p.Detach() // it is out of the kernel already
		}
	}
}

// attribute starts an error of the trace with a place. If the trace refused a probe, that is the line that made the
// probe, which is no longer attached. Otherwise it is the place that is given.
func (t *probeTable) attribute(place string, err error) error {
	if refusal, ok := errors.AsType[*runtime.ProbeError](err); ok {
		if p := t.attached[refusal.Probe]; p != nil {
			delete(t.attached, refusal.Probe)
			place = p.place
		}
	}
	return fmt.Errorf("%s %w", place, err)
}
