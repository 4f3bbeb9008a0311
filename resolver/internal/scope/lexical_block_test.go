package scope

import (
	"cmp"
	godwarf "debug/dwarf"
	"fmt"
	"strings"
	"testing"
)

// statements returns code with a statement marker and a nop for each line from 2 on, at these columns. The labels are
// line2, line3 and so on.
func statements(columns ...int) (code string) {
	for i, column := range columns {
		code += fmt.Sprintf("line%d: .loc 1 %[1]d %d is_stmt 1; .loc 1 %[1]d %[2]d is_stmt 0; nop\n", i+2, column)
	}
	return "nop; " + code + "ret"
}

// ifStatement has an if on line 2, whose body is lines 3 to 6. Lines 7 and 8 follow it.
var ifStatement = statements(3, 5, 5, 5, 5, 3, 3)

func block(low, high string, parts ...part) part {
	return child(godwarf.TagLexDwarfBlock, between(low, high), all(parts...))
}

// blockUpTo returns a block that declares x on line 3, and whose code ends at a label.
func blockUpTo(end string, parts ...part) part {
	return block("line3", end, variable("x", "long", "reg cx", declaredAt(3)), all(parts...))
}

func visibilityOfX(f *Frame) string {
	_, v := f.lookup("x")
	return map[visibility]string{outside: "outside", later: "later", nearby: "nearby", likely: "likely", inside: "inside"}[v]
}

func runVisibility(t *testing.T, cases []testCase) {
	for i, c := range cases {
		cases[i].code, cases[i].at, cases[i].ask = cmp.Or(c.code, ifStatement), cmp.Or(c.at, fmt.Sprint("line", c.line)), visibilityOfX
	}
	runCases(t, cases)
}

func TestBlocksByLine(t *testing.T) {
	call := child(godwarf.TagInlinedSubroutine, number(godwarf.AttrCallLine, 6))
	stillLocated := block("line3", "line5", variable("x", "long", "line3..end: reg cx", declaredAt(3)))
	runVisibility(t, []testCase{
		{name: "before the block", by: gccO2, fn: blockUpTo("line5"), line: 2, want: "outside"},
		{name: "marker on a neighbor's instruction", by: gccO2, fn: blockUpTo("line5"), at: "line2", line: 4, want: "inside"},
		{name: "later statement in the ranges", by: gccO2, fn: blockUpTo("line8"), line: 7, want: "nearby"},
		{name: "inlined call", by: gccO2, fn: blockUpTo("line5", call), line: 6, want: "inside"},
		{name: "location outlives the block", by: gccO2, fn: stillLocated, line: 7, want: "nearby"},
		{name: "no markers, in the ranges", by: clangO2, fn: blockUpTo("line8"), line: 7, want: "inside"},
		{name: "no markers, outside the ranges", by: clangO2, fn: blockUpTo("line5"), at: "line2", line: 4, want: "outside"},
	})
}

func TestLaterDeclarations(t *testing.T) {
	y := func(line int) part { return variable("y", "long", "", declaredAt(line)) }
	runVisibility(t, []testCase{
		{name: "outside the block", by: gccO2, fn: all(blockUpTo("line5"), y(5)), line: 6, want: "outside"},
		{name: "inside the block", by: gccO2, fn: blockUpTo("line5", y(5)), line: 6, want: "likely"},
		{name: "further down", by: gccO2, fn: all(blockUpTo("line5"), y(7)), line: 6, want: "likely"},
	})
}

func TestIndentation(t *testing.T) {
	forLoop := strings.Replace(ifStatement, "line4:", ".loc 1 3 20 is_stmt 1; nop; line4:", 1)
	outdented := statements(3, 5, 5, 1, 5)
	runVisibility(t, []testCase{
		{name: "just past the ranges", by: gccO2, fn: blockUpTo("line5"), line: 5, want: "inside"},
		{name: "still indented", by: gccO2, fn: blockUpTo("line5"), line: 6, want: "likely"},
		{name: "outdented", by: gccO2, code: outdented, fn: blockUpTo("line5"), line: 6, want: "outside"},
		{name: "label", by: gccO2, code: outdented, fn: all(blockUpTo("line5"), child(godwarf.TagLabel, declaredAt(5))), line: 6, want: "likely"},
		{name: "level with a for", by: gccO2, code: forLoop, fn: blockUpTo("line4"), line: 5, want: "outside"},
	})
}
