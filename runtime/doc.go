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
// over [Trace.Events]. The callbacks of [Config] run on that goroutine. An [Event] may be read from any.
package runtime
