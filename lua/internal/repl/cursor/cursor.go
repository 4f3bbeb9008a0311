// Package cursor says what is being typed at the end of a piece of unfinished Lua: a name, a field or a string, and in
// which calls. It only reads tokens, so it takes any text, and runs none of it.
package cursor

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is what the cursor is in.
type Kind uint8

// The kinds of place.
const (
	Nothing Kind = iota // a comment, a number, or a field of something that only running would give
	Name                // a variable, or with a Path a field
	Method              // after a colon
	String
)

// Key is a step from a value to a part of it: a string, or an int.
type Key any

// Place is the end of a text.
type Place struct {
	Kind Kind
	// Word is what there is so far of the name, or the value of the string.
	Word string
	// Path leads from a variable to the value whose field or method this is.
	Path []Key
	// Calls are the brackets that are open, outermost first.
	Calls []Call
}

// Call is an open bracket. For a table within a call, it is that call.
type Call struct {
	// Func is the function's last name. It is empty for a bracket that begins no call.
	Func string
	// Arg counts the arguments before the cursor, and InList says that the cursor is in a list within that one.
	Arg    int
	InList bool
	// First is the first argument if that is a string, and Variable its name if it is a variable.
	First, Variable string
	// List holds the strings of the lists among the arguments. It is nil if there is no list.
	List []string
	// Param is the first parameter of a function among the arguments.
	Param string

	depth int // of the lists that are open
}

// token matches, in this order: space, the start of a long string or comment, a comment, a string with its closing
// quote if it has one, a name, a number, and any other operator (Lua 5.1 manual, section 2.1).
var token = regexp.MustCompile(`^(?s:\s+|(?:--)?\[(=*)\[|--[^\n]*|"(?:\\.|[^"\\\n])*(")?|'(?:\\.|[^'\\\n])*(')?|[A-Za-z_]\w*|\d[\w.]*|\.\.+|.)`)

// At returns the place at the end of text.
func At(text string) Place {
	var tokens []string
	var p Place
	for text != "" {
		m := token.FindStringSubmatch(text)
		t := m[0]
		text = text[len(t):]
		switch {
		case strings.HasPrefix(t, "--") && text == "":
			return Place{}
		case t == "["+m[1]+"[" || t == "--["+m[1]+"[":
			var closed bool
			_, text, closed = strings.Cut(text, "]"+m[1]+"]")
			if !closed {
				return Place{}
			}
		case isString(t) && m[2]+m[3] == "" && text == "":
			p.Kind, p.Word = String, unquote(t[1:])
			p.Calls = p.with(tokens, t)
			return p
		case isName(t) && text == "":
			p.Word = t
		case isDigit(t[0]) && text == "":
			return Place{}
		case strings.TrimSpace(t) != "" && !strings.HasPrefix(t, "--"):
			p.Calls = p.with(tokens, t)
			tokens = append(tokens, t)
		}
	}
	p.Kind = Name
	if last := back(tokens, 1); last == "." || last == ":" {
		p.Path = path(tokens[:len(tokens)-1])
		if p.Path == nil {
			return Place{}
		} else if last == ":" {
			p.Kind = Method
		}
	}
	return p
}

// with returns the open calls after one more token.
func (p Place) with(before []string, t string) []Call {
	calls, last := p.Calls, back(before, 1)
	top := &Call{}
	if len(calls) > 0 {
		top = &calls[len(calls)-1]
	}
	switch {
	case t == "(" && isName(last):
		return append(calls, Call{Func: last})
	case t == "(":
		return append(calls, Call{})
	case t == ")":
		return calls[:max(0, len(calls)-1)]
	case t == "{", t == "<" && (last == "(" || last == ","):
		top.depth, top.List = top.depth+1, append([]string{}, top.List...)
	case t == "}", t == ">" && top.depth > 0 && isString(last):
		top.depth--
	case t == "," && top.depth == 0:
		top.Arg++
	case isString(t) && top.depth > 0:
		top.List = append(top.List, value(t))
	case isString(t) && last == "(":
		top.First = value(t)
	case isName(t) && last == "(" && top.Func == "function" && len(calls) > 1:
		calls[len(calls)-2].Param = t
	case isName(t) && last == "(":
		top.Variable = t
	}
	top.InList = top.depth > 0
	if isString(t) && isName(last) && !slices.Contains(Keywords, last) && !isClosed(t) { // as in help "probe"
		return append(calls, Call{Func: last})
	}
	return calls
}

// path returns the keys of the variable and the fields that the tokens end with, or nil.
func path(tokens []string) []Key {
	last, n := back(tokens, 1), len(tokens)
	var key Key
	switch index, err := strconv.Atoi(back(tokens, 2)); {
	case isName(last) && back(tokens, 2) == ".":
		key, n = last, n-2
	case isName(last):
		return []Key{last}
	case last == "]" && back(tokens, 3) == "[" && err == nil:
		key, n = index, n-3
	case last == "]" && back(tokens, 3) == "[" && isString(back(tokens, 2)):
		key, n = value(back(tokens, 2)), n-3
	default:
		return nil
	}
	if start := path(tokens[:n]); start != nil {
		return append(start, key)
	}
	return nil
}

// Keywords are Lua's reserved words.
var Keywords = strings.Fields("and break do else elseif end false for function if in local nil not or repeat return then true until while")

// back returns the nth token from the end, or "".
func back(tokens []string, n int) string {
	if n > len(tokens) {
		return ""
	}
	return tokens[len(tokens)-n]
}

func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isString(t string) bool { return t != "" && (t[0] == '"' || t[0] == '\'') }
func isName(t string) bool   { return t != "" && (t[0] == '_' || 'a' <= t[0]|0x20 && t[0]|0x20 <= 'z') }
func isClosed(t string) bool { return len(t) > 1 && t[len(t)-1] == t[0] }

// value returns what a string's token stands for.
func value(t string) string { return unquote(strings.TrimSuffix(t[1:], t[:1])) }
