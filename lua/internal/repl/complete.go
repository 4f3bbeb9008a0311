package repl

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/repl/cursor"
	"probescript/lua/internal/repl/help"
	"probescript/lua/internal/repl/prompt"
	"probescript/resolver"
)

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Completer answers the Tab key.
type Completer struct {
	Names Namespace
	// Files completes specs, expressions and types from the files that Programs returns.
	Files    *resolver.Completer
	Programs func() resolver.Programs
	// CommonFields are the fields that every event has.
	CommonFields []string
	// Explores reports whether a builtin, such as list, takes a spec as its only argument.
	Explores func(builtin string) bool
}

// complete returns the completions for the end of a line that continues an unfinished chunk, or begins one. It runs no Lua.
func (c *Completer) complete(unfinished, line string) prompt.Completions {
	if strings.TrimSpace(line) == "" && (unfinished != "" || line != "") {
		return prompt.Completions{Insert: "  "} // as when indented code is pasted
	}
	at := cursor.At(unfinished + line)
	found := resolver.Completion{Word: at.Word}
	switch at.Kind {
	case cursor.Name, cursor.Method:
		found.Names = c.namesAt(at)
	case cursor.String:
		found = c.stringsAt(at)
	}
	var names []string
	for _, name := range found.Names {
		if strings.HasPrefix(name, found.Word) {
			names = append(names, name)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) == 0 {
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
func (c *Completer) namesAt(at cursor.Place) (names []string) {
	if len(at.Path) == 1 && at.Kind == cursor.Name {
		for _, call := range slices.Backward(at.Calls) {
			if call.Func == "probe" && call.Param == at.Path[0] { // the event of a handler that is being typed
				fields := append(c.Files.Field(at.Word, c.queryOf(call)).Names, c.CommonFields...)
				return slices.DeleteFunc(fields, func(name string) bool { return !identifier.MatchString(name) })
			}
		}
	}
	fields := c.Names.variables()
	for _, key := range at.Path {
		fields = c.Names.fields(fields[key])
	}
	for key, value := range fields {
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

// stringsAt completes a string by the call that it is an argument of.
func (c *Completer) stringsAt(at cursor.Place) resolver.Completion {
	if len(at.Calls) == 0 {
		return resolver.Completion{}
	}
	call := at.Calls[len(at.Calls)-1]
	takesExprs := call.Func == "probe" || call.Func == "resolve"
	switch {
	case takesExprs && call.Arg == 1 && call.InList:
		return c.Files.Expr(at.Word, c.queryOf(call))
	case call.Arg > 0 || call.InList:
	case call.Func == "help":
		return resolver.Completion{Word: at.Word, Names: help.Topics()}
	case call.Func == "ptype":
		return c.Files.Type(at.Word, c.Programs())
	case takesExprs || c.Explores(call.Func):
		return c.Files.Spec(at.Word, c.Programs())
	}
	return resolver.Completion{}
}

// queryOf returns the query of a call of probe or resolve, as far as it has been typed.
func (c *Completer) queryOf(call cursor.Call) resolver.Query {
	query := resolver.Query{Spec: call.First, Exprs: call.List, Programs: c.Programs()}
	if variable := c.Names.variables()[call.Variable]; variable != nil {
		query.Spec = lua.LVAsString(variable())
	}
	return query
}
