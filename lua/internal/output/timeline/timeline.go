// Package timeline writes events in the Trace Event Format, the JSON that Perfetto and chrome://tracing open.
//
// A regular file is a whole JSON document after every write, so it stays one even if the process is killed.
package timeline

import (
	"cmp"
	"errors"
	"os"
	"strconv"

	"probescript/internal/render"
	"probescript/internal/value"
)

const (
	opening    = `{"displayTimeUnit":"ns","traceEvents":[`
	closing    = "\n]}\n"
	bufferSize = 64 << 10
	// maxThreads and maxSpans bound what is remembered: all threads, and the outermost spans of one.
	maxThreads = 1 << 14
	maxSpans   = 1 << 12
)

// Event is an instant on a thread, or a span that ends then. Times are in nanoseconds.
type Event struct {
	Name, Comm     string
	PID, TID       int32
	Time, Duration uint64
	IsSpan         bool
	Values         []value.Member
}

type span struct{ start, end uint64 }

type thread struct {
	comm string
	// spans are the latest that no other encloses, in order.
	spans []span
}

// Writer writes one file. After an error it discards what it is given, and Close returns that error.
type Writer struct {
	file    *os.File
	regular bool
	old     bool  // the file still has its earlier contents
	size    int64 // of the file, without its closing
	buffer  []byte
	err     error
	failed  func()
	entries uint64
	latest  uint64 // the time of the last event
	threads map[[2]int32]*thread
}

// Create makes the file. One that has contents keeps them until there is a Flush or an event. failed is called once,
// if a later write fails.
func Create(path string, failed func()) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	w := &Writer{
		file: file, regular: err == nil && info.Mode().IsRegular(), failed: failed,
		buffer: []byte(opening), threads: map[[2]int32]*thread{},
	}
	w.old = w.regular && info.Size() > 0
	if w.old {
		return w, nil
	}
	w.write()
	if w.err != nil {
		return nil, w.Close()
	}
	return w, nil
}

// Add writes an event. Those of one thread must come in the order of their Time.
func (w *Writer) Add(e *Event) {
	t := w.thread(e)
	w.latest = e.Time
	start := e.Time - min(e.Time, e.Duration)
	switch {
	case !e.IsSpan:
		w.entry("i", e.Name, e, e.Time, e.Values)
		w.buffer = append(w.buffer, `,"s":"t"}`...)
	case t.nests(span{start, e.Time}):
		w.entry("X", e.Name, e, start, e.Values)
		w.buffer = append(microseconds(append(w.buffer, `,"dur":`...), e.Time-start), '}')
	default: // the spans of a thread must nest, so this one becomes an asynchronous pair, on a track of its process
		id := `,"cat":"call","id2":{"local":"0x` + strconv.FormatUint(w.entries, 16) + `"}}`
		w.entry("b", e.Name, e, start, e.Values)
		w.buffer = append(w.buffer, id...)
		w.entry("e", e.Name, e, e.Time, nil)
		w.buffer = append(w.buffer, id...)
	}
	if len(w.buffer) >= bufferSize {
		w.Flush()
	}
}

// Note writes an instant that concerns the whole trace, at the time of the last event.
func (w *Writer) Note(name string, values []value.Member) {
	w.entry("i", name, new(Event), w.latest, values)
	w.buffer = append(w.buffer, `,"s":"g"}`...)
}

// thread returns the event's thread, and writes its name if that has not been written yet.
func (w *Writer) thread(e *Event) *thread {
	id := [2]int32{e.PID, e.TID}
	t := w.threads[id]
	if t != nil && t.comm == e.Comm {
		return t
	}
	if t == nil {
		if len(w.threads) == maxThreads {
			clear(w.threads)
		}
		t = new(thread)
		w.threads[id] = t
	}
	t.comm = e.Comm
	name := []value.Member{{Name: "name", Value: value.Value{Kind: value.KindString, Text: render.Escape(e.Comm)}}}
	if e.PID == e.TID {
		w.entry("M", "process_name", e, 0, name)
		w.buffer = append(w.buffer, '}')
	}
	w.entry("M", "thread_name", e, 0, name)
	w.buffer = append(w.buffer, '}')
	return t
}

// nests enters a span among the thread's, unless it begins inside one of them, as the calls of goroutines can.
func (t *thread) nests(s span) bool {
	outside := len(t.spans)
	for outside > 0 && t.spans[outside-1].start >= s.start {
		outside--
	}
	if outside > 0 && t.spans[outside-1].end > s.start {
		return false
	}
	t.spans = append(t.spans[:outside], s)
	if len(t.spans) > maxSpans {
		t.spans = append(t.spans[:0], t.spans[maxSpans/2:]...)
	}
	return true
}

// entry appends the members that every entry has, and leaves its object open.
func (w *Writer) entry(phase, name string, e *Event, time uint64, args []value.Member) {
	b := w.buffer
	w.entries++
	if w.entries > 1 {
		b = append(b, ',')
	}
	b = append(append(b, "\n"+`{"ph":"`...), phase...)
	b = render.JSONString(append(b, `","name":`...), render.Escape(name))
	b = strconv.AppendInt(append(b, `,"pid":`...), int64(e.PID), 10)
	b = strconv.AppendInt(append(b, `,"tid":`...), int64(e.TID), 10)
	b = microseconds(append(b, `,"ts":`...), time)
	w.buffer = render.JSON(append(b, `,"args":`...), value.Value{Kind: value.KindStruct, Members: args})
}

func microseconds(b []byte, ns uint64) []byte {
	return append(strconv.AppendUint(b, ns/1000, 10), '.', '0'+byte(ns/100%10), '0'+byte(ns/10%10), '0'+byte(ns%10))
}

// Flush writes the buffered events.
func (w *Writer) Flush() {
	sound := w.err == nil
	w.write()
	if sound && w.err != nil {
		w.failed()
	}
}

func (w *Writer) write() {
	if w.old {
		w.old, w.err = false, w.file.Truncate(0)
	}
	events := w.buffer
	w.buffer = w.buffer[:0]
	switch {
	case len(events) == 0 || w.err != nil:
	case !w.regular:
		_, w.err = w.file.Write(events)
	default:
		if _, w.err = w.file.WriteAt(append(events, closing...), w.size); w.err == nil {
			w.size += int64(len(events))
		} else if w.size > 0 { // go back to the last whole document, for which there was room
			_, err := w.file.WriteAt([]byte(closing), w.size)
			w.err = errors.Join(w.err, err, w.file.Truncate(w.size+int64(len(closing))))
		}
	}
}

// Close completes the file.
func (w *Writer) Close() error {
	if w.old && w.entries == 0 {
		return w.file.Close()
	}
	if !w.regular {
		w.buffer = append(w.buffer, closing...)
	}
	w.write()
	return cmp.Or(w.err, w.file.Close())
}
