package lua

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"probescript/lua/internal/vm"
	"probescript/runtime"
)

// killedBy plus a signal is the status of a command that the signal killed.
const killedBy = 128

// run(cmd, ...), run()
func (s *session) run(a args) int {
	argv := s.command
	if a.GetTop() > 0 {
		argv = make([]string, a.GetTop())
		for i := range argv {
			argv[i] = a.word(i + 1)
		}
	}
	if len(argv) == 0 {
		a.fail(`run() has no command; give one, as in run("./tst", "2"), or after -- on the command line`)
	}
	s.mayBlock(a)
	if err := s.start(argv); err != nil {
		if len(argv) == 1 && strings.Contains(argv[0], " ") {
			err = fmt.Errorf(`%w; no shell is involved, so give each word apart, as in run("ls", "-l")`, err)
		}
		a.raise(s.placed(a.place(), err))
	}
	err := s.pump(never, func() bool { return s.exited() || s.stop.asked() })
	switch {
	case err != nil:
	case s.stop.over.Load():
		err = errors.Join(s.drain(), s.trace.Close())
	case s.interrupted():
		if s.reader != nil && s.reader.Typed {
			s.out.Say("") // to end the line of the ^C
		}
		if err = s.process.Terminate(); err == nil {
			err = s.pump(never, s.exited)
		}
	}
	status, _ := s.process.Status()
	if s.reader != nil {
		s.reader.Reclaim(status > killedBy)
	}
	if s.process.Signal() != syscall.SIGINT || s.reader != nil { // a Ctrl-C may have yet to reach this process
		s.reportSignal()
	}
	if err != nil {
		vm.Abort(a.LState, err)
	}
	return a.give(lua.LNumber(status))
}

// wait([seconds])
func (s *session) wait(a args) int {
	timed, span := a.given(1), time.Duration(0)
	if timed {
		span = a.seconds(1)
	}
	s.mayBlock(a)
	if err := s.goLive(); err != nil {
		a.raise(s.placed(a.place(), err))
	}
	// Between two commands, a timed wait is a pause. Otherwise the end of the traced processes ends it.
	deadline, pause := never, timed && s.process != nil && len(s.config.PIDs) == 0
	if timed {
		deadline = time.Now().Add(span)
	}
	err := s.pump(deadline, func() bool { return s.stop.asked() || !pause && s.trace.Ended() })
	if s.trace.Ended() && len(s.config.PIDs) > 0 && !s.config.Interactive && !s.commandWaits() {
		s.stop.unwatch()
		s.stop.end() // so that a loop around wait(1) ends with the processes
	}
	if err == nil && s.stop.over.Load() {
		err = s.drain()
	}
	if err != nil {
		vm.Abort(a.LState, err)
	}
	return 0
}

// mayBlock returns only if run or wait may go ahead.
func (s *session) mayBlock(a args) {
	if s.busy {
		a.fail("%s() cannot be called from a handler, a timer or an on_exit function", a.name)
	}
	if s.stop.asked() {
		vm.Abort(a.LState, errOver)
	}
}

// commandWaits reports that the command line has a command, and that none has been started yet.
func (s *session) commandWaits() bool { return len(s.command) > 0 && s.process == nil }

func (s *session) exited() bool {
	_, known := s.process.Status()
	return known
}

// interrupted reports that Ctrl-C has ended a run() in the REPL. The command gets that signal too, and may die of it
// before this process has heard its own.
func (s *session) interrupted() bool {
	status, _ := s.process.Status()
	return s.stop.asked() || s.reader != nil && s.reader.Typed && status == killedBy+int(syscall.SIGINT)
}

// reportSignal says, once, which signal killed the last command. One that the terminal sent to both is no news.
func (s *session) reportSignal() {
	if s.process == nil || s.process == s.reported || !s.exited() {
		return
	}
	s.reported = s.process
	signal := s.process.Signal()
	shared := signal == syscall.SIGINT || signal == syscall.SIGQUIT || signal == syscall.SIGHUP || signal == syscall.SIGTERM
	expected := shared && (s.stop.signalled.Load() || s.reader != nil && s.interrupted())
	if signal != 0 && !expected {
		name := cmp.Or(unix.SignalName(signal), fmt.Sprint("signal ", int(signal)))
		s.out.Say("%s (process %d) was killed by %s", s.command[0], s.process.PID, name)
	}
}

// goLive places the waiting probes. While their only scope is a command yet to start, they go on waiting for it.
func (s *session) goLive() error {
	if !s.commandWaits() || len(s.config.PIDs) > 0 {
		if !s.live {
			s.review()
		}
		if err := s.trace.Live(); err != nil {
			return err
		}
		s.live = true
	}
	s.begin()
	return nil
}

// start starts a command under the probes.
func (s *session) start(argv []string) error {
	command := runtime.Command{Argv: argv, User: s.user}
	if s.config.JSON && s.config.Output == nil {
		command.Stdout = os.Stderr
	}
	if s.reader != nil && !s.reader.Typed { // the rest of the input is Lua
		null, err := os.Open(os.DevNull)
		if err != nil {
			return err
		}
		defer null.Close()
		command.Stdin = null
	}
	s.reportSignal()
	s.out.Flush()
	previous := s.command
	s.command = argv // for the "tracing" line, which Start calls for
	if _, err := command.Executable(); err == nil {
		s.announce() // for probes that were placed between two commands
	}
	s.review()
	process, err := s.trace.Start(command)
	if err != nil {
		s.command = previous
		return err
	}
	s.process, s.live = process, true
	s.begin()
	return nil
}

// begin starts the clocks, the first time: resolving probes is no part of their time. The files for the output need
// keep their old contents no longer.
func (s *session) begin() {
	if s.begun {
		return
	}
	s.begun = true
	if s.config.Output != nil {
		_, _ = s.config.Output.Write(nil) // a write that has something to lose reports the error
	}
	if s.timeline != nil {
		s.timeline.Flush()
	}
	if s.config.Duration > 0 {
		s.stop.endAfter(s.config.Duration)
	}
	if !s.config.Interactive {
		now := time.Now()
		for _, t := range s.timers {
			t.due = now.Add(t.interval)
		}
	}
}
