package main

import (
	"fmt"
	"io/fs"
	"os"
	"strings"

	"probescript/scripts"
)

// subcommands are the first operands that name no script. Each gets the operands after its name, and has a line in
// usage. Its error gives exit status 1, or 2 if usagef made it.
var subcommands = map[string]func(o *options, operands []string) error{
	"scripts": showScripts,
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
		fmt.Printf("%-10s %s\n", name, strings.TrimPrefix(question, "-- "))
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
