package vm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCaptures     = 32
	maxPatternDepth = 1000
	noMatch         = -1
	// The ends of captures that have none.
	stillOpen    = -1
	positionOnly = -2
)

// matcher matches Lua's patterns (manual §5.4.1) by backtracking, over bytes.
type matcher struct {
	vm       *VM
	L        *lua.LState
	subject  string
	captures []span
	depth    int
}

type span struct{ start, end int }

// matchAt returns the end of a match of the whole pattern that starts at start.
func (m *matcher) matchAt(start int, pattern string) int {
	m.captures = m.captures[:0]
	return m.try(start, pattern)
}

// try is match, bounded in depth and open to Interrupt.
func (m *matcher) try(at int, pattern string) int {
	m.vm.poll(m.L)
	m.depth++
	if m.depth > maxPatternDepth {
		m.L.RaiseError("pattern too complex")
	}
	end := m.match(at, pattern)
	m.depth--
	return end
}

func (m *matcher) match(at int, pattern string) int {
	for pattern != "" && at != noMatch {
		switch {
		case pattern[0] == '(':
			return m.open(at, pattern[1:])
		case pattern[0] == ')':
			return m.close(at, pattern[1:])
		case pattern == "$":
			if at != len(m.subject) {
				return noMatch
			}
			return at
		case strings.HasPrefix(pattern, "%b"):
			at = m.balanced(at, pattern[2:])
			pattern = pattern[4:]
		case strings.HasPrefix(pattern, "%f"):
			at, pattern = m.frontier(at, pattern[2:])
		case len(pattern) > 1 && pattern[0] == '%' && isDigit(pattern[1]):
			at, pattern = m.again(at, int(pattern[1])-'1'), pattern[2:]
		default:
			class, rest := m.cutClass(pattern)
			if rest != "" && strings.IndexByte("?*+-", rest[0]) >= 0 {
				return m.repeat(at, class, rest[0], rest[1:])
			}
			if !m.accepts(at, class) {
				return noMatch
			}
			at, pattern = at+1, rest
		}
	}
	return at
}

func (m *matcher) repeat(at int, class string, quantifier byte, rest string) int {
	if quantifier == '-' {
		for ; ; at++ {
			if end := m.try(at, rest); end != noMatch || !m.accepts(at, class) {
				return end
			}
		}
	}
	longest := at
	for m.accepts(longest, class) && (quantifier != '?' || longest == at) {
		longest++
	}
	if quantifier == '+' {
		at++
	}
	for ; longest >= at; longest-- {
		if end := m.try(longest, rest); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (m *matcher) open(at int, pattern string) int {
	if len(m.captures) == maxCaptures {
		m.L.RaiseError("too many captures")
	}
	capture := span{at, stillOpen}
	if rest, ok := strings.CutPrefix(pattern, ")"); ok {
		capture.end, pattern = positionOnly, rest
	}
	m.captures = append(m.captures, capture)
	end := m.try(at, pattern)
	if end == noMatch {
		m.captures = m.captures[:len(m.captures)-1]
	}
	return end
}

func (m *matcher) close(at int, pattern string) int {
	for i := len(m.captures) - 1; i >= 0; i-- {
		if m.captures[i].end == stillOpen {
			m.captures[i].end = at
			end := m.try(at, pattern)
			if end == noMatch {
				m.captures[i].end = stillOpen
			}
			return end
		}
	}
	m.L.RaiseError("invalid pattern capture")
	return noMatch
}

// again matches the text of an earlier capture.
func (m *matcher) again(at, i int) int {
	if i < 0 || i >= len(m.captures) || m.captures[i].end == stillOpen {
		m.L.RaiseError("invalid capture index")
	}
	if c := m.captures[i]; c.end != positionOnly && strings.HasPrefix(m.subject[at:], m.subject[c.start:c.end]) {
		return at + c.end - c.start
	}
	return noMatch
}

func (m *matcher) balanced(at int, pair string) int {
	if len(pair) < 2 {
		m.L.RaiseError("unbalanced pattern")
	}
	if at == len(m.subject) || m.subject[at] != pair[0] {
		return noMatch
	}
	for i, open := at+1, 1; i < len(m.subject); i++ {
		switch m.subject[i] {
		case pair[1]:
			open--
			if open == 0 {
				return i + 1
			}
		case pair[0]:
			open++
		}
	}
	return noMatch
}

// frontier matches where the set starts to hold; a zero byte lies past each end.
func (m *matcher) frontier(at int, pattern string) (end int, rest string) {
	if !strings.HasPrefix(pattern, "[") {
		m.L.RaiseError("missing '[' after '%s' in pattern", "%f")
	}
	set, rest := m.cutClass(pattern)
	var before, after byte
	if at > 0 {
		before = m.subject[at-1]
	}
	if at < len(m.subject) {
		after = m.subject[at]
	}
	if inSet(before, set) || !inSet(after, set) {
		return noMatch, rest
	}
	return at, rest
}

// cutClass splits off what stands for one character: x, ., %x or [set].
func (m *matcher) cutClass(pattern string) (class, rest string) {
	end := 1
	switch pattern[0] {
	case '%':
		end++
		if end > len(pattern) {
			m.L.RaiseError("malformed pattern (ends with '%s')", "%")
		}
	case '[':
		if strings.HasPrefix(pattern, "[^") {
			end++
		}
		for first := end; end < len(pattern) && (end == first || pattern[end] != ']'); end++ {
			if pattern[end] == '%' {
				end++
			}
		}
		end++
		if end > len(pattern) {
			m.L.RaiseError("malformed pattern (missing ']')")
		}
	}
	return pattern[:end], pattern[end:]
}

func (m *matcher) accepts(at int, class string) bool {
	if at >= len(m.subject) {
		return false
	}
	switch c := m.subject[at]; class[0] {
	case '.':
		return true
	case '%':
		return inClass(c, class[1])
	case '[':
		return inSet(c, class)
	default:
		return c == class[0]
	}
}

func inSet(c byte, bracketed string) bool {
	set, inverted := strings.CutPrefix(bracketed[1:len(bracketed)-1], "^")
	for set != "" {
		size, found := 1, c == set[0]
		if set[0] == '%' && len(set) > 1 {
			size, found = 2, inClass(c, set[1])
		} else if len(set) > 2 && set[1] == '-' {
			size, found = 3, set[0] <= c && c <= set[2]
		}
		if found {
			return !inverted
		}
		set = set[size:]
	}
	return inverted
}

// inClass reports whether c matches "%" and letter, in the C locale.
func inClass(c, letter byte) bool {
	var in bool
	switch toLower(letter) {
	case 'a':
		in = isLower(toLower(c))
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'l':
		in = isLower(c)
	case 'p':
		in = c > ' ' && c < 0x7f && !inClass(c, 'w')
	case 's':
		in = strings.IndexByte(spaces, c) >= 0
	case 'u':
		in = c != toLower(c)
	case 'w':
		in = isDigit(c) || isLower(toLower(c))
	case 'x':
		in = isDigit(c) || 'a' <= toLower(c) && toLower(c) <= 'f'
	case 'z':
		in = c == 0
	default:
		return c == letter
	}
	return in == isLower(letter)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }

func toLower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c - 'A' + 'a'
	}
	return c
}

func toUpper(c byte) byte {
	if isLower(c) {
		return c - 'a' + 'A'
	}
	return c
}

// capture returns capture i, from 0. The whole match stands in when there are none.
func (m *matcher) capture(i int, whole span) lua.LValue {
	c := whole
	if i < len(m.captures) {
		c = m.captures[i]
	} else if i > 0 {
		m.L.RaiseError("invalid capture index")
	}
	switch c.end {
	case stillOpen:
		m.L.RaiseError("unfinished capture")
	case positionOnly:
		return Int(int64(c.start + 1))
	}
	return lua.LString(m.subject[c.start:c.end])
}

// push pushes the captures, or else the whole match, and returns their number.
func (m *matcher) push(whole span) int {
	count := max(len(m.captures), 1)
	for i := range count {
		m.L.Push(m.capture(i, whole))
	}
	return count
}

// search finds the first match from start on.
func (m *matcher) search(start int, pattern string, anchored bool) (span, bool) {
	for ; start <= len(m.subject); start++ {
		if end := m.matchAt(start, pattern); end != noMatch || anchored {
			return span{start, end}, end != noMatch
		}
	}
	return span{}, false
}
