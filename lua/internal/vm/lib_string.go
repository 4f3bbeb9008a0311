package vm

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (v *VM) openString() {
	v.define("string", map[string]lua.LGFunction{
		"byte":   stringByte,
		"char":   stringChar,
		"find":   v.stringFind,
		"gfind":  v.stringGmatch,
		"gmatch": v.stringGmatch,
		"gsub":   v.stringGsub,
		"match":  v.stringMatch,
		"rep":    stringRep,
		"lower":  mapBytes(toLower),
		"upper":  mapBytes(toUpper),
		"format": func(L *lua.LState) int {
			v.scratch = appendFormat(L, v.takeScratch(), false)
			return results(L, lua.LString(v.scratch))
		},
		"len": func(L *lua.LState) int { return results(L, box(float64(len(checkString(L, 1))))) },
		"reverse": func(L *lua.LState) int {
			text := []byte(checkString(L, 1))
			slices.Reverse(text)
			return results(L, lua.LString(text))
		},
		"sub": func(L *lua.LState) int {
			return results(L, lua.LString(substring(checkString(L, 1), checkInt(L, 2), optInt(L, 3, -1))))
		},
	})
	// gopher-lua makes the library its own metatable, so pairs(string) has an __index.
	library, metatable := v.library("string"), v.L.CreateTable(0, 1)
	library.RawSetString("__index", lua.LNil)
	metatable.RawSetString("__index", library)
	v.L.SetMetatable(lua.LString(""), metatable)
}

// fromStart turns a position that counts from the end into one that does not.
func fromStart(text string, position int) int {
	if position < 0 {
		return max(len(text)+position+1, 0)
	}
	return position
}

func substring(text string, first, last int) string {
	first, last = max(fromStart(text, first), 1), min(fromStart(text, last), len(text))
	if first > last {
		return ""
	}
	return text[first-1 : last]
}

func stringByte(L *lua.LState) int {
	first := optInt(L, 2, 1)
	text := substring(checkString(L, 1), first, optInt(L, 3, first))
	threadOf(L).grow(L, threadOf(L).reg.top+len(text))
	for i := range len(text) {
		L.Push(smallNumbers[text[i]])
	}
	return len(text)
}

func stringChar(L *lua.LState) int {
	text := make([]byte, L.GetTop())
	for i := range text {
		code := checkInt(L, i+1)
		text[i] = byte(code)
		if int(text[i]) != code {
			argError(L, i+1, "invalid value")
		}
	}
	return results(L, lua.LString(text))
}

func stringRep(L *lua.LState) int {
	text, count := checkString(L, 1), max(checkInt(L, 2), 0)
	if text != "" && count > maxString/len(text) {
		argError(L, 2, "the result would be over 1 GiB")
	}
	return results(L, lua.LString(strings.Repeat(text, count)))
}

func mapBytes(change func(byte) byte) lua.LGFunction {
	return func(L *lua.LState) int {
		text := []byte(checkString(L, 1))
		for i, c := range text {
			text[i] = change(c)
		}
		return results(L, lua.LString(text))
	}
}

func (v *VM) newMatcher(L *lua.LState) *matcher {
	return &matcher{vm: v, L: L, subject: checkString(L, 1)}
}

// start returns the offset that the third argument of find or match asks for.
func (m *matcher) start() int {
	return max(0, min(fromStart(m.subject, optInt(m.L, 3, 1))-1, len(m.subject)))
}

func (v *VM) stringFind(L *lua.LState) int {
	m, pattern := v.newMatcher(L), checkString(L, 2)
	var whole span
	var found bool
	if start := m.start(); isTrue(L.Get(4)) || !strings.ContainsAny(pattern, "^$*+?.([%-") {
		at := strings.Index(m.subject[start:], pattern)
		whole, found = span{start + at, start + at + len(pattern)}, at >= 0
	} else {
		pattern, anchored := strings.CutPrefix(pattern, "^")
		whole, found = m.search(start, pattern, anchored)
	}
	if !found {
		return results(L, lua.LNil)
	}
	count := results(L, Int(int64(whole.start+1)), Int(int64(whole.end)))
	if len(m.captures) > 0 {
		count += m.push(whole)
	}
	return count
}

func (v *VM) stringMatch(L *lua.LState) int {
	m := v.newMatcher(L)
	pattern, anchored := strings.CutPrefix(checkString(L, 2), "^")
	if whole, found := m.search(m.start(), pattern, anchored); found {
		return m.push(whole)
	}
	return results(L, lua.LNil)
}

func (v *VM) stringGmatch(L *lua.LState) int {
	m, pattern, start := v.newMatcher(L), checkString(L, 2), 0
	return results(L, L.NewFunction(func(L *lua.LState) int {
		m.L, m.depth = L, 0
		whole, found := m.search(start, pattern, false)
		if !found {
			return 0
		}
		start = max(whole.end, whole.start+1)
		return m.push(whole)
	}))
}

func (v *VM) stringGsub(L *lua.LState) int {
	m := v.newMatcher(L)
	pattern, anchored := strings.CutPrefix(checkString(L, 2), "^")
	with, limit := L.Get(3), optInt(L, 4, len(m.subject)+1)
	if !isText(with) && with.Type() != lua.LTTable && with.Type() != lua.LTFunction {
		argError(L, 3, "string/function/table expected")
	}
	if anchored {
		limit = min(limit, 1)
	}
	var out []byte
	copied, count := 0, 0
	for start := 0; count < limit; count++ {
		whole, found := m.search(start, pattern, anchored)
		if !found {
			break
		}
		out = m.replace(append(out, m.subject[copied:whole.start]...), whole, with)
		copied, start = whole.end, max(whole.end, whole.start+1)
	}
	return results(L, lua.LString(append(out, m.subject[copied:]...)), Int(int64(count)))
}

// replace appends what gsub puts in place of a match.
func (m *matcher) replace(out []byte, whole span, with lua.LValue) []byte {
	L := m.L
	var value lua.LValue
	switch with.(type) {
	case *lua.LTable:
		value = index(L, with, m.capture(0, whole), unnamed)
	case *lua.LFunction:
		L.Push(with)
		L.Call(m.push(whole), 1)
		value = L.Get(-1)
		L.Pop(1)
	default:
		template, _ := toText(with)
		return m.expand(out, whole, template)
	}
	if !isTrue(value) {
		return append(out, m.subject[whole.start:whole.end]...)
	}
	out, ok := appendText(out, value)
	if !ok {
		L.RaiseError("invalid replacement value (a %s)", value.Type())
	}
	return out
}

func (m *matcher) expand(out []byte, whole span, template string) []byte {
	for {
		text, rest, _ := strings.Cut(template, "%")
		out = append(out, text...)
		switch {
		case rest == "":
			return out
		case rest[0] == '0':
			out = append(out, m.subject[whole.start:whole.end]...)
		case isDigit(rest[0]):
			out, _ = appendText(out, m.capture(int(rest[0]-'1'), whole))
		default:
			out = append(out, rest[0])
		}
		template = rest[1:]
	}
}
