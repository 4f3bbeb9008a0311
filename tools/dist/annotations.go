package main

import (
	"bytes"
	"fmt"
	"strings"

	"probescript/internal/manual"
)

// annotations returns a definition file for the Lua language server, LuaLS.
func annotations() ([]byte, error) {
	var b bytes.Buffer
	b.WriteString("---@meta\n-- What probescript adds to Lua 5.1. Generated from its manual.\n\n")
	plain, _ := templates.ReadFile("templates/records") // reading embedded files cannot fail
	b.Write(plain)
	b.WriteString("\n---@alias probescript.Code\n")
	for _, row := range rows("lua", "Code") {
		fmt.Fprintf(&b, "---| %q # the value %s\n", manual.Plain(row[0]), unlink(row[1]))
	}
	for _, r := range records {
		if err := r.annotate(&b); err != nil {
			return nil, err
		}
	}
	all := functions()
	for _, o := range objects {
		fmt.Fprintf(&b, "\n---@class probescript.%s\nlocal %[1]s = {}\n", o.class)
		for _, f := range all {
			if f.receiver != "" && strings.Contains(o.receivers, f.receiver) {
				if err := o.method(*f).annotate(&b, o); err != nil {
					return nil, err
				}
			}
		}
	}
	b.WriteString("\n---The script's arguments, from 1, and its name at 0.\n---@type string[]\narg = {}\n")
	declared := map[string]bool{}
	for _, f := range all {
		if f.receiver != "" {
			continue
		}
		if library, _, dotted := strings.Cut(f.name, "."); dotted && !declared[library] {
			declared[library] = true
			fmt.Fprintf(&b, "\n%s = {}\n", library)
		}
		if err := f.annotate(&b, object{}); err != nil {
			return nil, err
		}
	}
	return b.Bytes(), nil
}

func (r record) annotate(b *bytes.Buffer) error {
	fmt.Fprintf(b, "\n---@class probescript.%s\n", r.class)
	written := 0
	for _, row := range rows(r.page, r.title) {
		for _, name := range manual.Spans(row[0]) {
			if r.fields[name] == "" {
				return fmt.Errorf("tools/dist/types.go has no type for the field %s of %s", name, r.class)
			}
			text := unlink(row[len(row)-1])
			if len(row) > 2 {
				text += " (default " + row[1] + ")"
			}
			fmt.Fprintf(b, "---@field %s %s # %s\n", name, r.fields[name], text)
			written++
		}
	}
	if written != len(r.fields) {
		return fmt.Errorf("the table %q of docs/%s.md has %d of the %d fields of %s", r.title, r.page, written, len(r.fields), r.class)
	}
	for _, field := range r.more {
		fmt.Fprintf(b, "---@field %s\n", field)
	}
	return nil
}

// method returns f as this class has it: a count adds keys alone, and the other kinds a value first.
func (o object) method(f function) *function {
	if f.name == "add" && o.class == "Count" {
		f.forms = f.forms[:1]
	} else if f.name == "add" {
		f.forms = f.forms[1:]
	}
	return &f
}

// annotate writes a method of the object, or with a zero object a function.
func (f *function) annotate(b *bytes.Buffer, o object) error {
	result, err := f.result()
	if err != nil {
		return err
	}
	result = strings.ReplaceAll(result, "VALUE", o.value)
	fmt.Fprintf(b, "\n---%s\n", strings.Join(f.text, "\n---"))
	var names []string
	for i, form := range f.forms {
		var typed []string
		for _, p := range form {
			name, kind, err := f.declare(p)
			if err != nil {
				return err
			}
			if typed = append(typed, name+": "+kind); i == 0 {
				fmt.Fprintf(b, "---@param %s %s\n", name, kind)
				names = append(names, strings.TrimSuffix(name, "?"))
			}
		}
		switch {
		case i > 0:
			fmt.Fprintf(b, "---@overload %s\n", strings.TrimSuffix("fun("+strings.Join(typed, ", ")+"): "+result, ": "))
		case result != "":
			fmt.Fprintf(b, "---@return %s\n", result)
		}
	}
	fmt.Fprintf(b, "function %s(%s) end\n", strings.TrimPrefix(o.class+":"+f.name, ":"), strings.Join(names, ", "))
	return nil
}
