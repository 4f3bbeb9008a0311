package lua

import (
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"probescript/lua/internal/repl/cursor"
	"probescript/lua/internal/repl/help"
)

// help([topic])
func (s *session) help(a args) int {
	topic := "A short tour"
	if a.GetTop() > 0 {
		topic = s.topicOf(a)
	}
	width := 80
	if size, err := unix.IoctlGetWinsize(unix.Stdout, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		width = int(size.Col)
	}
	entry := help.Entry(topic, width)
	switch {
	case entry != "":
	case s.isStandard(topic):
		entry = topic + " is part of Lua 5.1; see https://www.lua.org/manual/5.1/manual.html#5"
	default:
		a.fail("there is no help for %q%s", topic, help.Hint(topic))
	}
	s.answer([]byte(entry))
	return 0
}

// topicOf returns the topic that help's argument stands for: a string itself, and else the name of the value.
func (s *session) topicOf(a args) string {
	value := a.Get(1)
	if _, ok := held[*event](value); ok {
		return "Events"
	}
	if _, ok := held[*probe](value); ok {
		return "Probes"
	}
	if _, ok := held[*aggregation](value); ok {
		return "aggregations"
	}
	if text, ok := value.(lua.LString); ok {
		return string(text)
	}
	variables, names := s.variables(), map[string]bool{}
	for key, variable := range variables {
		name, _ := key.(string)
		if variable() == value {
			names[name] = true
		}
		if name == "_G" || value.Type() != lua.LTFunction {
			continue
		}
		for field, part := range s.parts(variable) {
			if field, ok := field.(string); ok && part() == value && variable().Type() == lua.LTTable {
				names[name+"."+field] = true
			} else if ok && part() == value {
				names[field] = true // a method
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) { // a user's own names for it have no entry
		if value != lua.LNil && (slices.Contains(help.Topics(), name) || s.isStandard(name)) {
			return name
		}
	}
	a.expected(1, `name such as "probe", or a built-in function,`)
	return ""
}

// standard are the globals of Lua 5.1 (its manual, section 5).
var standard = strings.Fields(`_G _VERSION assert collectgarbage coroutine debug dofile error getfenv getmetatable io ipairs
	load loadfile loadstring math module next os package pairs pcall print rawequal rawget rawset require select setfenv
	setmetatable string table tonumber tostring type unpack xpcall`)

// isStandard reports whether a name such as "string.rep" is in Lua's own library.
func (s *session) isStandard(name string) bool {
	library, field, dotted := strings.Cut(name, ".")
	return slices.Contains(standard, library) && (!dotted || s.parts(s.variables()[library])[cursor.Key(field)] != nil)
}
