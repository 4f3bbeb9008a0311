package sites

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/target/image"
)

// Line is a line of source.
type Line struct {
	File   string
	Number int
}

func lineOf(row dwarf.Row) Line { return Line{row.File, row.Line} }

func (l Line) String() string { return path.Base(l.File) + ":" + strconv.Itoa(l.Number) }

// Span is the source of one function, or of a whole file, with the machine functions that hold its code.
type Span struct {
	// Func is empty for a file.
	Func string
	// First is the line that declares the function.
	First Line

	funcs   []*image.Func
	origins map[dwarf.DIE]bool
	copies  []Copy
}

// Spans returns the functions that a spec names, or else the source files.
func (f *Finder) Spans(s spec.Spec) ([]*Span, error) {
	if !f.Image.HasLines() {
		return nil, fmt.Errorf("%s, so it has no lines; build with -g, or probe a function or an address%s", f.Image.Lacks(nil), f.Image.LookedFor(nil))
	}
	name := s.Name.Text()
	isPath := strings.ContainsAny(name, "./")
	if isPath {
		if spans := f.fileSpans(name); spans != nil {
			return spans, nil
		}
	}
	copies, err := f.Copies(s)
	if err != nil && isPath && len(path.Ext(name)) <= len(".cpp") {
		var files []string
		for _, file := range f.Image.SourceFiles() {
			files = append(files, path.Base(file))
		}
		return nil, fmt.Errorf("no code in %s comes from a file %q%s", f.Image.Name, name, suggest.Nearest(path.Base(name), files))
	} else if err != nil {
		return nil, err
	}
	byLine := map[Line]*Span{}
	var spans []*Span
	for _, c := range copies {
		first := c.declared()
		if rows := c.Fn.Rows(); first.Number == 0 && len(rows) > 0 && c.GoCall == nil {
			first = lineOf(c.Fn.RowAt(c.Fn.Entry))
		}
		if c.IFunc || first.Number == 0 {
			continue
		}
		span := byLine[first]
		if span == nil {
			span = &Span{Func: c.Name, First: first, origins: map[dwarf.DIE]bool{}}
			byLine[first], spans = span, append(spans, span)
		}
		if span.origins[c.Scope.Origin()], span.copies = true, append(span.copies, c); !slices.Contains(span.funcs, c.Fn) {
			span.funcs = append(span.funcs, c.lineHolder())
		}
	}
	if spans == nil {
		return nil, fmt.Errorf("%s has no lines in the debug information of %s%s", name, f.Image.Name, f.Image.LookedFor(copies[0].Fn))
	}
	return spans, nil
}

func (f *Finder) fileSpans(name string) []*Span {
	var spans []*Span
	for _, file := range f.Image.SourceFilesLike(name) {
		if spec.SameFile(name, file) {
			spans = append(spans, &Span{First: Line{file, 0}})
		}
	}
	return spans
}

// funcsWithLine returns the machine functions that may have code for a line of the span, or for any line if number is
// 0.
func (f *Finder) funcsWithLine(span *Span, number int) []*image.Func {
	if span.Func != "" {
		return span.funcs
	}
	return f.Image.FuncsWith(span.First.File, number)
}

// Probeable returns the numbers of the lines of a span that have code, in order.
func (f *Finder) Probeable(span *Span) []int {
	numbers := map[int]bool{}
	if span.Func != "" {
		numbers[span.First.Number] = true
	}
	for _, fn := range f.funcsWithLine(span, 0) {
		stmts := fn.HasMarkers() || fn.IsGo()
		for _, row := range fn.Rows() {
			if row.File == span.First.File && row.Line > span.First.Number && !numbers[row.Line] && (row.IsStmt || !stmts) &&
				(span.Func == "" || span.origins[f.scopeOfRow(fn, row).Origin()]) {
				numbers[row.Line] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(numbers))
}

// lineAnchors returns the anchors of one line of a span. The line that declares a function stands for its entry.
func (f *Finder) lineAnchors(span *Span, number int, s spec.Spec) ([]Anchor, error) {
	if span.Func != "" && number == span.First.Number {
		return f.entriesOf(span.copies, s)
	}
	line := Line{span.First.File, number}
	var anchors []Anchor
	for _, fn := range f.funcsWithLine(span, number) {
		if err := f.Err(); err != nil {
			return nil, err
		}
		find := f.instLine
		if fn.HasMarkers() {
			find = f.stmtLine
		}
		found, err := find(fn, line)
		if err != nil {
			return nil, err
		}
		for _, a := range found {
			if span.Func == "" || span.origins[a.Scope.Origin()] {
				a.Func, a.File, a.Line = fn.Name(a.Scope), line.File, line.Number
				a.When = predicateOf(fn, a.At, line)
				if fn.IsRearranged() {
					a.AddCaveat(Caveat{Bound: movedLine})
				}
				anchors = append(anchors, a)
			}
		}
	}
	return withoutAsyncGlue(anchors), nil
}

func (f *Finder) line(s spec.Spec) ([]Anchor, error) {
	spans, err := f.Spans(s)
	if err != nil {
		return nil, err
	}
	var anchors []Anchor
	for _, span := range spans {
		found, err := f.lineAnchors(span, span.First.Number+s.Line, s)
		if err != nil {
			return nil, err
		}
		anchors = append(anchors, found...)
	}
	if anchors != nil {
		return anchors, nil
	}
	span := spans[0]
	numbers := f.Probeable(span)
	at, _ := slices.BinarySearch(numbers, span.First.Number+s.Line)
	var nearest []string
	for _, n := range numbers[max(0, at-1):min(len(numbers), at+1)] {
		if n != span.First.Number+s.Line {
			nearest = append(nearest, fmt.Sprintf("%s:%d", s.Name.Text(), n-span.First.Number))
		}
	}
	missing := fmt.Sprintf("%s:%d", s.Name.Text(), s.Line)
	if span.Func != "" {
		missing += fmt.Sprintf(", which is %v,", Line{span.First.File, span.First.Number + s.Line})
	}
	if nearest == nil {
		return nil, fmt.Errorf("%s has no code in %s, nor has any line near it", missing, f.Image.Name)
	}
	return nil, fmt.Errorf("%s has no code; the nearest that can be probed: %s", missing, strings.Join(nearest, " and "))
}

func (f *Finder) pattern(s spec.Spec) ([]Anchor, error) {
	spans, err := f.Spans(s)
	if err != nil {
		return nil, err
	}
	var anchors []Anchor
	for _, span := range spans {
		text, err := f.SourceLines(span.First.File)
		if err != nil {
			return nil, err
		}
		for _, number := range f.Probeable(span) {
			if number <= len(text) && s.Pattern.MatchSource(text[number-1]) {
				found, err := f.lineAnchors(span, number, s)
				if err != nil {
					return nil, err
				}
				anchors = append(anchors, found...)
			}
		}
	}
	if anchors == nil {
		return nil, fmt.Errorf("no line of %s that has code matches %q; \"probescript lines\" shows those that have", s.Name.Text(), string(s.Pattern))
	}
	return anchors, nil
}
