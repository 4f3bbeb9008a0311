// Package runtime is a trace's life: it starts or joins processes, places the resolver's sites in them through a
// back end, and hands over their events.
//
// [New] makes a [Trace]. [Trace.Attach] turns sites into a [Probe], which waits until [Trace.Live] or [Trace.Start]
// makes the trace live; later probes are placed at once. One goroutine then takes the events:
//
//	for !trace.Ended() {
//		select {
//		case <-trace.Ready():
//			for e := range trace.Events() {
//				handle(e)
//			}
//		case <-interrupt:
//			trace.Stop()
//		}
//	}
//	trace.Close()
//
// # Scope
//
// With [Config.PIDs] or a started [Command], only those processes, their threads and their descendants are traced,
// and the trace ends when they have all exited. With neither, every process but this one is traced, until
// [Trace.Stop]. A command that is started later narrows such a trace to itself.
//
// # Goroutines
//
// One goroutine at a time may call the methods of a Trace and of its probes and processes, also from within a loop
// over [Trace.Events]. The callbacks of [Config] run on that goroutine. An [Event] may be read from any, and any
// may call [Trace.Halt].
//
// # Parts
//
// A Trace (trace.go) only keeps its phase and calls its parts. Each part owns its state, and calls only those listed before it:
//
//   - notes carries warnings from any goroutine, and table holds the probes and their points;
//   - lockedBackend is the open back end, and mappings collects what processes have mapped;
//   - scope is the traced processes, with the commands (scope_commands.go) and those that slip out (escapes.go);
//   - collector fetches losses and tallies from the back end, and offloader gives points their handlers;
//   - overwrites watches the probed files, and stacks serves the unwinder;
//   - opener opens the back end that choose.go finds able, among those of backends.go;
//   - placer attaches and detaches points, where package placement puts them;
//   - lateFiles (dlopen.go) gives probes the sites of files that turn up later;
//   - assembler makes events of hits, and joins a return to its entry (call.go);
//   - meter (cost.go) warns of a probe that slows the program, or has it detached (overhead.go).
//
// A [Filter] changes the plans of a probe's sites before they are placed (filter.go). To know which hits are under a call, it adds
// probes that make no events (extents.go).
package runtime
