package main

import (
	"runtime/debug"

	"probescript/lua"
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

// explore runs one of the subcommands that describe a file.
func explore(o *options, operands []string) error {
	name := o.operands[0]
	switch {
	case len(operands) == 0:
		return usagef(`%s needs a spec, such as "./tst:f"`, name)
	case len(operands) > 1 && name != "define":
		return usagef("%s takes one spec, so %q is left over; quote a glob to keep it from the shell", name, operands[1])
	}
	debug.SetGCPercent(800) // what is read stays in use until the result is printed
	_, err := o.withOutput(func() (int, error) { return 0, lua.Explore(o.config, name, operands[0], operands[1:]) })
	return err
}
