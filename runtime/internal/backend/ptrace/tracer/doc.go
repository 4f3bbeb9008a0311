// Package tracer is the tracing process of the ptrace back end. Any program that imports it turns into that process
// when it is run with [Name] as argv[0].
//
// The tracer is a separate process because a breakpoint without a tracer kills the program. If probescript dies, even
// by SIGKILL, the tracer outlives it and removes the breakpoints. Package ptrace starts the tracer, sends it a [Request]
// for each change, and reads each hit as a [Report] (protocol.go). The comments use the terms of ptrace(2) for the kinds
// of stop, and those of gdb for breakpoints. The consumer is probescript.
//
// # The main loop
//
// One OS thread makes every ptrace request. Its loop (tracer.go) carries out a request (requests.go), runs a scheduled
// task, or waits for a stop and dispatches it (stops.go, signal.go). Other goroutines only wake it (wakeup.go). The state
// has three levels: a thread, its process (thread.go), and its address space (address_space.go), which processes share
// after vfork (kcmp.go). Threads come from an attach (attach.go, uninterruptible.go, kernel_workers.go) or from a fork,
// clone or exec (fork_exec.go, fd_limit.go). A handler may leave a thread stopped, or stop all the others (all_stop.go,
// consumer_hold.go).
//
// A ptrace request on a stopped thread fails only if the thread was killed meanwhile, which the next wait reports
// (ptrace(2), "Death under ptrace"). So most errors need no handling.
//
// # The life of a breakpoint
//
// A [Point] names an offset in a file. Whenever the mappings change (mappings.go), each point whose code is mapped gets
// a breakpoint (breakpoint_sync.go, breakpoint.go). At a hit the tracer interprets the plans of the points (hit.go,
// memory.go), and then steps the thread over the instruction in one of three ways:
//
//   - It emulates the instruction (package step).
//   - It runs a copy of the instruction (displaced_step.go), in memory that it has made the program map (inject.go).
//   - It removes the breakpoint for one step, while the other threads are stopped (inplace_step.go).
//
// A return probe is a breakpoint at the return address (return_breakpoints.go). An instruction that is retried after a
// fault counts once (repeated_hit.go). The tracer follows code that the program moves (moved_code.go), copies
// (copied_*.go) or hashes (selfcheck.go). Where breakpoints would do harm they are suspended
// (suspend.go), and their points are reported as inexact (inexact.go).
//
// # Hiding the trace
//
// Most of the package keeps the program from behaving differently under ptrace. For that, threads also stop at each
// system call (syscall.go). Each of these files opens with the kernel behaviour that it answers:
//
//   - sigtrap.go: a hit unblocks SIGTRAP and resets its handler.
//   - restart.go, sibling_signal.go: a stop or an ignored signal interrupts a system call.
//   - timeout.go, call_start.go, adopt_call.go: a restart begins the call's timeout again.
//   - partial_transfer.go, transfer_table.go: an interrupted read or write returns a short count.
//   - fd.go, fd_settings.go: both of those depend on the file.
//   - seccomp.go: a filter may kill the program for an injected call. Package seccomp evaluates the filters.
//   - timer_flood.go: a fast timer may expire again before its signal has been handled.
//   - scratch_eviction.go: the program may want the addresses that the tracer has mapped.
//   - debugger.go, ptrace_emulation.go: a thread can have only one tracer.
//   - setuid.go: a traced program does not gain privileges.
//   - fuse.go: the tracer and a traced FUSE server could wait for each other.
//
// Where such a file has to guess or to choose, a function that makes no ptrace request takes the decision, and a table
// test beside it tries that on made-up threads and memory (fake_test.go). The scripts ptrace_*.txtar in
// cmd/probescript/testdata/faults check the whole against the kernel.
//
// # Detaching
//
// The tracer restores every byte and detaches when the trace ends (detach.go), or sooner from a process that must not be
// traced (detach_early.go). It stays attached to a thread whose restarted call still needs it (linger.go,
// signal_target.go), and can hand that thread over to a later tracer (handover.go).
//
// # Architectures
//
// Everything that depends on the architecture is in host.go, syscall_table.go, x86.go and arm.go, and in package step.
package tracer
