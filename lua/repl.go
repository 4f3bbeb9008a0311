package lua

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
	"probescript/lua/internal/repl/history"
	"probescript/lua/internal/repl/prompt"
	"probescript/lua/internal/vm"
)

// maxListing bounds the lines of a listing that the prompt shows a person unasked. A large program has thousands.
const maxListing = 200

// bareWords are what people type at a prompt that they do not know, and what they mean.
var bareWords = map[string]string{"help": "help()", "exit": "exit()", "quit": "exit()"}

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
	if s.reader.Typed {
		s.greet()
	}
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

// greet prepares the prompt for a person.
func (s *session) greet() {
	if !s.config.Quiet {
		s.out.Say("probescript: help() gives a tour, Tab completes names, and Ctrl-D leaves")
	}
	s.completer = s.resolver.Completer()
	file, lines, err := history.Open()
	for _, line := range lines {
		s.reader.Remember(line)
	}
	s.history = file
	s.checkHistory(err)
}

// remember adds a line that was typed to the history.
func (s *session) remember(line string) {
	if s.reader.Remember(line); s.history != "" {
		s.checkHistory(s.history.Add(line))
	}
}

// checkHistory gives up the history's file after an error.
func (s *session) checkHistory(err error) {
	if err != nil {
		s.history = ""
		s.warn("probescript:", fmt.Sprintf("the history is not saved: %v; XDG_STATE_HOME says where it goes", err))
	}
}

// read returns the next chunk that compiles, which may span lines. It gives io.EOF at the end of the input or of the
// session.
func (s *session) read() (*lua.LFunction, error) {
	var (
		source     string
		incomplete error
	)
	for {
		line, err := s.ask(source)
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
		s.remember(line)
		if call, ok := bareWords[strings.TrimSpace(line)]; ok && source == "" && s.reader.Typed {
			line = call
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

// ask waits for the line after some that are unfinished. Handlers and timers run meanwhile, but nothing is written
// over a prompt.
func (s *session) ask(unfinished string) (string, error) {
	cue := "> "
	if unfinished != "" {
		cue = ">> "
	}
	s.out.Flush()
	if s.reader.Typed {
		s.out.Hold(s.config.printsToTerminal())
		defer s.out.Release()
	}
	lines := s.reader.Ask(cue)
	s.asked = lines
	defer func() { s.asked = nil }()
	for s.asked != nil {
		s.stop.resume()
		if err := s.pump(never, func() bool { return s.asked == nil || s.stop.asked() }); err != nil {
			return "", err
		}
		if s.stop.over.Load() {
			return "", io.EOF
		}
		if s.asked == nil && s.typed.Tab != nil {
			s.typed.Tab <- s.complete(unfinished, s.typed.Text)
			s.asked = lines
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
			b = append(b, s.shorten(from.layout(v))...)
		} else if v.Text != "" {
			b = render.Lines(b, v.Text)
		} else {
			b = render.Block(b, v)
		}
	}
	s.answer(b)
	return 0
}

// shorten cuts a listing to maxListing lines, if a person is to read it.
func (s *session) shorten(listing string) string {
	lines := strings.Split(listing, "\n")
	if !s.reader.Typed || len(lines) <= maxListing {
		return listing
	}
	return fmt.Sprintf("%s\nand %s; print(_) shows all, and a narrower spec fewer",
		strings.Join(lines[:maxListing], "\n"), plural(uint64(len(lines)-maxListing), "more line"))
}

// answer writes text, and a newline, for the person at the prompt.
func (s *session) answer(b []byte) {
	var answers io.Writer = s.out
	if s.config.Output != nil { // that takes what the script prints, but an answer is for whoever asked
		answers = os.Stdout
	}
	if _, err := answers.Write(append(b, '\n')); err != nil {
		s.stop.end()
	}
}
