package lua

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
	"probescript/lua/internal/vm"
)

// args are the arguments of a builtin, counted from 1. Its methods raise a Lua error, which starts with the script's
// line, for an argument that does not fit.
type args struct {
	*lua.LState
	name string
	// script is the one that the session runs, or nil.
	script *Script
}

// place returns the line of the script that made the call, as "trace.lua:4:". The lines of a shipped script mean
// nothing to its user, who gave the spec on the command line.
func (a args) place() string {
	for state := a.LState; state != nil; state = state.Parent {
		for level := 1; ; level++ {
			where := state.Where(level)
			if where == "" {
				break
			}
			if a.script != nil && a.script.Shipped && strings.HasPrefix(where, a.script.Name+":") {
				return "probescript:"
			}
			if !strings.HasPrefix(where, "[G]") {
				return where
			}
		}
	}
	return "probescript:"
}

// raise raises an error that already has its place. Control characters in it are escaped, since a script may print it.
func (a args) raise(err error) { a.Error(lua.LString(render.Error(err)), 0) }

// fail raises an error at the line of the script that made the call.
func (a args) fail(format string, values ...any) {
	a.raise(fmt.Errorf("%s %w", a.place(), fmt.Errorf(format, values...)))
}

// refuse raises the error for a bad argument, worded as in Lua's own library.
func (a args) refuse(i int, format string, values ...any) {
	a.fail("bad argument #%d to '%s' (%s)", i, a.name, fmt.Sprintf(format, values...))
}

func (a args) expected(i int, what string) {
	got := a.Get(i).Type().String()
	if i > a.GetTop() {
		got = "no value"
	}
	a.refuse(i, "%s expected, got %s", what, got)
}

// give pushes a builtin's results, and returns their number.
func (a args) give(results ...lua.LValue) int {
	for _, result := range results {
		a.Push(result)
	}
	return len(results)
}

func (a args) given(i int) bool { return a.Get(i) != lua.LNil }

// atMost refuses any argument after the nth.
func (a args) atMost(n int) {
	for i := n + 1; i <= a.GetTop(); i++ {
		if a.given(i) {
			a.expected(i, "nothing")
		}
	}
}

// typed returns an argument of one of Lua's types.
func typed[T lua.LValue](a args, i int, what string) T {
	value, ok := a.Get(i).(T)
	if !ok {
		a.expected(i, what)
	}
	return value
}

// held returns what a userdata holds, if the value is one that holds a T.
func held[T any](value lua.LValue) (inner T, ok bool) {
	if data, isData := value.(*lua.LUserData); isData {
		inner, ok = data.Value.(T)
	}
	return inner, ok
}

// object returns what a userdata argument holds.
func object[T any](a args, i int, what string) T {
	inner, ok := held[T](a.Get(i))
	if !ok {
		a.expected(i, what)
	}
	return inner
}

func (a args) function(i int) *lua.LFunction { return typed[*lua.LFunction](a, i, "function") }

// word returns a string, or a number as one.
func (a args) word(i int) string {
	if a.Get(i).Type() == lua.LTNumber {
		return vm.ToString(a.LState, a.Get(i))
	}
	return string(typed[lua.LString](a, i, "string"))
}

// number returns a number, or the value of a numeric string, since arg holds only strings.
func (a args) number(i int, what string) float64 {
	value := a.Get(i)
	if text, ok := value.(lua.LString); ok {
		if f, err := strconv.ParseFloat(string(text), 64); err == nil {
			return f
		}
	}
	f, ok := vm.ToFloat(value)
	if !ok {
		a.expected(i, what)
	}
	return f
}

func (a args) seconds(i int) time.Duration {
	const century = 100 * 365 * 24 * 3600 // as good as math.huge, and far from overflow
	seconds := a.number(i, "number of seconds")
	if seconds < 0 || math.IsNaN(seconds) {
		a.refuse(i, "seconds must be 0 or more")
	}
	return time.Duration(min(seconds, century) * float64(time.Second))
}

// strings returns a list of strings. It is not nil, even when empty.
func (a args) strings(i int, what string) []string {
	table := typed[*lua.LTable](a, i, what)
	list := []string{}
	for key, value := range vm.Pairs(table) {
		text, ok := value.(lua.LString)
		if key != lua.LNumber(len(list)+1) {
			a.refuse(i, "%s expected, but it has the key %s", what, key)
		} else if !ok {
			a.refuse(i, "%s expected, but item %s is a %s", what, key, value.Type())
		}
		list = append(list, string(text))
	}
	return list
}
