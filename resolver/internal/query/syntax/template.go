package syntax

import "strings"

// templateArguments recognizes "<…>" at the token i ahead, and any "::name" or further arguments after it. It returns them
// as text, and how many tokens they take.
func (p *parser) templateArguments(i int) (text string, length int) {
	var joined strings.Builder
	for depth, n := 0, i; ; n++ {
		token := p.peek(n)
		switch {
		case token == "" && depth > 0:
			return "", 0
		case token == "<":
			depth++
		case token == ">" && depth > 0:
			depth--
		case depth == 0 && (n == i || !strings.HasPrefix(token, "::")):
			return joined.String(), n - i
		case depth > 0 && word.MatchString(token) && word.MatchString(p.peek(n-1)), p.peek(n-1) == ",":
			joined.WriteByte(' ')
		}
		joined.WriteString(token)
	}
}
