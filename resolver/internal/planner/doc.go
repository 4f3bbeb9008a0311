// Package planner turns a [sites.Anchor] into a [Site]: the plan that captures the wanted values there, and the silent
// plans at other instructions that it depends on. Each plan at an instruction is a [plan.Point]. The points of a site
// communicate through slots, which are keyed by stack frame.
//
//   - [Build] serves entries, lines, addresses and SDT markers. builder.go assembles the points, values.go and stack.go
//     make their fields, and skip_edges.go, entry_values.go and ifunc.go add silent points.
//   - [BuildReturn] serves %return. The return_*.go files find the exits of a call and carry values to them, and the
//     result*.go files locate $retval. The uretprobe_*.go files use the kernel's return probe instead.
//   - [BuildExtent] and [BuildLandings] make no events, and keep track of the calls that a thread is in.
//   - [BuildLiveKernel] serves tracepoints and kallsyms functions, whose code cannot be read.
//
// Every point in a file goes through builder.add. That moves it off an instruction that cannot be probed (probeable.go,
// move*.go), and looks for a cheaper alternative (emulated.go).
//
// # Adding a heuristic
//
// One that decides which instruction stands for a call or a line belongs in package sites. One that needs a plan
// belongs here, in a file of the group above that it concerns. Describe it in a paragraph that begins with
// "Heuristic:", and name any cut-off. Then add rows to the table test beside the file. Those tests build a listing (see
// package asmtest), and run the plans with the reference interpreter on a made-up sequence of hits.
package planner
