package syntax

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// tokens matches a word with its sigil and its scopes, a number, a string, an arrow, or any other character.
var tokens = regexp.MustCompile(`[$%]?[\pL_][\pL\pN_]*(?:::[\pL_][\pL\pN_]*)*|::[\pL_][\pL\pN_]*|0[xX][0-9a-fA-F]+|[0-9]+|"(?:[^"\\]|\\.)*"|->|\S`)

var word = regexp.MustCompile(`^(::)?[\pL_]`)

// Parse parses one item.
func Parse(text string) (Item, error) {
	if len(text) > MaxLength {
		return Item{}, fmt.Errorf("an expression has %d bytes; the limit is %d", len(text), MaxLength)
	}
	p := parser{rest: tokens.FindAllString(text, -1)}
	it := Item{Text: text}
	if word.MatchString(p.peek(0)) && p.peek(1) == "=" {
		it.Alias, _ = p.next(), p.next()
	}
	it.X = p.sum()
	if p.accept(":") {
		if !word.MatchString(p.peek(0)) {
			p.fail("a type such as u32 or string")
		}
		it.As = p.next()
	}
	if len(p.rest) > 0 {
		p.fail("the end")
	}
	if p.err != nil {
		return Item{}, fmt.Errorf("bad expression %q: %w", text, p.err)
	}
	return it, nil
}

// parser is a recursive-descent parser. An error discards the remaining tokens, so that every rule ends.
type parser struct {
	rest      []string
	operators int
	err       error
}

func (p *parser) peek(i int) string {
	if i < len(p.rest) {
		return p.rest[i]
	}
	return ""
}

func (p *parser) next() string {
	token := p.peek(0)
	p.rest = p.rest[min(1, len(p.rest)):]
	return token
}

func (p *parser) accept(token string) bool {
	if p.peek(0) != token {
		return false
	}
	p.next()
	return true
}

// operator is accept for a token that makes the tree deeper.
func (p *parser) operator(token string) bool {
	if !p.accept(token) {
		return false
	}
	if p.operators++; p.operators > MaxDepth {
		p.stop(fmt.Errorf("it has more than %d operators", MaxDepth))
	}
	return true
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail(strconv.Quote(token))
	}
}

func (p *parser) fail(wanted string) {
	if len(p.rest) == 0 {
		p.stop(fmt.Errorf("it ends where %s should follow", wanted))
	} else {
		p.stop(fmt.Errorf("%q stands where %s should", p.rest[0], wanted))
	}
}

func (p *parser) stop(err error) {
	if p.err == nil {
		p.err = err
	}
	p.rest = nil
}

func (p *parser) sum() Node {
	x := p.unary()
	for {
		minus := p.operator("-")
		if !minus && !p.operator("+") {
			return x
		}
		x = Sum{x, p.unary(), minus}
	}
}

func (p *parser) unary() Node {
	switch {
	case p.operator("*"):
		return Deref{p.unary()}
	case p.operator("&"):
		return AddressOf{p.unary()}
	case p.operator("-"):
		return Sum{Number(0), p.unary(), true}
	}
	if cast, length := p.cast(); length > 0 {
		p.operator("(")
		p.rest = p.rest[min(length-1, len(p.rest)):]
		cast.X = p.unary()
		return cast
	}
	return p.postfix(p.primary())
}

// cast recognizes "(words stars)" ahead, and returns how many tokens that takes. "(x)" alone is a cast only if an
// operand follows.
func (p *parser) cast() (Cast, int) {
	if p.peek(0) != "(" {
		return Cast{}, 0
	}
	var c Cast
	var words []string
	i := 1
	for ; word.MatchString(p.peek(i)) || p.peek(i) == "*" && len(words) > 0; i++ {
		switch token := p.peek(i); {
		case token == "*":
			c.Stars++
		case token != "const" && token != "volatile":
			if name, length := p.goTypeName(i); length > 0 {
				words, i = append(words, name), i+length-1
				continue
			}
			for ; p.peek(i+1) == "." && word.MatchString(p.peek(i+2)); i += 2 { // Go's package.Type
				token += "." + p.peek(i+2)
			}
			arguments, length := p.templateArguments(i + 1)
			words, i = append(words, token+arguments), i+length
		}
	}
	after := p.peek(i + 1)
	if len(words) == 0 || p.peek(i) != ")" || slices.Contains([]string{"", ".", "->", "[", "]", ")", ":", "+", "-"}, after) {
		return Cast{}, 0
	}
	c.Type = strings.Join(words, " ")
	return c, i + 1
}

func (p *parser) postfix(x Node) Node {
	for {
		switch {
		case p.peek(1) == "(" && p.operator("."):
			x = Assertion{x, p.goType()}
		case p.operator("."), p.operator("->"):
			if name := p.peek(0); !word.MatchString(name) && !isNumber(name) {
				p.fail("a member's name")
			}
			x = Member{x, p.next()}
		case p.operator("["):
			if p.accept(":") {
				x = Slice{x, p.sum()}
			} else {
				x = Index{x, p.sum()}
			}
			p.expect("]")
		default:
			return x
		}
	}
}

// goType parses a Go type in parentheses, and returns it without spaces.
func (p *parser) goType() string {
	p.expect("(")
	if p.peek(0) == ")" {
		p.fail("a type")
	}
	var name strings.Builder
	for len(p.rest) > 0 && p.peek(0) != ")" {
		name.WriteString(p.next())
	}
	p.expect(")")
	return name.String()
}

func isNumber(token string) bool { return token != "" && token[0] >= '0' && token[0] <= '9' }

func (p *parser) primary() Node {
	switch token := p.peek(0); {
	case p.operator("("):
		x := p.sum()
		p.expect(")")
		return x
	case p.operator("$exit"):
		p.expect("(")
		x := p.sum()
		p.expect(")")
		return Exit{x}
	case p.peek(1) == "(" && functions[token] > 0 && p.operator(token):
		return p.call(token)
	case len(token) > 1 && token[0] == '"':
		text, err := strconv.Unquote(p.next())
		if err != nil {
			p.stop(fmt.Errorf("%s has a bad escape", token))
		}
		return String(text)
	case len(token) > 1 && token[0] == '$':
		return Special(p.next()[1:])
	case len(token) > 1 && token[0] == '%':
		return Register(p.next()[1:])
	case word.MatchString(token):
		return Ident(p.next())
	case isNumber(token):
		n, err := strconv.ParseUint(p.next(), 0, 64)
		if err != nil {
			p.stop(fmt.Errorf("%s is not a 64-bit number", token))
		}
		return Number(n)
	}
	p.fail("a variable")
	return Number(0)
}

// functions has the number of arguments that each takes.
var functions = map[string]int{"$len": 1, "$type": 1, "$walk": 2}

func (p *parser) call(name string) Node {
	p.expect("(")
	call := Call{Name: name[1:], X: p.sum()}
	if functions[name] == 2 {
		p.expect(",")
		call.Y = p.sum()
	}
	p.expect(")")
	return call
}
