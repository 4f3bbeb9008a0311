package lua

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"probescript/internal/panics"
	"probescript/internal/render"
)

// Script is a chunk of Lua.
type Script struct {
	// Name starts its error messages, and is arg[0].
	Name string
	// Path is the file that it came from, if any. require looks beside it.
	Path   string
	Source []byte
	// Shipped says that it is part of the command, so that a probe's errors and warnings name no line of it.
	Shipped bool
}

// Config says what to run and what to trace. Its fields are the flags of the command.
type Config struct {
	// Script is run first. Without one, or with Interactive, the REPL reads standard input.
	Script      *Script
	Interactive bool
	// Args are the script's arg.
	Args []string

	// Command is started by run(), or else when the script's body ends.
	Command []string
	// User, a name or a uid, is who runs the commands. Empty means this process's user.
	User string
	// PIDs are running processes to trace.
	PIDs []int
	// Duration, unless it is zero, ends the trace this long after it goes live.
	Duration time.Duration

	// Under and Sample are the options of those names, for each probe that does not give its own.
	Under  string
	Sample uint64
	// MaxOverhead, unless it is zero, is the share of a CPU for runtime.Trace.LimitOverhead.
	MaxOverhead float64

	// Backend and Buffer are those of runtime.Config.
	Backend string
	Buffer  int64
	// DebugDirs, SourceDirs and Vmlinux are those of resolver.Config.
	DebugDirs, SourceDirs []string
	Vmlinux               string

	// Output takes what the script prints. Nil means standard output. It gets an empty write when the trace begins.
	Output io.Writer
	// JSON makes every line of the output an object.
	JSON bool
	// Timeline is a file that gets every event, for Perfetto. Metrics is the PORT or HOST:PORT at which Prometheus can
	// read the aggregations. Either may be empty.
	Timeline, Metrics string
	// Explain reports the sites chosen and why. Quiet leaves out the "tracing" line, and the closing summary unless
	// something was lost.
	Explain, Quiet bool
	// NoOffload runs every handler in Lua.
	NoOffload bool
}

func (c Config) output() io.Writer { return cmp.Or[io.Writer](c.Output, os.Stdout) }

func (c Config) printsToTerminal() bool {
	return c.Output == nil && term.IsTerminal(int(os.Stdout.Fd()))
}

// Run runs a script to the end of its trace, and returns the exit status: the one given to exit(), 1 after an error,
// or else the command's own, or 0. Errors, warnings and the closing summary go to standard error.
//
// Until it returns it handles the process's SIGINT, SIGQUIT, SIGTERM, SIGHUP and SIGPIPE.
func Run(config Config) (status int) {
	var err error
	if crash := panics.Call(func() { status, err = run(config) }); crash != nil {
		err = crash
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "probescript:", render.Error(err))
		return 1
	}
	return status
}

// run is Run, but returns the error of a session that cannot begin.
func run(config Config) (int, error) {
	s, err := newSession(config)
	if err != nil {
		return 0, err
	}
	defer s.close()
	if config.MaxOverhead > 0 {
		s.trace.LimitOverhead(config.MaxOverhead)
	}
	return s.finish(s.main()), nil
}
