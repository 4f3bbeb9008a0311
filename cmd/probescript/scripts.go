package main

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"probescript/internal/luafile"
	"probescript/lua"
	"probescript/scripts"
)

// load reads a script. The name of a shipped one always means that one, whatever the current folder holds.
func load(name string) (*lua.Script, error) {
	if name == "-" {
		source, err := luafile.Read(os.Stdin)
		if err != nil {
			return nil, usageError{err}
		}
		return &lua.Script{Name: "stdin", Source: source}, nil
	}
	if source, err := scripts.Files.ReadFile(name + ".lua"); err == nil {
		return &lua.Script{Name: name, Source: source, Shipped: true}, nil
	}
	source, err := luafile.ReadPath(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, usagef("%s: no such file or shipped script; the shipped ones are %s", name, strings.Join(shipped(), ", "))
	case bytes.HasPrefix(source, []byte(elf.ELFMAG)):
		return nil, usagef("%s is a program, not a script; the command to trace goes after --", name)
	case err != nil:
		return nil, usageError{err}
	}
	return &lua.Script{Name: name, Path: name, Source: source}, nil
}

// shippedScript is what the subcommand scripts prints about a script. The source is there only if it was asked for by name.
type shippedScript struct {
	Type     string `json:"type"`
	Name     string `json:"name"`
	Question string `json:"question"`
	Source   string `json:"source,omitempty"`
}

// showScripts lists the shipped scripts with their questions, or prints one.
func showScripts(o *options, operands []string) error {
	names := shipped()
	switch {
	case len(operands) > 1:
		return usagef("scripts takes at most one name")
	case len(operands) == 1 && !slices.Contains(names, operands[0]):
		return usagef("no shipped script %q; there are %s", operands[0], strings.Join(names, ", "))
	case len(operands) == 1:
		names = operands
	}
	var text bytes.Buffer
	for _, name := range names {
		source, err := scripts.Files.ReadFile(name + ".lua")
		if err != nil {
			return err
		}
		first, _, _ := strings.Cut(string(source), "\n")
		script := shippedScript{Type: "script", Name: name, Question: strings.TrimPrefix(first, "-- ")}
		if len(operands) == 1 {
			script.Source = string(source)
		}
		if o.config.JSON {
			_ = json.NewEncoder(&text).Encode(script) // strings into memory cannot fail
		} else {
			text.WriteString(cmp.Or(script.Source, fmt.Sprintf("%-10s %s\n", name, script.Question)))
		}
	}
	_, err := o.withOutput(func() (int, error) {
		_, err := text.WriteTo(cmp.Or(o.config.Output, io.Writer(os.Stdout)))
		return 0, err
	})
	return err
}

// shipped returns the names of the shipped scripts, in order.
func shipped() []string {
	names, _ := fs.Glob(scripts.Files, "*.lua") // only a malformed pattern fails
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".lua")
	}
	return names
}
