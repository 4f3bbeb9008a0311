package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"probescript/internal/usage"
	"probescript/lua"
	"probescript/runtime"
)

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
			o.config.Command, taken = words[1:], len(words)
			if taken == 1 {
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

// beforeFiles are the flags that a script file may have had for its own, and so still gets after its name.
var beforeFiles = []string{"under", "sample", "max-overhead"}

// forScript reports whether a word that starts with a dash is an argument of the script: a negative number, or a long
// flag that is not ours.
func (o *options) forScript(flags *pflag.FlagSet, word string) bool {
	if len(o.operands) == 0 || subcommands[o.operands[0]] != nil {
		return false
	}
	if long, ok := strings.CutPrefix(word, "--"); ok {
		name, _, _ := strings.Cut(long, "=")
		return len(name) == 1 || flags.Lookup(name) == nil || slices.Contains(beforeFiles, name) && !slices.Contains(shipped(), o.operands[0])
	}
	return '0' <= word[1] && word[1] <= '9'
}

// flags defines the flags that package usage lists. pflag wants a long name for each, so the short ones use their letter.
func (o *options) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("probescript", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	targets := o.targets()
	for _, flag := range usage.Flags(runtime.Backends()) {
		letter := ""
		if flag.Short() {
			letter = flag.Name
		}
		switch target := targets[flag.Name].(type) {
		case *bool:
			f.BoolVarP(target, flag.Name, letter, false, "")
		case *string:
			f.StringVarP(target, flag.Name, letter, "", "")
		case *[]string:
			f.StringArrayVarP(target, flag.Name, letter, nil, "")
		case func(string) error:
			f.FuncP(flag.Name, letter, "", target)
		}
	}
	return f
}

// targets gives each flag the variable that it sets, or the function that takes its value.
func (o *options) targets() map[string]any {
	c := &o.config
	return map[string]any{
		"i": &c.Interactive, "q": &c.Quiet, "h": &o.help, "version": &o.version,
		"json": &c.JSON, "explain": &c.Explain, "no-offload": &c.NoOffload,
		"o": &o.output, "u": &c.User, "vmlinux": &c.Vmlinux, "timeline": &c.Timeline,
		"debug-dir": &c.DebugDirs, "source-dir": &c.SourceDirs,
		"e": func(source string) error {
			if c.Script == nil {
				c.Script = &lua.Script{Name: "-e"}
			}
			c.Script.Source = append(c.Script.Source, source+"\n"...)
			return nil
		},
		"p": func(value string) error {
			pid, err := strconv.ParseInt(value, 10, 32)
			if err != nil || pid <= 0 {
				return errors.New("want a process id")
			}
			if !slices.Contains(c.PIDs, int(pid)) {
				c.PIDs = append(c.PIDs, int(pid))
			}
			return nil
		},
		"d": func(value string) (err error) {
			if c.Duration, err = time.ParseDuration(value); err != nil || c.Duration <= 0 {
				return errors.New("want a duration with its unit, such as 10s or 500ms")
			}
			return nil
		},
		"backend": func(value string) error {
			c.Backend = value
			if !slices.Contains(usage.Backends(runtime.Backends()), value) {
				return fmt.Errorf("want one of %s", strings.Join(usage.Backends(runtime.Backends()), ", "))
			}
			return nil
		},
		"metrics": func(value string) error {
			c.Metrics = value
			_, err := usage.MetricsAddress(value)
			return err
		},
		"under": func(value string) error {
			if c.Under = value; value == "" {
				return errors.New("want a spec that names a function")
			}
			return nil
		},
		"sample": func(value string) (err error) {
			if c.Sample, err = strconv.ParseUint(value, 10, 31); err != nil || c.Sample == 0 {
				return errors.New("want a whole number from 1 up")
			}
			return nil
		},
		"max-overhead": func(value string) error {
			digits, isShare := strings.CutSuffix(value, "%")
			percent, err := strconv.ParseFloat(digits, 64)
			if c.MaxOverhead = percent / 100; !isShare || err != nil || !(c.MaxOverhead > 0) || math.IsInf(percent, 0) {
				return errors.New("want a share of one CPU, such as 5% or 0.5%")
			}
			return nil
		},
		"buffer": func(value string) (err error) {
			c.Buffer, err = parseSize(value)
			return err
		},
	}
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
