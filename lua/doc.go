// Package lua runs a probescript: Lua that places probes, starts commands and handles their events.
//
// [Run] and [Explore] are the whole API. They behave as the probescript command does, and the manual in docs/ is the
// reference for scripts.
//
// # A session
//
// Run makes a session, which owns the Lua state and the trace and uses them on one goroutine. Its life is a sequence of
// phases (phase.go). The session's own files are in the order of that life:
//
//   - session.go makes the parts, and runs the script's body.
//   - session_builtins.go lists the functions that scripts call. A new builtin starts there.
//   - session_attach.go has probe() and attach(), and session_run.go has run() and wait(), which start the trace.
//     filter.go has the options under and sample.
//   - session_loop.go is the event loop, and session_repl.go lets the REPL drive it.
//   - session_finish.go ends the trace, and prints the results.
//
// # One event
//
// The event loop takes an event from the trace, and finds its probe in the probeTable. The eventWrapper makes a Lua
// value of it, and callbacks calls the handler. When the handler reads a field, the converter decodes it. The handler
// then adds to one of the aggregations, or prints through the outputs.
//
// # The parts
//
// Each part owns its state, and none has a pointer to the session. A part uses only those that come before it here.
//
//   - stopper (stop.go) receives signals, and interrupts Lua that does not stop.
//   - binder (bind.go) makes Lua functions of Go ones, whose arguments args.go checks.
//   - converter (convert.go) turns the program's values into Lua's, and describe.go turns them back for printing.
//   - eventWrapper (event.go) makes the events that handlers get.
//   - outputs (outputs.go) writes events and aggregations as text or JSON, to the timeline and to the metrics.
//   - console (console.go) writes help, and the values of a line of the REPL.
//   - callbacks (callbacks.go) calls handlers, timers and on_exit functions, and timers (timers.go) says which is due.
//   - probeTable (probe.go) holds the probes.
//   - commands (commands.go) starts the traced commands, and reports how they end.
//   - explorer (explorer.go) resolves specs, and runs the commands of explore_commands.go, which Explore shares.
//   - boundsTracker (bounds.go) finds the results that lost or missed events make inexact.
//   - aggregations (agg.go) is the library agg, and probeLibrary (probe_library.go) has the methods of a probe.
//   - offloadPolicy (offload.go) decides which handlers run in the kernel, and which tables (offload_tables.go) it keeps.
//   - summary (summary.go) prints the "tracing" line and the closing statistics.
//
// # The packages below
//
// Under internal, compile and vm are Lua 5.1 with 64-bit integers. offload compiles a handler into steps that run at the
// hit. flow is the taint analysis behind the bounds. scalar converts numbers and strings for Lua and for those
// steps alike. repl is the prompt, and output has the streams and the file formats.
package lua
