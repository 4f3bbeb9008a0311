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
// # Files
//
// trace.go is the Trace, scope.go its processes, and command.go and user.go start them. backends.go chooses a back end,
// trial.go tries one out, and halt.go locks it. probe.go and later.go make probes. place.go gives their points to the
// back end, after cpus.go, uretprobe.go, cheaper.go and offload.go have had their say and rivals.go has looked for other
// tracers. refusal.go drops what the kernel turns down. event.go makes events, with the values of value.go. call.go joins
// a return to its entry, stack.go serves the unwinder, and cost.go warns of a probe that slows the program. strays.go
// brings back the processes that slip out of the scope. lossless.go keeps a command's events from being lost, and bound.go
// notes the misses that nothing could count.
package runtime
