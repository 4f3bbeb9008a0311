// Package prompt reads lines from standard input without blocking its caller: with line editing on a terminal, and
// silently from a pipe.
//
// liner keeps the terminal without echo for as long as it is open, and children would inherit that. Here the
// terminal is in liner's mode only while a line is being read. terminal.go undoes what children do to it, and tab.go
// shows completions.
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

	"probescript/internal/panics"
)

// ErrAborted is the error of a line that the user gave up with Ctrl-C.
var ErrAborted = liner.ErrPromptAborted

// Line is a line without its ending, or why there is none: io.EOF, ErrAborted or a failed read.
type Line struct {
	Text string
	Err  error
	// Tab, if it is set, says that the line is still being typed, and that Text is what precedes the cursor. The
	// editor waits for one answer, and sending that does not block.
	Tab chan<- Completions
}

// Reader reads standard input.
type Reader struct {
	// Typed says that the input is a terminal.
	Typed bool

	plain   *bufio.Reader
	editor  *liner.State
	found   terminal // as Open found it
	editing liner.ModeApplier
}

// Open returns a Reader, which must be closed.
func Open() (*Reader, error) {
	r := &Reader{Typed: term.IsTerminal(int(os.Stdin.Fd()))}
	var err error
	if r.Typed {
		if r.found, err = readTerminal(); err != nil {
			return nil, fmt.Errorf("cannot read the terminal's mode: %w", err)
		}
	}
	if !r.Typed || !term.IsTerminal(int(os.Stdout.Fd())) || !liner.TerminalSupported() {
		r.plain = bufio.NewReader(os.Stdin)
		return r, nil
	}
	r.editor = liner.NewLiner()
	r.editor.SetCtrlCAborts(true)
	r.editor.SetMultiLineMode(true)
	r.editing, err = liner.TerminalMode()
	r.found.restore()
	return r, err
}

// Remember adds a line to those that the arrow keys and Ctrl-R recall.
func (r *Reader) Remember(line string) {
	if r.editor != nil && strings.TrimSpace(line) != "" {
		r.editor.AppendHistory(line)
	}
}

// Reclaim undoes what a child has left of its changes to the terminal. If the child was killed while it had the
// mode changed, it may have had the screen too, and that is put right as well.
func (r *Reader) Reclaim(killed bool) {
	if !r.Typed {
		return
	}
	left, _ := readTerminal() // a terminal that has hung up fails the next read too
	r.found.restore()
	if killed && r.editor != nil && left.mode != r.found.mode {
		fmt.Print(plainScreen)
	}
}

// Ask starts to read a line. The channel gives a Line for each Tab, and then the finished one. A read cannot be
// cancelled, and the next must not start before it has ended.
func (r *Reader) Ask(prompt string) <-chan Line {
	answer := make(chan Line, 1)
	r.Reclaim(false)
	if r.editor == nil {
		if r.Typed {
			fmt.Fprint(os.Stderr, prompt)
		}
		go deliver(answer, r.read)
	} else if err := r.editing.ApplyMode(); err != nil {
		answer <- Line{Err: err}
	} else {
		freshLine()
		r.editor.SetWordCompleter(completer(prompt, answer))
		go deliver(answer, func() Line { return r.edit(prompt) })
	}
	return answer
}

// deliver sends the line that read gives. A panic is a failed read.
func deliver(answer chan<- Line, read func() Line) {
	if crash := panics.Call(func() { answer <- read() }); crash != nil {
		answer <- Line{Err: fmt.Errorf("probescript: %w", crash)}
	}
}

// freshLine moves past text that lacks its newline, which the editor would erase. A row's worth of spaces wraps only
// if it starts after the first column.
func freshLine() {
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	fmt.Print(strings.Repeat(" ", width), "\r\x1b[K")
}

func (r *Reader) read() Line {
	text, err := r.plain.ReadString('\n')
	if text != "" && errors.Is(err, io.EOF) {
		err = nil
	}
	return Line{Text: strings.TrimRight(text, "\r\n"), Err: err}
}

func (r *Reader) edit(prompt string) (line Line) {
	defer r.found.restore()
	line.Text, line.Err = r.editor.Prompt(prompt)
	return line
}

// Close gives the terminal back as Open found it, even during a read, and starts a fresh line.
func (r *Reader) Close() {
	r.Reclaim(false)
	if r.editor != nil {
		_ = r.editor.Close() // it always returns nil
	}
	if r.Typed {
		fmt.Fprintln(os.Stderr)
	}
}
