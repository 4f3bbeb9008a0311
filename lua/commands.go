package lua

import (
	"cmp"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"probescript/lua/internal/output"
	"probescript/lua/internal/repl/prompt"
	"probescript/resolver"
	"probescript/runtime"
)

// signalStatus plus a signal's number is the exit status of a command that the signal killed.
const signalStatus = 128

// commands starts a session's commands, one at a time, and reports how each ended.
type commands struct {
	trace *runtime.Trace
	out   *output.Streams
	stop  *stopper

	user           *runtime.User  // who runs them, or nil for this process's user
	stdoutToStderr bool           // keeps their output out of the script's JSON
	input          *prompt.Reader // the REPL's input, which they share; nil outside the REPL

	argv     []string         // what run() without arguments starts: the last command, or that of the command line
	process  *runtime.Process // the last command that was started
	reported *runtime.Process // the last command that reportSignal has dealt with
}

// checkCommand refuses a command or a user that does not exist, and returns the user. That is nil if none was given.
func checkCommand(config Config) (*runtime.User, error) {
	if len(config.Command) > 0 {
		if _, err := (runtime.Command{Argv: config.Command}).Executable(); err != nil {
			return nil, err
		}
	}
	if config.User == "" {
		return nil, nil
	}
	return runtime.LookupUser(config.User)
}

// pending reports that the command line has a command, and that none has been started yet.
func (c *commands) pending() bool { return len(c.argv) > 0 && c.process == nil }

// programs returns the files in which a spec without a TARGET is looked up.
func (c *commands) programs() resolver.Programs { return programs(c.trace, c.argv) }

// start starts a command, and places the waiting probes before it runs.
func (c *commands) start(argv []string) error {
	command := runtime.Command{Argv: argv, User: c.user}
	if c.stdoutToStderr {
		command.Stdout = os.Stderr
	}
	if c.input != nil && !c.input.Typed { // the rest of standard input is Lua, which the command must not read
		null, err := os.Open(os.DevNull)
		if err != nil {
			return err
		}
		defer null.Close()
		command.Stdin = null
	}
	previous := c.argv
	c.argv = argv // for the "tracing" line, which is printed during Start
	process, err := c.trace.Start(command)
	if err != nil {
		c.argv = previous
		return err
	}
	c.process = process
	return nil
}

// exited reports whether the last command has ended. One must have been started.
func (c *commands) exited() bool {
	_, known := c.process.Status()
	return known
}

// status returns the exit status of the last command, or 0 if there is none.
func (c *commands) status() (status int) {
	if c.process != nil {
		status, _ = c.process.Status()
	}
	return status
}

func (c *commands) onTerminal() bool { return c.input != nil && c.input.Typed }

// interrupted reports that Ctrl-C has ended a run() in the REPL. The command gets that signal too, and may die of it
// before this process has received its own.
func (c *commands) interrupted() bool {
	return c.stop.requested() || c.onTerminal() && c.status() == signalStatus+int(syscall.SIGINT)
}

// terminate ends the last command after a Ctrl-C.
func (c *commands) terminate() error {
	if c.onTerminal() {
		c.out.Say("") // to end the line of the ^C
	}
	return c.process.Terminate()
}

// finish takes the terminal back from the command of a run(), reports a fatal signal, and returns the exit status.
func (c *commands) finish() int {
	status := c.status()
	if c.input != nil {
		c.input.Reclaim(status > signalStatus)
	}
	// In a script, a SIGINT is reported later, when it is known whether this process has had a Ctrl-C too.
	if c.process.Signal() != syscall.SIGINT || c.input != nil {
		c.reportSignal()
	}
	return status
}

// reportSignal says, once, which signal killed the last command. It is silent about one that the terminal sent to both
// the command and this process.
func (c *commands) reportSignal() {
	if c.process == nil || c.process == c.reported || !c.exited() {
		return
	}
	c.reported = c.process
	signal := c.process.Signal()
	shared := signal == syscall.SIGINT || signal == syscall.SIGQUIT || signal == syscall.SIGHUP || signal == syscall.SIGTERM
	expected := shared && (c.stop.signalled.Load() || c.input != nil && c.interrupted())
	if signal != 0 && !expected {
		name := cmp.Or(unix.SignalName(signal), fmt.Sprint("signal ", int(signal)))
		c.out.Say("%s (process %d) was killed by %s", c.argv[0], c.process.PID, name)
	}
}
