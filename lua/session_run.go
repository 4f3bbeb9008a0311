package lua

import (
	"errors"
	"fmt"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/vm"
	"probescript/runtime"
)

// run(cmd, ...), run()
func (s *session) run(a args) int {
	argv := s.commands.argv
	if a.GetTop() > 0 {
		argv = make([]string, a.GetTop())
		for i := range argv {
			argv[i] = a.word(i + 1)
		}
	}
	if len(argv) == 0 {
		a.fail(`run() has no command; give one, as in run("./tst", "2"), or after -- on the command line`)
	}
	s.checkMayBlock(a)
	defer s.offload.recallTables("run() has returned, and the script may use its tables")
	if err := s.start(argv); err != nil {
		if len(argv) == 1 && strings.Contains(argv[0], " ") {
			err = fmt.Errorf(`%w; no shell is involved, so give each word apart, as in run("ls", "-l")`, err)
		}
		a.raise(s.probes.attribute(a.place(), err))
	}
	err := s.dispatch(noDeadline, func() bool { return s.commands.exited() || s.stop.requested() })
	switch {
	case err != nil:
	case s.stop.ending.Load():
		err = errors.Join(s.drain(), s.trace.Close())
	case s.commands.interrupted():
		if err = s.commands.terminate(); err == nil {
			err = s.dispatch(noDeadline, s.commands.exited)
		}
	}
	status := s.commands.finish()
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
	s.checkMayBlock(a)
	defer s.offload.recallTables("wait() has returned, and the script may use its tables")
	if err := s.goLive(); err != nil {
		a.raise(s.probes.attribute(a.place(), err))
	}
	// Between two commands, a timed wait is a pause. Any other wait ends when the traced processes do.
	deadline, pause := noDeadline, timed && s.commands.process != nil && len(s.config.PIDs) == 0
	if timed {
		deadline = time.Now().Add(span)
	}
	err := s.dispatch(deadline, func() bool { return s.stop.requested() || !pause && s.trace.Ended() })
	if s.trace.Ended() && len(s.config.PIDs) > 0 && !s.config.Interactive && !s.commands.pending() {
		s.stop.unwatch()
		s.stop.end() // so that a loop around wait(1) ends with the processes
	}
	if err == nil && s.stop.ending.Load() {
		err = s.drain()
	}
	if err != nil {
		vm.Abort(a.LState, err)
	}
	return 0
}

// checkMayBlock raises an error unless run or wait may enter the event loop now.
func (s *session) checkMayBlock(a args) {
	if s.callbacks.running {
		a.fail("%s() cannot be called from a handler, a timer or an on_exit function", a.name)
	}
	if s.stop.requested() {
		vm.Abort(a.LState, errInterrupted)
	}
}

// goLive places the waiting probes. If their only scope is a command that has not been started, they keep waiting.
func (s *session) goLive() error {
	if !s.commands.pending() || len(s.config.PIDs) > 0 {
		if !s.phase.wentLive() {
			s.offload.review()
		}
		if err := s.trace.Live(); err != nil {
			return err
		}
		s.phase.advance(phaseLive)
	}
	s.phase.advance(phaseWaiting)
	s.clocks.Do(s.startClocks)
	return nil
}

// start starts a command under the probes.
func (s *session) start(argv []string) error {
	s.commands.reportSignal()
	s.out.Flush()
	if _, err := (runtime.Command{Argv: argv}).Executable(); err == nil {
		s.summary.announce(argv) // for probes that were placed between two commands
	}
	s.offload.review()
	if err := s.commands.start(argv); err != nil {
		return err
	}
	s.phase.advance(phaseLive)
	s.clocks.Do(s.startClocks)
	return nil
}

// startClocks starts -d and the timers when the trace begins, so that the time spent resolving probes does not count.
// This is also when the output files lose their old contents.
func (s *session) startClocks() {
	if s.config.Output != nil {
		_, _ = s.config.Output.Write(nil) // if this fails, so does the first write that has data
	}
	s.outputs.flushTimeline()
	if s.config.Duration > 0 {
		s.stop.endAfter(s.config.Duration)
	}
	if !s.config.Interactive {
		s.timers.restart()
	}
}
