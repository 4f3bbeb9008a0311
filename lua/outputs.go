package lua

import (
	"cmp"
	"fmt"
	"os"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/render"
	"probescript/internal/value"
	"probescript/lua/internal/output"
	"probescript/lua/internal/output/chart"
	"probescript/lua/internal/output/metrics"
	"probescript/lua/internal/output/timeline"
	"probescript/runtime"
)

// outputs are where events and aggregations go: the script's output, the file of --timeline and the server of --metrics.
type outputs struct {
	out      *output.Streams
	json     bool
	terminal bool             // out is a terminal
	timeline *timeline.Writer // nil without --timeline
	metrics  *metrics.Server  // nil without --metrics
	scratch  []byte           // reused for each event that is printed
}

// open starts the server and creates the file, if the flags ask for them. A later failure of either ends the trace.
func (o *outputs) open(config Config, stop *stopper) (err error) {
	if config.Metrics != "" {
		if o.metrics, err = metrics.Listen(config.Metrics, stop.fail); err != nil {
			return fmt.Errorf("--metrics: %w", err)
		}
		if !config.Quiet {
			o.out.Say("metrics at %s", o.metrics.URL)
		}
	}
	if config.Timeline != "" {
		if o.timeline, err = timeline.Create(config.Timeline, stop.end); err != nil {
			return fmt.Errorf("--timeline: %w", err)
		}
	}
	return nil
}

// close releases what open made, and flushes the script's output.
func (o *outputs) close() {
	_ = o.closeTimeline() // it is still open only after a panic
	if o.metrics != nil {
		o.metrics.Close()
	}
	o.out.Flush()
}

func (o *outputs) printEvent(e *runtime.Event) {
	switch {
	case o.out.Err() != nil:
		return
	case o.json:
		o.scratch = render.JSON(o.scratch[:0], eventValue(e))
	default:
		o.scratch = appendEvent(o.scratch[:0], e)
	}
	o.out.Line(o.scratch)
}

func (o *outputs) printAggregation(contents *agg.Snapshot) {
	if o.json {
		const piece = 1 << 20 // with many stacks the whole line would take hundreds of times that
		o.out.LongLine(render.JSONPieces(chart.Object(contents), piece))
		return
	}
	colour := o.terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	chart.Lines(contents, colour, func(line string) { o.out.Line([]byte(line)) })
}

// addToTimeline writes an event to the timeline, which must be open.
func (o *outputs) addToTimeline(e *runtime.Event) {
	site := e.Site()
	entry := timeline.Event{Name: cmp.Or(site.Func, e.Probe().Name), Comm: e.Comm(), PID: e.PID, TID: e.TID, Time: uint64(e.Time)}
	var reasons []value.Member
	for i, name := range e.Names() {
		v := e.Value(i)
		if name == "duration" && v.Kind != value.KindAbsent && site.Timed {
			entry.IsSpan, entry.Duration = true, v.Bits
		} else {
			entry.Values, reasons = append(entry.Values, member(name, v)), appendReasons(reasons, name, v)
		}
	}
	if reasons != nil {
		entry.Values = append(entry.Values, member("$why", record(reasons...)))
	}
	entry.Values = append(entry.Values, member("$probe", text(e.Probe().Name)))
	o.timeline.Add(&entry)
}

func (o *outputs) flushTimeline() {
	if o.timeline != nil {
		o.timeline.Flush()
	}
}

// closeTimeline completes the timeline's file, if that is open.
func (o *outputs) closeTimeline() error {
	w := o.timeline
	if w == nil {
		return nil
	}
	o.timeline = nil
	if err := w.Close(); err != nil {
		return fmt.Errorf("probescript: the timeline is incomplete: %w", err)
	}
	return nil
}

// orderStreams keeps Lua's io library in step with the buffered output: what a script has printed appears before it
// reads its input, and before what it writes to io.stderr.
func orderStreams(bind binder, out *output.Streams) {
	io := bind.L.GetGlobal("io")
	bind.intercept(io, "read", func(args) int {
		out.Flush()
		return callOriginal
	})
	stderr := bind.L.GetField(io, "stderr")
	bind.intercept(stderr, "write", func(a args) int {
		if a.Get(1) != stderr { // all files share their methods
			return callOriginal
		}
		var text []byte
		for i := 2; i <= a.GetTop(); i++ {
			text = append(text, a.word(i)...)
		}
		out.Message(text)
		return a.give(lua.LTrue)
	})
}
