package flame

import (
	"fmt"
	"hash/crc32"
	"html"
	"io"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/mattn/go-runewidth"

	"probescript/internal/agg"
	"probescript/internal/bound"
	"probescript/internal/render"
	"probescript/lua/internal/output/chart"
)

// The layout, in pixels.
const (
	pageWidth  = 1200
	margin     = 10
	graphWidth = pageWidth - 2*margin
	heading    = 56
	rowHeight  = 18
	padding    = 3
	glyphWidth = 7.25 // of the 12-pixel monospaced fonts, the widest
	leastWidth = 0.5  // a narrower box is not drawn
)

// opening has no script and refers to no other file.
const opening = `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" style="background:#fff">
<style>
text { font: 12px monospace; fill: #1a1a1a; white-space: pre; pointer-events: none }
.name { font: bold 17px sans-serif }
.about { font: 12px sans-serif; fill: #555 }
g:hover rect { stroke: #000 }
</style>
<text class="name" x="%[3]d" y="24">%[4]s</text>
<text class="about" x="%[3]d" y="42">%[5]s</text>
`

// box is a function, as reached through the boxes above it.
type box struct {
	weight  agg.Number
	bound   bound.Kind
	callees map[string]*box
}

// weighed is a row, with its levels. A handle takes half the room of a string.
type weighed struct {
	weight agg.Number
	bound  bound.Kind
	levels []unique.Handle[string]
}

func weigh(s *agg.Snapshot) (rows []*weighed, total agg.Number) {
	for i := range s.Rows {
		row := &weighed{weight: s.Weight(&s.Rows[i].Cells), bound: s.WeightBound(s.Rows[i].Bounds)}
		if row.weight.Float() <= 0 {
			break
		}
		if row.bound == bound.Exact && s.Dropped > 0 { // a stack that was left out may lead through any box
			row.bound = s.WeightBound(s.Whole)
		}
		names := levels(s.Rows[i].Keys)
		row.levels = make([]unique.Handle[string], len(names))
		for at, name := range names {
			row.levels[at] = unique.Make(name)
		}
		rows, total = append(rows, row), total.Plus(row.weight)
	}
	return rows, total
}

// newBox returns the box of the rows that share so many levels. One that weighs less than least gets no callees, since
// most frames of many distinct stacks lie in boxes that are not drawn.
func newBox(rows []*weighed, shared int, least float64) *box {
	b, groups := &box{callees: map[string]*box{}}, map[string][]*weighed{}
	for _, row := range rows {
		b.weight, b.bound = b.weight.Plus(row.weight), max(b.bound, row.bound)
		if shared < len(row.levels) {
			name := row.levels[shared].Value()
			groups[name] = append(groups[name], row)
		}
	}
	if b.weight.Float() >= least {
		for name, group := range groups {
			b.callees[name] = newBox(group, shared+1, least)
		}
	}
	return b
}

// depth counts the levels of boxes that weigh at least so much.
func (b *box) depth(least float64) (levels int) {
	if b.weight.Float() < least {
		return 0
	}
	for _, callee := range b.callees {
		levels = max(levels, callee.depth(least))
	}
	return levels + 1
}

type graph struct {
	w    io.Writer
	unit string
	// total is the root's weight, and least that of the narrowest box that is drawn.
	total, least float64
}

// writeSVG draws the stacks that weigh more than 0, with callees in the order of their names. The root is at the top,
// where a browser opens the page: deep stacks would otherwise fill the first screen with the blank around their tips.
func writeSVG(w io.Writer, s *agg.Snapshot) error {
	rows, total := weigh(s)
	least := total.Float() * leastWidth / graphWidth
	root := newBox(rows, 0, least)
	root.bound = s.WeightBound(s.Whole)
	g := graph{w, s.Unit, root.weight.Float(), least}
	about := root.bound.Mark() + chart.Quantity(root.weight, s.Unit) + " in all. Callers are above their callees; point at a box for its share."
	if g.total == 0 {
		about = "Nothing was recorded."
	}
	notes := chart.Notes(s)
	top := heading + rowHeight*len(notes)
	height := top + rowHeight*root.depth(least) + margin
	fmt.Fprintf(w, opening, pageWidth, height, margin, html.EscapeString(render.Escape(s.Name)), html.EscapeString(about))
	for i, note := range notes {
		fmt.Fprintf(w, `<text class="about" x="%d" y="%d">(%s)</text>`+"\n", margin, heading+rowHeight*i+padding, html.EscapeString(note))
	}
	if g.total > 0 {
		g.draw("all", root, margin, top)
	}
	_, err := io.WriteString(w, "</svg>\n")
	return err
}

// draw draws a box and those below it, and returns its width.
func (g graph) draw(name string, b *box, x float64, y int) float64 {
	share := b.weight.Float() / g.total
	width := share * graphWidth
	if b.weight.Float() < g.least {
		return width
	}
	title := fmt.Sprintf("%s (%s, %.2f%%)", name, b.bound.Mark()+chart.Quantity(b.weight, g.unit), 100*share)
	fmt.Fprintf(g.w, `<g><title>%s</title><rect x="%.2f" y="%d" width="%.2f" height="%d" rx="2" fill="%s"/>`,
		html.EscapeString(title), x, y, width-min(1, width/4), rowHeight-1, colour(name))
	if room := int((width - 2*padding) / glyphWidth); room >= 3 {
		fmt.Fprintf(g.w, `<text x="%.2f" y="%d">%s</text>`, x+padding, y+rowHeight-5, html.EscapeString(runewidth.Truncate(name, room, "…")))
	}
	fmt.Fprintln(g.w, "</g>")
	for _, callee := range slices.Sorted(maps.Keys(b.callees)) {
		x += g.draw(callee, b.callees[callee], x, y+rowHeight)
	}
	return width
}

// colour gives a name the same warm colour wherever it stands, and grey to what is no function.
func colour(name string) string {
	if name == "all" || strings.HasPrefix(name, "[") {
		return "#d4d4d4"
	}
	hash := crc32.ChecksumIEEE([]byte(name))
	return fmt.Sprintf("#%02x%02x%02x", 240+hash%16, 135+hash>>8%90, 75+hash>>16%40)
}
