package repl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"probescript/lua/internal/repl/cursor"
	"probescript/lua/internal/repl/help"
)

// standard are the globals of Lua 5.1 (its manual, section 5).
var standard = strings.Fields(`_G _VERSION assert collectgarbage coroutine debug dofile error getfenv getmetatable io ipairs
	load loadfile loadstring math module next os package pairs pcall print rawequal rawget rawset require select setfenv
	setmetatable string table tonumber tostring type unpack xpcall`)

// Help returns the manual's entry for a topic, laid out for the terminal. If there is none, the error suggests topics.
func (n Namespace) Help(topic string) (string, error) {
	width := 80
	if size, err := unix.IoctlGetWinsize(unix.Stdout, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		width = int(size.Col)
	}
	if entry := help.Entry(topic, width); entry != "" {
		return entry, nil
	}
	if n.isStandard(topic) {
		return topic + " is part of Lua 5.1; see https://www.lua.org/manual/5.1/manual.html#5", nil
	}
	return "", fmt.Errorf("there is no help for %q%s", topic, help.Hint(topic))
}

// TopicOf returns the name under which a built-in function or library is documented, or "".
func (n Namespace) TopicOf(value lua.LValue) string {
	names := map[string]bool{}
	for key, variable := range n.variables() {
		name, _ := key.(string)
		if variable() == value {
			names[name] = true
		}
		if name == "_G" || value.Type() != lua.LTFunction {
			continue
		}
		for field, member := range n.fields(variable) {
			if field, ok := field.(string); ok && member() == value && variable().Type() == lua.LTTable {
				names[name+"."+field] = true
			} else if ok && member() == value {
				names[field] = true // a method
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) { // a user's own names for the value have no entry
		if value != lua.LNil && (slices.Contains(help.Topics(), name) || n.isStandard(name)) {
			return name
		}
	}
	return ""
}

// isStandard reports whether a name such as "string.rep" is in Lua's own library.
func (n Namespace) isStandard(name string) bool {
	library, field, dotted := strings.Cut(name, ".")
	return slices.Contains(standard, library) && (!dotted || n.fields(n.variables()[library])[cursor.Key(field)] != nil)
}
