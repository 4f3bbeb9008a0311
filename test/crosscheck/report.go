package crosscheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// results holds a tally for each compiler and level.
type results map[string]*tally

func (r results) add(b build, t tally) {
	key := b.compiler + " " + b.level
	if r[key] == nil {
		r[key] = &tally{}
	}
	r[key].add(t)
}

// String returns two Markdown tables: of the values, and of the mismatches by kind.
func (r results) String() string {
	var text strings.Builder
	var all tally
	row := func(name string, t *tally) {
		values := count(t.mismatches, func(m mismatch) bool { return m.kind.isValue() })
		ours := count(t.mismatches, func(m mismatch) bool { return m.kind == wrongValue })
		counts := count(t.mismatches, func(m mismatch) bool { return m.kind.isOurs() }) - ours
		fmt.Fprintf(&text, "| %s | %d | %d | %d | %d | %d | %d | %d | %d | %d | %d | %d |\n", name, t.values, t.right, t.values-t.right-values, ours, values-ours,
			t.gdbRight, t.gdbWrong, t.passes, counts, len(t.mismatches)-values-counts, t.gdbMiscounted)
	}
	text.WriteString("| Build | Values | Right | Nil | Wrong | Compiler's | gdb right | gdb wrong | Passes | Miscounted | Compiler's | gdb miscounted |\n")
	text.WriteString("|---" + strings.Repeat("|--:", 11) + "|\n")
	for _, name := range slices.Sorted(maps.Keys(r)) {
		row(name, r[name])
		all.add(*r[name])
	}
	row("all", &all)
	text.WriteString("\n| Kind | gcc | with a warning | clang | with a warning |\n|---|--:|--:|--:|--:|\n")
	for _, k := range []kind{wrongValue, missedPass, doubledPass, staleMemory, staleLocation, staleEntry, staleFormula, noRow, loopedCall, strayRow, warnedCount} {
		fmt.Fprintf(&text, "| %s |", k)
		for _, compiler := range []string{"gcc", "clang"} {
			match := func(m mismatch) bool { return m.kind == k && strings.HasPrefix(m.detail, compiler) }
			fmt.Fprintf(&text, " %d | %d |", count(all.mismatches, match), count(all.mismatches, func(m mismatch) bool { return match(m) && m.warned }))
		}
		text.WriteString("\n")
	}
	return text.String()
}
