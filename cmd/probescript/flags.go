package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"probescript/lua"
)

const usage = `Trace a program with probes that a Lua script places and handles.

  probescript [flags] SCRIPT [ARG...] [-- COMMAND...]   a file, "-" for stdin, or a shipped script's name
  probescript [flags] -e LUA [-- COMMAND...]            a one-liner
  probescript [flags] [-- COMMAND...]                   the REPL; the command waits for run()
  probescript list SPEC                                 the functions or markers that match; all for a TARGET alone
  probescript lines SPEC                                the source, with the lines that can be probed
  probescript vars SPEC                                 the variables at each site: type, place, readable?
  probescript define SPEC [EXPR...]                     a tracefs definition for each site
  probescript scripts [NAME]                            list the shipped scripts, or print one
  probescript doctor                                    what this kernel and this user can do, and how to get the rest

Flags may stand anywhere before --.
  -p PID            trace this running process; may be repeated
  -u USER           run the command as this user, by name or uid
  -i                enter the REPL after the script
  -d DURATION       stop after this long, as in 10s
  -o FILE           write the script's output here, apart from the command's
  --json            JSON Lines in place of text
  --timeline FILE   write the events for Perfetto; returns are spans
  --metrics ADDR    serve the aggregations to Prometheus, at PORT on loopback or at HOST:PORT
  --backend NAME    auto, bpf, tracefs or ptrace; auto takes the first that is permitted
  --buffer SIZE     memory for events that wait for Lua, as in 64M; past it they are counted as lost
  --explain         on stderr: the sites chosen and why, each value's place, and what runs in the kernel
  --no-offload      run every handler in Lua
  --vmlinux FILE    the kernel with its debug information
  --debug-dir DIR   look here for debug information; may be repeated
  --source-dir DIR  look here for sources; may be repeated
  -q                leave out the "tracing" line, and the closing account unless something was lost
  -h, --version     this help, or with a shipped script's name its own; the version

Examples:
  probescript trace f x -- ./tst 2 3 4
  probescript -e 'probe("libc:open", {"$arg1:string"})' -p 4242
`

var backends = []string{"auto", "bpf", "tracefs", "ptrace"}

// options are a parsed command line.
type options struct {
	config        lua.Config
	output        string
	help, version bool
	// operands are a script or a subcommand, and its arguments.
	operands []string
}

// parse reads the command line. It hands pflag one flag at a time, since a long flag that pflag does not know may be
// the script's.
func parse(words []string) (*options, error) {
	o := new(options)
	flags := o.flags()
	for len(words) > 0 {
		word, taken := words[0], 1
		switch {
		case word == "--":
			if o.config.Command, taken = words[1:], len(words); taken == 1 {
				return nil, errors.New("no command after --")
			}
		case word == "-" || !strings.HasPrefix(word, "-") || o.forScript(flags, word):
			o.operands = append(o.operands, word)
		case word == "--help":
			o.help = true
		default:
			err := flags.Parse(words[:1])
			if errors.As(err, new(*pflag.ValueRequiredError)) && len(words) > 1 && words[1] != "--" {
				err, taken = flags.Parse(words[:2]), 2
			}
			if invalid := new(pflag.InvalidValueError); errors.As(err, &invalid) {
				return nil, fmt.Errorf("%s: %w", strings.Join(words[:taken], " "), invalid.Unwrap())
			} else if err != nil {
				return nil, err
			}
		}
		words = words[taken:]
	}
	if o.config.Script != nil && len(o.operands) > 0 {
		return nil, fmt.Errorf("-e stands in place of a script, so %q is left over; a command goes after --", o.operands[0])
	}
	return o, nil
}

// forScript reports whether a word that starts with a dash is an argument of the script: a negative number, or a long
// flag that is not ours.
func (o *options) forScript(flags *pflag.FlagSet, word string) bool {
	if len(o.operands) == 0 || subcommands[o.operands[0]] != nil {
		return false
	}
	if long, ok := strings.CutPrefix(word, "--"); ok {
		name, _, _ := strings.Cut(long, "=")
		return len(name) == 1 || flags.Lookup(name) == nil
	}
	return '0' <= word[1] && word[1] <= '9'
}

// flags defines the flags. pflag wants a long name for each, so the short ones use their letter.
func (o *options) flags() *pflag.FlagSet {
	c := &o.config
	f := pflag.NewFlagSet("probescript", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.BoolVarP(&c.Interactive, "i", "i", false, "")
	f.BoolVarP(&c.Quiet, "q", "q", false, "")
	f.BoolVarP(&o.help, "h", "h", false, "")
	f.StringVarP(&o.output, "o", "o", "", "")
	f.StringVarP(&c.User, "u", "u", "", "")
	f.BoolVar(&o.version, "version", false, "")
	f.BoolVar(&c.JSON, "json", false, "")
	f.BoolVar(&c.Explain, "explain", false, "")
	f.StringVar(&c.Vmlinux, "vmlinux", "", "")
	f.BoolVar(&c.NoOffload, "no-offload", false, "")
	f.StringArrayVar(&c.DebugDirs, "debug-dir", nil, "")
	f.StringArrayVar(&c.SourceDirs, "source-dir", nil, "")
	f.FuncP("e", "e", "", func(source string) error {
		if c.Script == nil {
			c.Script = &lua.Script{Name: "-e"}
		}
		c.Script.Source = append(c.Script.Source, source+"\n"...)
		return nil
	})
	f.FuncP("p", "p", "", func(value string) error {
		pid, err := strconv.ParseInt(value, 10, 32)
		if err != nil || pid <= 0 {
			return errors.New("want a process id")
		}
		if !slices.Contains(c.PIDs, int(pid)) {
			c.PIDs = append(c.PIDs, int(pid))
		}
		return nil
	})
	f.FuncP("d", "d", "", func(value string) (err error) {
		if c.Duration, err = time.ParseDuration(value); err != nil || c.Duration <= 0 {
			return errors.New("want a duration with its unit, such as 10s or 500ms")
		}
		return nil
	})
	f.Func("backend", "", func(value string) error {
		if c.Backend = value; !slices.Contains(backends, value) {
			return fmt.Errorf("want one of %s", strings.Join(backends, ", "))
		}
		return nil
	})
	f.StringVar(&c.Timeline, "timeline", "", "")
	f.Func("metrics", "", func(value string) error {
		c.Metrics = value
		return lua.CheckMetrics(value)
	})
	f.Func("buffer", "", func(value string) (err error) {
		c.Buffer, err = parseSize(value)
		return err
	})
	return f
}

// parseSize reads a count of bytes, with K, M or G for a power of 1024.
func parseSize(text string) (int64, error) {
	shift := 0
	for i, unit := range []string{"K", "M", "G"} {
		if digits, ok := strings.CutSuffix(strings.ToUpper(text), unit); ok {
			text, shift = digits, 10*(i+1)
			break
		}
	}
	n, err := strconv.ParseInt(text, 10, 64-shift)
	if err != nil || n <= 0 {
		return 0, errors.New("want a size such as 65536, 512K or 64M")
	}
	return n << shift, nil
}
