package lua

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/repl/cursor"
	"probescript/lua/internal/repl/help"
	"probescript/lua/internal/repl/prompt"
	"probescript/lua/internal/vm"
	"probescript/resolver"
)

// maxInherited bounds a chain of __index tables, which may be a loop.
const maxInherited = 16

// complete answers a Tab at the end of a line, which follows some that are unfinished. It runs no Lua.
func (s *session) complete(unfinished, line string) prompt.Completions {
	if strings.TrimSpace(line) == "" && (unfinished != "" || line != "") {
		return prompt.Completions{Insert: "  "} // as when indented code is pasted
	}
	at := cursor.At(unfinished + line)
	found := resolver.Completion{Word: at.Word}
	switch at.Kind {
	case cursor.Name, cursor.Method:
		found.Names = s.namesAt(at)
	case cursor.String:
		found = s.stringsAt(at)
	}
	var names []string
	for _, name := range found.Names {
		if strings.HasPrefix(name, found.Word) {
			names = append(names, name)
		}
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) == 0 {
		return prompt.Completions{}
	}
	answer := prompt.Completions{Insert: cursor.Quote(commonPrefix(names[0][len(found.Word):], names[len(names)-1][len(found.Word):]))}
	folder := found.Word[:strings.LastIndexByte(found.Word, '/')+1]
	for _, name := range names {
		answer.Choices = append(answer.Choices, cursor.Quote(name[len(folder):]))
	}
	return answer
}

// commonPrefix returns the whole characters with which two strings begin.
func commonPrefix(a, b string) string {
	n := 0
	for n < len(a) {
		_, size := utf8.DecodeRuneInString(a[n:])
		if !strings.HasPrefix(b[n:], a[n:n+size]) {
			break
		}
		n += size
	}
	return a[:n]
}

// namesAt returns the variables, fields or methods that could stand at a place.
func (s *session) namesAt(at cursor.Place) (names []string) {
	if len(at.Path) == 1 && at.Kind == cursor.Name {
		for _, call := range slices.Backward(at.Calls) {
			if call.Func == "probe" && call.Param == at.Path[0] { // the event of a handler that is being typed
				fields := append(s.completer.Field(at.Word, s.queryOf(call)).Names, eventFields...)
				return slices.DeleteFunc(fields, func(name string) bool { return !identifier.MatchString(name) })
			}
		}
	}
	parts := s.variables()
	for _, key := range at.Path {
		parts = s.parts(parts[key])
	}
	for key, value := range parts {
		name, _ := key.(string)
		hidden := strings.HasPrefix(name, "__") && !strings.HasPrefix(at.Word, "_") || slices.Contains(cursor.Keywords, name)
		if identifier.MatchString(name) && !hidden && (at.Kind != cursor.Method || value().Type() == lua.LTFunction) {
			names = append(names, name)
		}
	}
	if at.Path == nil && at.Word != "" {
		names = append(names, cursor.Keywords...)
	}
	return names
}

// variables returns the globals, and the locals of the prompt.
func (s *session) variables() map[cursor.Key]lazy {
	all := s.parts(known(s.vm.L.G.Global))
	for name, value := range s.vm.Locals {
		all[name] = known(value)
	}
	return all
}

// lazy gives a value. Those of an event are decoded only if they are wanted.
type lazy func() lua.LValue

func known(value lua.LValue) lazy { return func() lua.LValue { return value } }

// parts returns what indexing a value would find, as far as that is known without calling a metamethod.
func (s *session) parts(of lazy) map[cursor.Key]lazy {
	all := map[cursor.Key]lazy{}
	if of == nil {
		return all
	}
	value := of()
	if e, ok := held[*event](value); ok {
		for _, name := range eventFields {
			all[name] = known(s.toLua(field(e.Event, name)))
		}
		for i, name := range e.Names() {
			all[name] = func() lua.LValue { return s.captured(e, i) }
		}
		return all
	}
	for range maxInherited {
		own := map[cursor.Key]lazy{}
		if table, ok := value.(*lua.LTable); ok {
			for key, part := range vm.Pairs(table) {
				if name, ok := key.(lua.LString); ok {
					own[string(name)] = known(part)
				} else if n, ok := vm.ToBits(key); ok {
					own[int(n)] = known(part)
				}
			}
		}
		maps.Copy(own, all)
		if all, value = own, s.vm.L.GetMetaField(value, "__index"); value.Type() != lua.LTTable {
			break
		}
	}
	return all
}

// stringsAt completes a string by the call that it is an argument of.
func (s *session) stringsAt(at cursor.Place) resolver.Completion {
	if len(at.Calls) == 0 {
		return resolver.Completion{}
	}
	call := at.Calls[len(at.Calls)-1]
	takesExprs := call.Func == "probe" || call.Func == "resolve"
	switch {
	case takesExprs && call.Arg == 1 && call.InList:
		return s.completer.Expr(at.Word, s.queryOf(call))
	case call.Arg > 0 || call.InList:
	case call.Func == "help":
		return resolver.Completion{Word: at.Word, Names: help.Topics()}
	case call.Func == "ptype":
		return s.completer.Type(at.Word, programs(s.trace, s.command))
	case takesExprs || questions[call.Func].ask != nil:
		return s.completer.Spec(at.Word, programs(s.trace, s.command))
	}
	return resolver.Completion{}
}

// queryOf returns the query of a call of probe or resolve, as far as it has been typed.
func (s *session) queryOf(call cursor.Call) resolver.Query {
	query := resolver.Query{Spec: call.First, Exprs: call.List, Programs: programs(s.trace, s.command)}
	if variable := s.variables()[call.Variable]; variable != nil {
		query.Spec = lua.LVAsString(variable())
	}
	return query
}
