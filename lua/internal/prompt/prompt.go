// Package prompt reads lines from standard input without blocking its caller: with line editing on a terminal, and
// silently from a pipe.
//
// liner keeps the terminal without echo for as long as it is open, and children would inherit that. Here the
// terminal is in liner's mode only while a line is being read.
package prompt

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/peterh/liner"
	"golang.org/x/term"
)

// ErrAborted is the error of a line that the user gave up with Ctrl-C.
var ErrAborted = liner.ErrPromptAborted

// Line is a line without its ending, or why there is none: io.EOF, ErrAborted or a failed read.
type Line struct {
	Text string
	Err  error
}

// Reader reads standard input.
type Reader struct {
	// Typed says that the input is a terminal.
	Typed bool

	plain         *bufio.Reader
	editor        *liner.State
	sane, editing liner.ModeApplier
}

// Open returns a Reader, which must be closed.
func Open() (*Reader, error) {
	r := &Reader{Typed: term.IsTerminal(int(os.Stdin.Fd()))}
	if !r.Typed || !term.IsTerminal(int(os.Stdout.Fd())) {
		r.plain = bufio.NewReader(os.Stdin)
		return r, nil
	}
	var before, after error
	r.sane, before = liner.TerminalMode()
	r.editor = liner.NewLiner()
	r.editor.SetCtrlCAborts(true)
	r.editing, after = liner.TerminalMode()
	if err := errors.Join(before, after); err != nil {
		return nil, fmt.Errorf("cannot read the terminal's mode: %w", errors.Join(err, r.editor.Close()))
	}
	return r, r.sane.ApplyMode()
}

// Ask starts to read a line, and sends it once on the channel that it returns. A read cannot be cancelled, and the
// next must not start before it has ended.
func (r *Reader) Ask(prompt string) <-chan Line {
	answer := make(chan Line, 1)
	if r.editor == nil {
		if r.Typed {
			fmt.Fprint(os.Stderr, prompt)
		}
		go func() { answer <- r.read() }()
	} else if err := r.editing.ApplyMode(); err != nil {
		answer <- Line{Err: err}
	} else {
		go func() { answer <- r.edit(prompt) }()
	}
	return answer
}

func (r *Reader) read() Line {
	text, err := r.plain.ReadString('\n')
	if text != "" && errors.Is(err, io.EOF) {
		err = nil
	}
	return Line{strings.TrimRight(text, "\r\n"), err}
}

func (r *Reader) edit(prompt string) Line {
	text, err := r.editor.Prompt(prompt)
	if strings.TrimSpace(text) != "" {
		r.editor.AppendHistory(text)
	}
	return Line{text, errors.Join(err, r.sane.ApplyMode())}
}

// Close gives the terminal back as Open found it, even during a read, and starts a fresh line.
func (r *Reader) Close() {
	if r.editor != nil {
		_ = r.editor.Close() // it always returns nil
	}
	if r.Typed {
		fmt.Fprintln(os.Stderr)
	}
}
