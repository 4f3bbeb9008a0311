package lua

import (
	"errors"
	"fmt"
	"io"
	"os"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/term"

	"probescript/lua/internal/prompt"
	"probescript/lua/internal/render"
	"probescript/lua/internal/vm"
)

// repl reads and runs lines until the input ends. Its argument is how the script before it ended.
func (s *session) repl(err error) error {
	if errors.As(err, new(exitRequest)) {
		return err
	}
	if isFailure(err) {
		s.report(err)
	}
	if s.reader, err = prompt.Open(); err != nil {
		return fmt.Errorf("probescript: %w", err)
	}
	defer s.reader.Close()
	show := s.function(builtin{"print", many, s.show})
	for !s.stop.over.Load() {
		chunk, err := s.read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		switch err := s.evaluate(chunk, show); {
		case errors.As(err, new(exitRequest)):
			return err
		case errors.Is(err, errStuck):
			s.report(errOver)
		case err != nil:
			s.report(err)
		}
	}
	return nil
}

// read returns the next chunk that compiles, which may span lines. It gives io.EOF at the end of the input or of the
// session.
func (s *session) read() (*lua.LFunction, error) {
	var (
		source     string
		incomplete error
	)
	for {
		cue := "> "
		if source != "" {
			cue = ">> "
		}
		line, err := s.ask(cue)
		if errors.Is(err, prompt.ErrAborted) {
			source = ""
			continue
		}
		if err != nil {
			if source != "" {
				s.report(incomplete)
			}
			return nil, err
		}
		source += line + "\n"
		chunk, err := s.vm.LoadLine(source)
		switch {
		case err == nil:
			return chunk, nil
		case vm.IsIncomplete(err):
			incomplete = err
		default:
			s.report(err)
			source = ""
		}
	}
}

// ask waits for a line. Handlers and timers run meanwhile, but nothing is written over a prompt.
func (s *session) ask(cue string) (string, error) {
	s.out.Flush()
	if s.reader.Typed {
		s.out.Hold(s.config.Output == nil && term.IsTerminal(int(os.Stdout.Fd())))
		defer s.out.Release()
	}
	s.asked = s.reader.Ask(cue)
	defer func() { s.asked = nil }()
	for s.asked != nil {
		s.stop.resume()
		if err := s.pump(never, func() bool { return s.asked == nil || s.stop.asked() }); err != nil {
			return "", err
		}
		if s.stop.over.Load() {
			return "", io.EOF
		}
	}
	s.stop.resume()
	return s.typed.Text, s.typed.Err
}

// evaluate runs a chunk and shows its values.
func (s *session) evaluate(chunk, show *lua.LFunction) error {
	s.stop.watch()
	defer s.stop.unwatch()
	values, err := s.vm.Call(chunk)
	if err != nil || len(values) == 0 {
		return err
	}
	s.vm.L.SetGlobal("_", values[0])
	_, err = s.vm.Call(show, values...)
	return err
}

// show prints values as print does, but with the contents of tables, and with nothing that a terminal would act on.
func (s *session) show(a args) int {
	var b []byte
	for i := 1; i <= a.GetTop(); i++ {
		if i > 1 {
			b = append(b, '\t')
		}
		d := describer{args: a}
		if v := d.describe(a.Get(i)); a.Get(i).Type() == lua.LTNumber {
			b = append(b, vm.ToString(a.LState, a.Get(i))...)
		} else if from := originOf(a.Get(i)); from != nil && from.layout != nil {
			b = append(b, from.layout(v)...)
		} else if v.Text != "" {
			b = render.Lines(b, v.Text)
		} else {
			b = render.Block(b, v)
		}
	}
	var answers io.Writer = s.out
	if s.config.Output != nil { // that takes what the script prints, but an answer is for whoever asked
		answers = os.Stdout
	}
	if _, err := answers.Write(append(b, '\n')); err != nil {
		s.stop.end()
	}
	return 0
}
