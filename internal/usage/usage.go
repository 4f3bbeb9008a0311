// Package usage defines the command's flags and subcommands. The parser, -h, the man page and the shells' completions
// are all made from these tables.
package usage

import (
	"fmt"
	"strings"
)

// Summary says what the command is for.
const Summary = "Trace a program with probes that a Lua script places and handles"

// Form is one way to call the command.
type Form struct {
	// Subcommand is empty for a form that runs Lua.
	Subcommand, Operands, Help string
}

// Forms are all the ways.
var Forms = []Form{
	{"", "[flags] SCRIPT [ARG...] [-- COMMAND...]", `a file, "-" for stdin, or a shipped script's name`},
	{"", "[flags] -e LUA [-- COMMAND...]", "a one-liner"},
	{"", "[flags] [-- COMMAND...]", "the REPL; the command waits for run()"},
	{"list", "SPEC", "the functions, markers or tracepoints that match"},
	{"lines", "SPEC", "the source, with the lines that can be probed"},
	{"vars", "SPEC", "the variables at each site: type, place, readable?"},
	{"define", "SPEC [EXPR...]", "a tracefs definition for each site"},
	{"scripts", "[NAME]", "list the shipped scripts, or print one"},
	{"doctor", "", "what this kernel and this user can do, and how to get the rest"},
}

// String returns the words after the command's name.
func (f Form) String() string { return strings.TrimSpace(f.Subcommand + " " + f.Operands) }

// Flag is a flag of the command.
type Flag struct {
	// Name has no dashes. One letter makes a short flag.
	Name string
	// Value names its argument, if it takes one. The shells complete FILE, DIR, PID, USER and BACKEND.
	Value string
	Help  string
}

// Backends returns the values of --backend, given the names of the back ends.
func Backends(names []string) []string { return append([]string{"auto"}, names...) }

// Flags returns all the flags, given the names of the back ends.
func Flags(backends []string) []Flag {
	return []Flag{
		{"e", "LUA", "run this in place of a script; may be repeated"},
		{"p", "PID", "trace this running process; may be repeated"},
		{"u", "USER", "run the command as this user, by name or uid"},
		{"i", "", "enter the REPL after the script"},
		{"d", "DURATION", "stop after this long, as in 10s"},
		{"under", "SPEC", "keep only the hits during a call of SPEC, in the same thread or goroutine"},
		{"sample", "N", "keep one hit in N, at random"},
		{"max-overhead", "N%", "detach the dearest probes when the trace costs more than this share of a CPU"},
		{"o", "FILE", "write the script's output here, apart from the command's"},
		{"json", "", "JSON Lines in place of text"},
		{"timeline", "FILE", "write the events for Perfetto; returns are spans"},
		{"metrics", "ADDR", "serve the aggregations to Prometheus, at PORT on loopback or at HOST:PORT"},
		{"backend", "BACKEND", strings.Join(Backends(backends), ", ") + "; auto takes the first that is permitted"},
		{"buffer", "SIZE", "memory for events that wait for Lua, as in 64M; past it they are lost, or those of a command wait in a file"},
		{"explain", "", "on stderr: the sites chosen and why, each value's location, and what runs in the kernel"},
		{"no-offload", "", "run every handler in Lua"},
		{"vmlinux", "FILE", "the kernel with its debug information"},
		{"debug-dir", "DIR", "look here for debug information; may be repeated"},
		{"source-dir", "DIR", "look here for sources; may be repeated"},
		{"q", "", `leave out the "tracing" line, and the closing summary unless an event was lost or a read failed`},
		{"h", "", "this help, or with a shipped script's name its own"},
		{"version", "", "the commit that this program was built from"},
	}
}

// Short reports whether the flag takes one dash.
func (f Flag) Short() bool { return len(f.Name) == 1 }

// String returns the flag as it is typed, without its value.
func (f Flag) String() string {
	if f.Short() {
		return "-" + f.Name
	}
	return "--" + f.Name
}

// Text returns what -h prints.
func Text(backends []string) string {
	var b strings.Builder
	b.WriteString(Summary + ".\n\n")
	for _, form := range Forms {
		fmt.Fprintf(&b, "  probescript %-41s %s\n", form, form.Help)
	}
	b.WriteString("\nFlags may stand anywhere before --, but --under, --sample and --max-overhead go before a script file.\n")
	for _, flag := range Flags(backends) {
		fmt.Fprintf(&b, "  %-18s %s\n", flag.String()+" "+flag.Value, flag.Help)
	}
	b.WriteString(`
Examples:
  probescript trace f x -- ./tst 2 3 4
  probescript -e 'probe("libc:open", {"$arg1:string"})' -p 4242
`)
	return b.String()
}
