package resolver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/sites"
)

// SourceLine is a line of a function or a file.
type SourceLine struct {
	// Func is empty where a file was asked for.
	Func, File string
	Line       int
	// Text is empty if the source was not found.
	Text string
	// Number is what to write after the colon of a spec: it counts from the declaration of Func, if there is one.
	Number    int
	Probeable bool
}

// around is how many lines are shown on each side of one that a spec names.
const around = 5

// Lines returns the source of the functions or files that q.Spec names. A line in the spec narrows that to its
// neighbours, and a pattern to its matches. Without the source it warns, and returns only the lines that have code.
func (r *Resolver) Lines(q Query) (lines []SourceLine, warnings []string, err error) {
	defer r.lockAndCatchSIGBUS(&err)()
	s, err := spec.Parse(q.Spec)
	if err != nil {
		return nil, nil, err
	}
	if s.Kind != spec.Entry && s.Kind != spec.Line && s.Kind != spec.Pattern {
		return nil, nil, errors.New(`lines takes a function or a source file, as in "tst:f", "tst:tst.c" or "tst:tst.c:42"`)
	}
	warnings, err = r.eachTarget(s.Target, q.Programs, func(t target) error {
		spans, err := t.Spans(s)
		before := len(lines)
		for _, span := range spans {
			lines = append(lines, t.linesOf(span, s)...)
		}
		switch {
		case err != nil || len(lines) > before:
			return err
		case s.Kind == spec.Entry:
			return fmt.Errorf("no line of %s has code in %s", s.Name.Text(), t.name)
		}
		_, err = t.Find(s) // it says what is near
		return cmp.Or(err, errors.New("no line matches"))
	})
	return lines, warnings, err
}

func (t target) linesOf(span *sites.Span, s spec.Spec) []SourceLine {
	text, err := t.SourceLines(span.First.File)
	if err != nil && !slices.Contains(t.Warnings, err.Error()) {
		t.Warnings = append(t.Warnings, err.Error())
	}
	numbers := t.Probeable(span)
	first, last := max(1, span.First.Number), math.MaxInt
	if span.Func != "" {
		last = numbers[len(numbers)-1]
	}
	if s.Kind == spec.Line {
		first, last = max(first, span.First.Number+s.Line-around), min(last, span.First.Number+s.Line+around)
	}
	probeable := map[int]bool{}
	for n := first; n <= min(last, len(text)); n++ {
		probeable[n] = false
	}
	for _, n := range numbers {
		probeable[n] = true
	}
	var lines []SourceLine
	for _, n := range slices.Sorted(maps.Keys(probeable)) {
		line := SourceLine{Func: span.Func, File: span.First.File, Line: n, Number: n - span.First.Number, Probeable: probeable[n]}
		if first <= n && n <= len(text) {
			line.Text = text[n-1]
		}
		if first <= n && n <= last && (s.Kind != spec.Pattern || s.Pattern.MatchSource(line.Text)) {
			lines = append(lines, line)
		}
	}
	return lines
}
