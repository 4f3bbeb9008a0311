// Package repl is the interactive prompt. It reads chunks of Lua and gives them to a [Session] to run.
//
// repl.go is the read loop. namespace.go finds the variables and fields that exist, without running any Lua, for
// complete.go, which answers Tab, and for topic.go, which answers help(). The packages below know nothing of a Lua
// state: prompt edits a line, history saves it, cursor parses it, and help looks topics up in the manual.
package repl

import (
	"errors"
	"fmt"
	"io"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/output"
	"probescript/lua/internal/repl/history"
	"probescript/lua/internal/repl/prompt"
	"probescript/lua/internal/vm"
)

// Session is the trace that the prompt controls.
type Session interface {
	// Await runs handlers and timers until a line arrives. It returns io.EOF if the session ends first.
	Await(lines <-chan prompt.Line) (prompt.Line, error)
	// Evaluate runs a chunk, and shows its values or its error. It returns an error only to end the REPL.
	Evaluate(chunk *lua.LFunction) error
	// Report prints an error.
	Report(err error)
	// Ended reports whether the session has been asked to end.
	Ended() bool
}

// Config is what the prompt reads from and writes to.
type Config struct {
	VM    *vm.VM
	Input *prompt.Reader
	Out   *output.Streams
	// OutputIsTerminal says that the script's output would land on top of the prompt, so it must wait as messages do.
	OutputIsTerminal bool
	// Quiet leaves out the greeting.
	Quiet     bool
	Completer *Completer
}

// bareWords are what people type at a prompt that they do not know, and the calls that they mean.
var bareWords = map[string]string{"help": "help()", "exit": "exit()", "quit": "exit()"}

// loop is one call of Run.
type loop struct {
	Config
	session Session
	history history.File // empty unless the input is typed and the file can be written
}

// Run reads and evaluates chunks until the input or the session ends. It returns the error that ended it early.
func Run(session Session, config Config) error {
	l := &loop{Config: config, session: session}
	if l.Input.Typed {
		l.greet()
	}
	for !session.Ended() {
		chunk, err := l.readChunk()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = session.Evaluate(chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// greet prints the greeting and loads the history.
func (l *loop) greet() {
	if !l.Quiet {
		l.Out.Say("probescript: help() gives a tour, Tab completes names, and Ctrl-D leaves")
	}
	file, lines, err := history.Open()
	for _, line := range lines {
		l.Input.Remember(line)
	}
	l.history = file
	l.checkHistory(err)
}

// remember adds a line that was typed to the history.
func (l *loop) remember(line string) {
	l.Input.Remember(line)
	if l.history != "" {
		l.checkHistory(l.history.Add(line))
	}
}

// checkHistory stops saving the history after an error.
func (l *loop) checkHistory(err error) {
	if err != nil {
		l.history = ""
		l.Out.Warn("probescript:", fmt.Sprintf("the history is not saved: %v; XDG_STATE_HOME says where it goes", err))
	}
}

// readChunk returns the next chunk that compiles, which may span lines. It returns io.EOF at the end of the input or of
// the session.
func (l *loop) readChunk() (*lua.LFunction, error) {
	var (
		source     string
		incomplete error
	)
	for {
		line, err := l.readLine(source)
		if errors.Is(err, prompt.ErrAborted) {
			source = ""
			continue
		}
		if err != nil {
			if source != "" {
				l.session.Report(incomplete)
			}
			return nil, err
		}
		l.remember(line)
		if call, ok := bareWords[strings.TrimSpace(line)]; ok && source == "" && l.Input.Typed {
			line = call
		}
		source += line + "\n"
		chunk, err := l.VM.LoadLine(source)
		switch {
		case err == nil:
			return chunk, nil
		case vm.IsIncomplete(err):
			incomplete = err
		default:
			l.session.Report(err)
			source = ""
		}
	}
}

// readLine waits for the line that continues an unfinished chunk, or begins one. Handlers and timers run meanwhile, and
// what they print is held back so that it does not overwrite the prompt.
func (l *loop) readLine(unfinished string) (string, error) {
	cue := "> "
	if unfinished != "" {
		cue = ">> "
	}
	l.Out.Flush()
	if l.Input.Typed {
		l.Out.Hold(l.OutputIsTerminal)
		defer l.Out.Release()
	}
	lines := l.Input.Ask(cue)
	for {
		line, err := l.session.Await(lines)
		if err != nil {
			return "", err
		}
		if line.Tab == nil {
			return line.Text, line.Err
		}
		line.Tab <- l.Completer.complete(unfinished, line.Text)
	}
}
