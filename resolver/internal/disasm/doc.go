// Package disasm decodes machine code and analyses it. It knows nothing of DWARF.
//
//   - [Text] decodes one instruction (inst.go), and says whether the kernel can probe it (x86_probe.go, a64_probe.go,
//     redzone.go) and whether it emulates it (emulated.go).
//   - [Graph] is the control-flow graph of a function, with its loops and jump tables (graph.go, loops.go, *_table.go).
//     [Graph.Passes] finds where an execution of a line or an inlined call starts.
//   - [State] executes straight-line code symbolically, so that a plan's expressions can be moved to an earlier or a
//     later instruction (state*.go, *_state.go).
//   - The other files each answer one question about a function, such as which registers it takes and returns
//     (convention.go, liveness.go, result_use.go), which code a toolchain added (golang.go, asan.go), or where a
//     state machine resumes (switch.go).
//
// Files whose names begin with x86, a64 or arm hold what is specific to a CPU. A new test of instructions goes here, as
// a method of Text or Graph in a file named after its question. The heuristic that combines its answer with debug
// information goes in package sites, scope or planner.
package disasm
