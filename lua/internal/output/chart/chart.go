// Package chart shows an aggregation: [Text] as an aligned table or as bar histograms, with the units of unit.go, and
// [Object] as JSON has it. Whatever its name and keys hold, the text has no control character but its own.
package chart

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/internal/value"
)

const (
	barWidth = 40
	// maxPadding keeps one long key from widening every row.
	maxPadding = 60
	// maxEmpty is the longest run of empty buckets that is shown in full.
	maxEmpty = 4
	// maxCauses limits the notes on bounds, of which a wide glob can have one for each function.
	maxCauses = 8
	// stackMargin comes before each frame of a stack.
	stackMargin = "      "
)

// The SGR parameters of ECMA-48, section 8.3.117.
const (
	bold  = "1"
	faint = "2"
	cyan  = "36"
)

type page struct {
	*agg.Snapshot
	colour bool
	emit   func(line string)
	// begun says that a line was emitted.
	begun bool
	// stack is the text of the last stack, whose memory serves for the next.
	stack []byte
	// frames has the line for the text of each frame so far. Stacks share most of theirs.
	frames map[string]string
}

// Text returns the aggregation as lines, without a last newline.
func Text(s *agg.Snapshot, colour bool) string {
	var lines []string
	Lines(s, colour, func(line string) { lines = append(lines, line) })
	return strings.Join(lines, "\n")
}

// Lines gives emit each line of Text in turn.
func Lines(s *agg.Snapshot, colour bool, emit func(line string)) {
	p := &page{Snapshot: s, colour: colour, emit: emit, frames: map[string]string{}}
	title := p.paint(bold, render.Escape(s.Name))
	switch {
	case len(s.Rows) == 0 && len(s.Causes) > 0 && s.Kind < plan.AggregateStats:
		p.add(title + ": " + p.figures(&agg.Row{Bounds: s.Whole})[0])
	case len(s.Rows) == 0:
		p.add(title + ": empty")
	case s.Kind == plan.AggregateHist:
		for i := range s.Rows {
			p.histogram(title, &s.Rows[i])
		}
	case s.Width() == 0 && s.Kind == plan.AggregateStats:
		p.add(title + ": " + p.summary(&s.Rows[0]))
	case s.Width() == 0:
		p.add(title + ": " + p.figures(&s.Rows[0])[0])
	default:
		p.add(title + ":")
		p.table()
	}
	for _, note := range Notes(s) {
		p.add("  (" + note + ")")
	}
}

// Notes returns a sentence for each cause for which an aggregation's figures may be off, or lack updates.
func Notes(s *agg.Snapshot) (notes []string) {
	for _, cause := range s.Causes[:min(len(s.Causes), maxCauses)] {
		notes = append(notes, render.Escape(cause.Why))
	}
	if more := len(s.Causes) - maxCauses; more > 0 {
		notes = append(notes, fmt.Sprintf("and %d more such causes", more))
	}
	return append(notes, LeftOut(&s.Description, s.Missed)...)
}

// LeftOut returns a sentence for each way in which an aggregation has left out updates that it got.
func LeftOut(d *agg.Description, missed agg.Missed) (notes []string) {
	if missed.Dropped > 0 {
		notes = append(notes, fmt.Sprintf("left out %d for keys past max_keys = %d", missed.Dropped, d.MaxKeys))
	}
	if missed.Skipped > 0 {
		notes = append(notes, fmt.Sprintf("left out %d whose value was nil, nan or infinite", missed.Skipped))
	}
	return notes
}

func (p *page) add(line string) {
	p.begun = true
	p.emit(strings.TrimRight(line, " "))
}

func (p *page) paint(style, text string) string {
	if !p.colour || text == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[m"
}

// Key formats a part of a key that is not a stack, on one line.
func Key(key value.Value) string {
	if key.Kind == value.KindString && key.Text != "" {
		return render.Escape(key.Text)
	}
	return string(render.Text(nil, key))
}

// stacks adds the stacks among a row's keys, a frame a line.
func (p *page) stacks(row *agg.Row) {
	for _, key := range row.Keys {
		if key.Stack != nil {
			p.stack = render.Text(p.stack[:0], key)
			for frame := range bytes.SplitSeq(p.stack, []byte("\n")) {
				line, known := p.frames[string(frame)]
				if !known {
					line = stackMargin + string(frame)
					p.frames[line[len(stackMargin):]] = line
				}
				p.add(line)
			}
		}
	}
}

var statistics = []string{"count", "sum", "min", "avg", "max"}

// figures returns the one figure of a count or a sum, and otherwise the statistics.
func (p *page) figures(c *agg.Row) []string {
	count, sum := c.Bounds.Count.Mark()+fmt.Sprint(c.Count), c.Bounds.Sum.Mark()+Quantity(c.Sum, p.Unit)
	switch p.Kind {
	case plan.AggregateCount:
		return []string{withUnit(count, p.Unit)}
	case plan.AggregateSum:
		return []string{sum}
	default:
		rest := c.Bounds.Rest.Mark()
		return []string{
			count, sum, rest + Quantity(c.Min, p.Unit), rest + estimate(c.Average(), p.Unit), c.Bounds.Count.Mark() + Quantity(c.Max, p.Unit),
		}
	}
}

func (p *page) summary(c *agg.Row) string {
	figures := p.figures(c)
	for i, name := range statistics {
		figures[i] = name + " " + figures[i]
	}
	return strings.Join(figures, ", ")
}

// table adds a line for each row: its figures, and then its keys, which may be of any length.
func (p *page) table() {
	header := []string{p.Kind.String()}
	if p.Kind == plan.AggregateStats {
		header = statistics
	}
	figures := len(header)
	grid := [][]string{slices.Concat(header, p.KeyNames)}
	textual := make([]bool, figures+max(p.Width(), len(p.KeyNames)))
	for i := range p.Rows {
		line := p.figures(&p.Rows[i])
		for _, key := range p.Rows[i].Keys {
			textual[len(line)] = textual[len(line)] || key.Kind == value.KindString
			line = append(line, "")
			if key.Stack == nil {
				line[len(line)-1] = Key(key)
			}
		}
		grid = append(grid, line)
	}
	first := 0
	if figures == 1 && len(p.KeyNames) == 0 {
		first = 1 // the header would say nothing
	}
	lines := align(grid[first:], textual)
	if first == 0 {
		p.add(p.paint(faint, lines[0]))
		lines = lines[1:]
	}
	for i, line := range lines {
		p.add(line)
		p.stacks(&p.Rows[i])
	}
}

// align pads the cells of a grid into indented lines. Textual columns are flush left, and the others flush right.
func align(grid [][]string, textual []bool) []string {
	widths := make([]int, len(textual))
	for _, cells := range grid {
		for i, cell := range cells {
			widths[i] = max(widths[i], min(runewidth.StringWidth(cell), maxPadding))
		}
	}
	lines := make([]string, len(grid))
	for row, cells := range grid {
		for i, cell := range cells {
			switch {
			case widths[i] == 0:
			case textual[i]:
				lines[row] += "  " + runewidth.FillRight(cell, widths[i])
			default:
				lines[row] += "  " + runewidth.FillLeft(cell, widths[i])
			}
		}
		lines[row] = strings.TrimRight(lines[row], " ")
	}
	return lines
}

func (p *page) histogram(title string, row *agg.Row) {
	var keys []string
	for i, key := range row.Keys {
		if key.Stack == nil && i < len(p.KeyNames) {
			keys = append(keys, p.KeyNames[i]+"="+Key(key))
		} else if key.Stack == nil {
			keys = append(keys, Key(key))
		}
	}
	if keys != nil {
		title += " [" + strings.Join(keys, ", ") + "]"
	}
	if p.begun {
		p.add("")
	}
	percentile := func(at float64) string { return Quantity(row.Percentile(at), p.Unit) }
	if row.Fractions {
		percentile = func(at float64) string { return estimate(row.Percentile(at).Float(), p.Unit) }
	}
	p.add(title + ": " + p.summary(row))
	p.stacks(row)

	buckets := squeeze(row.Buckets(p.Linear))
	grid := make([][]string, len(buckets))
	for i, b := range buckets {
		grid[i] = []string{p.interval(b, row.Fractions), row.Bounds.Count.Mark() + fmt.Sprint(b.Count)}
	}
	most := slices.MaxFunc(buckets, func(a, b agg.Bucket) int { return cmp.Compare(a.Count, b.Count) }).Count
	for i, line := range align(grid, []bool{true, false}) {
		length := int(math.Ceil(barWidth * (float64(buckets[i].Count) / float64(most))))
		p.add(line + " |" + p.paint(cyan, strings.Repeat("#", length)))
	}
	mark := row.Bounds.Rest.Mark()
	p.add(fmt.Sprintf("  p50 %s, p90 %s, p99 %s", mark+percentile(50), mark+percentile(90), mark+percentile(99)))
}

// squeeze joins each long run of empty buckets into one. It does not join across zero, where the closed end changes.
func squeeze(buckets []agg.Bucket) (kept []agg.Bucket) {
	for len(buckets) > 0 {
		first := buckets[0]
		run := slices.IndexFunc(buckets, func(b agg.Bucket) bool { return b.Count > 0 || b.Mirrored != first.Mirrored })
		if run <= maxEmpty {
			run = 1
		}
		first.High = buckets[run-1].High
		kept, buckets = append(kept, first), buckets[run:]
	}
	return kept
}

// interval formats a bucket, as its one value where it can hold only one.
func (p *page) interval(b agg.Bucket, fractions bool) string {
	exact := p.Linear.Step != 0
	low, high, single := edge(b.Low, p.Unit, exact), edge(b.High, p.Unit, exact), b.High-b.Low == 1 && !fractions
	switch {
	case single && b.Mirrored:
		return high
	case single:
		return low
	case math.IsInf(b.Low, -1) || b.Mirrored && b.High == 0:
		return "(" + low + ", " + high + ")"
	case b.Mirrored:
		return "(" + low + ", " + high + "]"
	}
	return "[" + low + ", " + high + ")"
}
