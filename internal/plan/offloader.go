package plan

// Offloader joins a trace to the compiler of its probes' handlers. Being internal, it can change from one release to the next.
type Offloader[Probe, Site any] struct {
	// Compile is given the points that the bpf back end is about to place together, and fills in the parts of their
	// probes' handlers that can run there. The hits that end in those make no events.
	Compile func([]*Placing[Probe, Site])

	// The trace sets the rest when it is made.

	// Recall ends what Compile gave a probe: from then on each of its hits is an event. It recalls the probe's store too.
	Recall func(*Probe)
	// RecallStore recalls the store, if there is one, and returns once that has been restored. All the hits that changed it
	// have then been merged.
	RecallStore func()
	// Collect merges the hits that were handled in the kernel, as far as they came before the events that wait. To take
	// events does so too, a tenth of a second late at most.
	Collect func()
}

// Placing is a point whose handler is to be compiled.
type Placing[Probe, Site any] struct {
	Probe *Probe
	Site  *Site
	Point *Point
	// Began is the time from which that of an event is counted, as [Now] gives it.
	Began uint64

	// Handler may stay nil. Store is set if the handler is to [Share] it. A trace has at most one.
	Handler Step
	Store   *Store
}
