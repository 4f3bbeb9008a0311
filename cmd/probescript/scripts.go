package main

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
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

// showScripts lists the shipped scripts with their questions, or prints one.
func showScripts(_ *options, operands []string) error {
	if len(operands) > 1 {
		return usagef("scripts takes at most one name")
	}
	if len(operands) == 1 {
		source, err := scripts.Files.ReadFile(operands[0] + ".lua")
		if err != nil {
			return usagef("no shipped script %q; there are %s", operands[0], strings.Join(shipped(), ", "))
		}
		_, err = os.Stdout.Write(source)
		return err
	}
	for _, name := range shipped() {
		source, err := scripts.Files.ReadFile(name + ".lua")
		if err != nil {
			return err
		}
		question, _, _ := strings.Cut(string(source), "\n")
		if _, err := fmt.Printf("%-10s %s\n", name, strings.TrimPrefix(question, "-- ")); err != nil {
			return err
		}
	}
	return nil
}

// shipped returns the names of the shipped scripts, in order.
func shipped() []string {
	names, _ := fs.Glob(scripts.Files, "*.lua") // only a malformed pattern fails
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".lua")
	}
	return names
}
