// Package flame saves an aggregation that is keyed by stacks: as folded stacks, as a flame graph (svg.go), or as a
// pprof profile (pprof.go). A stack weighs its count in a count, and its sum in any other kind. save.go writes the
// file.
package flame

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"probescript/internal/agg"
	"probescript/internal/bound"
	"probescript/internal/render"
	"probescript/internal/value"
	"probescript/lua/internal/output/chart"
)

// frame is a call, with names that are safe to show.
type frame struct {
	name, file string
	line       int64
}

// frames returns a stack's calls, innermost first. One without a name takes that of its program or library.
func frames(stack value.Value) []frame {
	list := make([]frame, 0, value.Depth(stack)+1)
	for item := range value.Frames(stack) {
		var f frame
		var target string
		for _, m := range item.Members {
			switch m.Name {
			case "func":
				f.name = m.Value.Text
			case "file":
				f.file = m.Value.Text
			case "line":
				f.line = int64(m.Value.Bits)
			case "target":
				target = m.Value.Text
			}
		}
		if f.name == "" && target != "" {
			f.name = "[" + filepath.Base(target) + "]"
		} else if f.name == "" {
			f.name = "[unknown]"
		}
		list = append(list, frame{render.Escape(f.name), render.Escape(f.file), f.line})
	}
	if stack.Why.Code != "" {
		list = append(list, frame{name: "[truncated]"})
	}
	return list
}

// levels returns the names from the root up: the keys that are not stacks, and then the calls of those that are.
func levels(keys []value.Value) []string {
	var plain, calls []string
	for _, key := range keys {
		if key.Stack == nil {
			plain = append(plain, chart.Key(key))
			continue
		}
		for _, f := range slices.Backward(frames(key)) {
			calls = append(calls, f.name)
		}
	}
	if len(plain)+len(calls) == 0 {
		return []string{"[no stack]"}
	}
	return append(plain, calls...)
}

// Fold formats keys as one line, from the root up, with semicolons between the levels and none within them.
func Fold(keys ...value.Value) string {
	names := levels(keys)
	for i, name := range names {
		names[i] = strings.ReplaceAll(name, ";", `\x3b`)
	}
	return strings.Join(names, ";")
}

// lostName is that of the stack which stands for the events that were lost.
const lostName = "[lost]"

func level(text string) value.Value { return value.Value{Kind: value.KindString, Text: text} }

// writeFolded writes a line for each stack that weighs more than 0. Stacks that differ only in their lines are one.
// The format has no comments, so each other note on the figures is a stack that weighs nothing.
func writeFolded(w io.Writer, s *agg.Snapshot) error {
	weights := map[string]agg.Number{}
	for i := range s.Rows {
		line := Fold(s.Rows[i].Keys...)
		weights[line] = weights[line].Plus(s.Weight(&s.Rows[i].Cells))
	}
	for _, line := range slices.Sorted(maps.Keys(weights)) {
		if weights[line].Float() > 0 {
			fmt.Fprintln(w, line, weights[line])
		}
	}
	if s.Lost > 0 {
		fmt.Fprintln(w, lostName, s.Lost)
	}
	if kind := s.WeightBound(s.Whole); kind != bound.Exact {
		for _, note := range chart.Notes(s) {
			if note != bound.Loss(s.Lost).Why {
				fmt.Fprintln(w, Fold(level("["+kind.String()+"]"), level(note)), 0)
			}
		}
	}
	return nil
}
