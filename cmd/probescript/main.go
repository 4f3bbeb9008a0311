// Probescript traces Linux programs and the kernel with probes that a Lua script places and handles.
//
// This package only reads the command line, and package lua does the rest. flags.go parses the flags, scripts.go finds
// the script, output.go opens the file of -o, and subcommands.go lists the subcommands. doctor.go tries each back end,
// and facts.go finds the settings of the machine that may explain a failure. The manual in docs/ is the reference.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	_ "probescript/cmd/probescript/internal/firstgc" // for its init
	"probescript/internal/panics"
	"probescript/internal/render"
	"probescript/internal/usage"
	"probescript/lua"
	"probescript/runtime"
)

// usageError is a mistake on the command line. It gives exit status 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(run(os.Args[1:])) }

// run returns the exit status.
func run(words []string) (status int) {
	debug.SetPanicOnFault(true) // a file may be cut short while it is mapped
	if len(words) > 1 && strings.HasPrefix(words[0], "-") {
		words[0] = strings.TrimSuffix(words[0], "\r") // the kernel leaves it in the flag of a #! line that ends in CRLF
	}
	var err error
	if crash := panics.Call(func() { status, err = dispatch(words) }); crash != nil {
		err = crash
	}
	if err == nil {
		return status
	}
	fmt.Fprintln(os.Stderr, "probescript:", render.Error(err))
	if errors.As(err, new(usageError)) {
		return 2
	}
	return 1
}

func dispatch(words []string) (int, error) {
	o, err := parse(words)
	switch {
	case err != nil:
		return 0, usagef("%w; see probescript -h", err)
	case o.help && len(o.operands) > 0 && slices.Contains(shipped(), o.operands[0]):
		o = &options{operands: []string{o.operands[0], "--help"}}
	case o.help:
		_, err = fmt.Print(usage.Text(runtime.Backends()))
		return 0, err
	case o.version:
		_, err = fmt.Println("probescript", version())
		return 0, err
	}
	if len(o.operands) > 0 {
		if subcommand, ok := subcommands[o.operands[0]]; ok {
			return 0, subcommand(o, o.operands[1:])
		}
		o.config.Args = o.operands[1:]
		if o.config.Script, err = load(o.operands[0]); err != nil {
			return 0, err
		}
	}
	return o.withOutput(func() (int, error) { return lua.Run(o.config), nil })
}
