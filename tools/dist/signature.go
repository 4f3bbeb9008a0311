package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"probescript/internal/manual"
)

// function is a function or a method, with all that the manual says of it.
type function struct {
	// receiver is the letter before a method's colon.
	receiver, name string
	text           []string
	// forms are the lists of parameters that it takes. The first is the main one.
	forms [][]parameter
}

// parameter has the name that the manual gives it, such as "spec", "..." or "key...".
type parameter struct {
	name     string
	optional bool
}

var (
	call = regexp.MustCompile(`^(?:(\w):)?([\w.]+)\((.*)\)$`)
	// parameterText matches a parameter and the bracket before it. One in quotes is a pattern for a spec.
	parameterText = regexp.MustCompile(`(\[?)[, ]*("[^"]*"|[\w.]+)`)
)

// functions returns those that the tables of calls define, in their order.
func functions() (all []*function) {
	for _, row := range rows("lua", "Call") {
		for _, span := range manual.Spans(row[0]) {
			m := call.FindStringSubmatch(span)
			if m == nil {
				continue
			}
			i := slices.IndexFunc(all, func(f *function) bool { return f.receiver == m[1] && f.name == m[2] })
			if i < 0 {
				i, all = len(all), append(all, &function{receiver: m[1], name: m[2]})
			}
			all[i].forms = append(all[i].forms, forms(parameters(m[3]))...)
			if text := unlink(row[1]); len(all[i].text) == 0 {
				all[i].text = []string{text}
			} else if text != all[i].text[0] {
				all[i].text = append(all[i].text, "", "`"+span+"`: "+text)
			}
		}
	}
	return all
}

func unlink(markdown string) string { return pageLink.ReplaceAllString(markdown, "$1") }

func parameters(text string) (list []parameter) {
	for _, m := range parameterText.FindAllStringSubmatch(text, -1) {
		if m[2][0] == '"' {
			m[2] = "spec"
		}
		list = append(list, parameter{m[2], m[1] != ""})
	}
	return list
}

// forms returns a list, and those that leave out optional parameters before the last. An annotation can only make the
// end of a list optional.
func forms(list []parameter) [][]parameter {
	if len(list) < 2 {
		return [][]parameter{list}
	}
	var all [][]parameter
	rest := forms(list[1:])
	for _, tail := range rest {
		all = append(all, append([]parameter{list[0]}, tail...))
	}
	if list[0].optional {
		all = append(all, rest...)
	}
	return all
}

// declare returns a parameter's name in Lua, with a ? if it is optional, and its type.
func (f *function) declare(p parameter) (name, kind string, err error) {
	kind = cmp.Or(parameterTypes[f.name+"."+p.name], parameterTypes[p.name])
	if kind == "" {
		return "", "", fmt.Errorf("tools/dist/types.go has no type for the parameter %s of %s", p.name, f.name)
	}
	switch {
	case strings.HasSuffix(p.name, "..."):
		return "...", kind, nil
	case p.optional:
		return p.name + "?", kind, nil
	}
	return p.name, kind, nil
}

func (f *function) result() (string, error) {
	library, _, _ := strings.Cut(f.name, ".")
	for _, name := range []string{f.name, library} {
		if kind, ok := resultTypes[name]; ok {
			return kind, nil
		}
	}
	return "", fmt.Errorf("tools/dist/types.go has no type for the result of %s", f.name)
}
