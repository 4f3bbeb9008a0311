package main

import (
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"

	"probescript/lua"
	"probescript/scripts"
)

// subcommands are the first operands that name no script. Each gets the operands after its name, and has a line in
// usage. Its error gives exit status 1, or 2 if usagef made it.
var subcommands = map[string]func(o *options, operands []string) error{
	"list":    explore,
	"lines":   explore,
	"vars":    explore,
	"define":  explore,
	"scripts": showScripts,
	"doctor":  doctor,
}

// explore answers a question about a file.
func explore(o *options, operands []string) error {
	question := o.operands[0]
	switch {
	case len(operands) == 0:
		return usagef(`%s needs a spec, such as "./tst:f"`, question)
	case len(operands) > 1 && question != "define":
		return usagef("%s takes one spec, so %q is left over; quote a glob to keep it from the shell", question, operands[1])
	}
	debug.SetGCPercent(800) // what is read stays in use until the answer is out
	return o.withOutput(func() error { return lua.Explore(o.config, question, operands[0], operands[1:]) })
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
