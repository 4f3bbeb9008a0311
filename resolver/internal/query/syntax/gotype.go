package syntax

import (
	"slices"
	"strings"
)

// goTypeName recognizes, at token i, the name of a Go type that has an import path or type arguments, as in
// "gopkg.in/yaml.v3.Node" and "main.Box[int]". It returns the name and how many tokens it takes, or 0. Type arguments
// count only before a star, where they cannot be an index.
func (p *parser) goTypeName(i int) (string, int) {
	end := i
	for word.MatchString(p.peek(end)) || isNumber(p.peek(end)) || slices.Contains([]string{".", "/", "-", "~"}, p.peek(end)) {
		end++
	}
	for j, depth := end, 0; p.peek(end) == "[" && j < len(p.rest); j++ {
		switch p.peek(j) {
		case "[":
			depth++
		case "]":
			depth--
		}
		if depth == 0 {
			if p.peek(j+1) == "*" {
				return strings.Join(p.rest[i:j+1], ""), j + 1 - i
			}
			break
		}
	}
	if !slices.Contains(p.rest[i:end], "/") {
		return "", 0
	}
	return strings.Join(p.rest[i:end], ""), end - i
}
