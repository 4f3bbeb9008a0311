package plan

// Offloader joins a trace to the compiler of its probes' handlers. Being internal, it can change from one release to the next.
type Offloader[Probe, Site any] struct {
	// Compile is asked for the part of a probe's handler that can run at a point, as that is placed by the bpf back end.
	// The hits that end there make no events. It may return nil.
	Compile func(*Probe, *Site, *Point) Step

	// The trace sets the rest when it is made.

	// Recall ends what Compile gave a probe: from then on each of its hits is an event.
	Recall func(*Probe)
	// Collect merges the hits that were handled in the kernel, as far as they came before the events that wait. To take
	// events does so too, a tenth of a second late at most.
	Collect func()
}
