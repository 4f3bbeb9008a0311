package lang

import (
	"slices"
	"strings"

	"probescript/resolver/internal/types"
)

// Is reports whether the qualified name of the struct x begins with one of the prefixes, such as "std::vector<". A type
// that is declared inside an instance of a template, such as std::vector<int>::iterator, does not match the template.
func (x Operand) Is(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		return strings.HasPrefix(x.Type.Tag, prefix) && (!strings.Contains(prefix, "<") || !isNested(x.Type.Tag))
	})
}

// isNested reports whether a name continues with :: after its first template arguments.
func isNested(name string) bool {
	depth := 0
	for i, c := range name {
		switch {
		case c == '<':
			depth++
		case c == '>' && i > 0 && name[i-1] != '-': // not the arrow of a function's type
			if depth--; depth == 0 {
				return strings.HasPrefix(name[i+1:], "::")
			}
		}
	}
	return false
}

// Find returns the shallowest member of x that has this name and kind. It searches the members of members too, since
// libraries wrap their fields in helper structs that change from one release to the next.
func (x Operand) Find(name string, kind types.Kind) (Operand, bool) {
	const maxVisited = 256
	queue := []Operand{x}
	for next := 0; next < min(len(queue), maxVisited); next++ {
		for _, m := range queue[next].Type.Layout().Members {
			inner := queue[next].Field(m)
			if m.Name == name && m.Type.Kind == kind {
				return inner, true
			}
			queue = append(queue, inner)
		}
	}
	return x, false
}
