// Package sites finds the instructions that the POINT of a spec means. Each result is an [Anchor], and the aim is that
// every call of a function, or every pass through a line, reaches exactly one of them. A pass is one execution of a
// line: it starts when control arrives from another line, and lasts until control leaves.
//
// [Finder.Find] dispatches on the kind of spec:
//
//   - function.go looks a name up, and copy.go classifies the copies that it finds. entry.go and ifunc.go give their
//     entries. icf.go, tail_recursion.go and vanished.go say why an entry's count may be off. goinline.go serves the
//     inlined calls of a stripped Go program.
//   - line.go serves lines and patterns, with predicated.go for 32-bit ARM.
//   - future.go describes Rust's futures. The async_*.go files give the anchors of an async fn's %return, also
//     where it is inlined or is a block that a function returns. inst_await.go makes a pass last across an await.
//   - address.go serves offsets and addresses, and sdt.go serves SDT markers.
//
// Lines and inlined calls are found in one of two ways, depending on what the line table offers. Optimized code from
// gcc has an is_stmt row for each statement; stmt.go and the stmt_*.go files work from those. Other code has only the
// line of each instruction; inst.go and the inst_*.go files work from that. Both mark where a pass starts and ends, and
// leave the data-flow analysis to [disasm.Graph.Passes]. The source*.go files read the program's source.
//
// An anchor whose count cannot be proved exact carries a [Caveat]. In optimized code, all lines and inlined calls do.
//
// # Adding a heuristic
//
// A heuristic answers one thing that a compiler does. Put it in a stmt_*.go or inst_*.go file named after that
// behaviour, or beside entryCaveats if it concerns an out-of-line entry. Describe it in a paragraph that begins with
// "Heuristic:", which is how to search for the existing ones. Name any cut-off, and say what happens past it. Then add
// rows to the table test beside the file: a listing (see package asmtest) in which it applies, and a near miss.
package sites
