package lua

import (
	"errors"
	"fmt"
	"io"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/repl"
	"probescript/lua/internal/repl/prompt"
)

// runREPL reads and runs lines until the input ends. Its argument is the error of the script that ran before it.
func (s *session) runREPL(scriptErr error) error {
	if errors.As(scriptErr, new(exitRequest)) {
		return scriptErr
	}
	if isFailure(scriptErr) {
		s.Report(scriptErr)
	}
	input, err := prompt.Open()
	if err != nil {
		return fmt.Errorf("probescript: %w", err)
	}
	defer input.Close()
	s.commands.input, s.console.typed = input, input.Typed
	return repl.Run(s, repl.Config{
		VM: s.vm, Input: input, Out: s.out, OutputIsTerminal: s.outputs.terminal, Quiet: s.config.Quiet,
		Completer: &repl.Completer{
			Names: s.console.names, Files: s.explorer.resolver.Completer(), CommonFields: eventFields,
			Programs: s.commands.programs,
			Explores: func(name string) bool { return exploreCommands[name].run != nil },
		},
	})
}

// Await implements repl.Session. A Ctrl-C that comes while it waits is forgotten.
func (s *session) Await(lines <-chan prompt.Line) (prompt.Line, error) {
	s.awaited = lines
	defer func() { s.awaited = nil }()
	for s.awaited != nil {
		s.stop.resume()
		if err := s.dispatch(noDeadline, func() bool { return s.awaited == nil || s.stop.requested() }); err != nil {
			return prompt.Line{}, err
		}
		if s.Ended() {
			return prompt.Line{}, io.EOF
		}
	}
	s.stop.resume()
	return s.typed, nil
}

// Evaluate implements repl.Session. The chunk's first value becomes the global _.
func (s *session) Evaluate(chunk *lua.LFunction) error {
	s.stop.watch()
	values, err := s.vm.Call(chunk)
	if err == nil && len(values) > 0 {
		s.vm.L.SetGlobal("_", values[0])
		_, err = s.vm.Call(s.bind.function(builtin{"print", many, s.console.show}), values...)
	}
	s.stop.unwatch()
	switch {
	case errors.As(err, new(exitRequest)):
		return err
	case errors.Is(err, errStuck):
		s.Report(errInterrupted)
	case err != nil:
		s.Report(err)
	}
	return nil
}

// Report implements repl.Session.
func (s *session) Report(err error) { printError(s.out, err) }

// Ended implements repl.Session.
func (s *session) Ended() bool { return s.stop.ending.Load() }
