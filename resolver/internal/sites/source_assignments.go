package sites

import (
	"regexp"
	"slices"
	"strings"

	"probescript/resolver/internal/format/dwarf"
)

// assignment matches a name that is assigned, incremented or decremented. It also captures the text before the name,
// which shows whether this is a member, a dereference or a declaration.
var assignment = regexp.MustCompile(`(\w+\s+|[.>*&:]\s*)?\b([A-Za-z_]\w*)\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?:[^=]|$)|\+\+|--)|(?:\+\+|--)\s*([A-Za-z_]\w*)\s*(?:[^\w\s.\[-]|$)`)

var loopWord = regexp.MustCompile(`\b(for|while|do|loop)\b`)

// assignmentsBefore returns the lines of a function that assign a variable and may run before a given line. It returns
// none if the source cannot be read.
//
// Heuristic: reaching assignments. An optimizer may delete an assignment and leave the variable's old location in
// force, so package scope needs to know whether the source may have changed the variable. We take the assignments above
// the line and those in a loop around it. If the function has a goto, we take all of them.
func (f *Finder) assignmentsBefore(function dwarf.DIE, line int, name string) []int {
	text := f.textOf(function.DeclFile())
	if text == nil {
		return nil
	}
	var found []int
	reach, last := line-1, text.bodyEnd(function.DeclLine())
	for n := max(function.DeclLine(), 1); n <= last; n++ {
		switch words := text.lines[n-1]; {
		case strings.Contains(words, "goto "):
			reach = last
		case n <= line && loopWord.MatchString(words):
			reach = max(reach, text.bodyEnd(n))
		}
		if strings.Contains(text.lines[n-1], name) && assigns(text.lines[n-1], name) {
			found = append(found, n)
		}
	}
	return slices.DeleteFunc(found, func(n int) bool { return n > reach })
}

func assigns(line, name string) bool {
	for _, m := range assignment.FindAllStringSubmatch(line, -1) {
		before := strings.TrimSpace(m[1])
		isStepped := strings.HasSuffix(m[0], "++") || strings.HasSuffix(m[0], "--")
		if m[3] == name || m[2] == name && (before == "" || before == ":" || before == "*" && isStepped || keyword.MatchString(before)) {
			return true
		}
	}
	return false
}
