// Package output orders a script's two streams. What the script prints is buffered, and goes out before anything
// goes to stderr. It can be wrapped in JSON Lines, and held back while a prompt owns the terminal.
package output

import (
	"bytes"
	"fmt"
	"io"
	"iter"

	"probescript/internal/render"
)

const (
	bufferSize = 64 << 10
	// maxHeld limits the bytes that wait for the prompt to end.
	maxHeld = 1 << 20
)

// Streams are a script's output and its messages. One goroutine at a time may use them.
type Streams struct {
	out, messages io.Writer
	json          bool
	buffer        []byte
	line          []byte // under JSON, the text since the last newline
	err           error
	failed        func()
	warned        map[string]bool

	holdOut, holdMessages bool
	heldMessages          []byte
	dropped               int // lines past maxHeld
}

// New returns Streams that write to out and messages. With json, every line of out is an object. failed is called
// once, if writing to out fails.
func New(out, messages io.Writer, json bool, failed func()) *Streams {
	return &Streams{out: out, messages: messages, json: json, failed: failed, warned: map[string]bool{}}
}

// Redirect sends further output to another writer, and forgets the old one's error and what was buffered for it.
func (s *Streams) Redirect(out io.Writer) {
	*s = Streams{out: out, messages: s.messages, json: s.json, failed: func() {}, warned: s.warned}
}

// Err returns the first error in writing the output. After it, output is discarded.
func (s *Streams) Err() error { return s.err }

// Write adds text to the output. Under JSON each of its lines becomes {"type":"text","text":...}. It never
// fails: see Err.
func (s *Streams) Write(text []byte) (int, error) {
	switch {
	case s.full(text):
	case s.json:
		for part := range bytes.Lines(text) {
			content, ended := bytes.CutSuffix(part, []byte("\n"))
			s.line = append(s.line, content...)
			if ended {
				s.wrapLine()
			}
		}
	default:
		s.buffer = append(s.buffer, text...)
	}
	s.spill()
	return len(text), nil
}

// Line adds a line that is already in the output's format: under JSON, an object. It has no newline.
func (s *Streams) Line(line []byte) {
	if s.full([]byte("\n")) {
		return
	}
	s.EndLine()
	s.buffer = append(append(s.buffer, line...), '\n')
	s.spill()
}

// LongLine is Line for one that comes in pieces, which are written as they come.
func (s *Streams) LongLine(pieces iter.Seq[[]byte]) {
	if s.full([]byte("\n")) {
		return
	}
	s.EndLine()
	begun := false
	for piece := range pieces {
		if begun { // so a line of one piece is written whole
			s.spill()
		}
		s.buffer, begun = append(s.buffer, piece...), true
	}
	s.buffer = append(s.buffer, '\n')
	s.spill()
}

// EndLine writes, under JSON, the text that still waits for its newline.
func (s *Streams) EndLine() {
	if len(s.line) > 0 {
		s.wrapLine()
	}
}

func (s *Streams) wrapLine() {
	s.buffer = append(render.JSONString(append(s.buffer, `{"type":"text","text":`...), string(s.line)), "}\n"...)
	s.line = s.line[:0]
}

// full reports whether text must be dropped, and counts its lines if so.
func (s *Streams) full(text []byte) bool {
	if !s.holdOut || len(s.buffer) < maxHeld {
		return false
	}
	s.dropped += bytes.Count(text, []byte("\n"))
	return true
}

func (s *Streams) spill() {
	if len(s.buffer) >= bufferSize {
		s.Flush()
	}
}

// Flush writes the buffered output, unless it is held. It blocks while the reader does.
func (s *Streams) Flush() {
	if s.holdOut || len(s.buffer) == 0 {
		return
	}
	if s.err == nil {
		if _, s.err = s.out.Write(s.buffer); s.err != nil {
			s.failed()
		}
	}
	s.buffer = s.buffer[:0]
}

// Message writes text to the messages, after the output so far.
func (s *Streams) Message(text []byte) {
	switch {
	case !s.holdMessages:
		s.Flush()
		_, _ = s.messages.Write(text) // there is nowhere left to report a failure
	case len(s.heldMessages) < maxHeld:
		s.heldMessages = append(s.heldMessages, text...)
	default:
		s.dropped += bytes.Count(text, []byte("\n"))
	}
}

// Say writes a formatted message as one line. It may quote a traced program, so its control characters are escaped.
func (s *Streams) Say(format string, args ...any) {
	s.SayLines(render.Escape(fmt.Sprintf(format, args...)))
}

// SayLines is Say for text whose newlines and tabs are its own layout.
func (s *Streams) SayLines(text string) { s.Message(render.Lines(nil, text+"\n")) }

// Warn writes a warning after its place, such as "trace.lua:4:", unless the same sentence has been written before.
func (s *Streams) Warn(place, sentence string) {
	if !s.warned[sentence] {
		s.warned[sentence] = true
		s.Say("%s warning: %s", place, sentence)
	}
}

// Hold keeps the messages back until Release, and the output too if out is set.
func (s *Streams) Hold(out bool) {
	s.Flush()
	s.holdOut, s.holdMessages = out, true
}

// Release writes what was held, and says how much did not fit.
func (s *Streams) Release() {
	s.holdOut, s.holdMessages = false, false
	s.Flush()
	if len(s.heldMessages) > 0 {
		s.Message(s.heldMessages)
	}
	if s.dropped > 0 {
		s.Say("%d more lines were printed at the prompt, and dropped; wait() shows lines as they come", s.dropped)
	}
	s.heldMessages, s.dropped = nil, 0
}
