package lua

import (
	"fmt"
	"strings"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
	"probescript/internal/value"
)

// The format functions print listings, without a last newline. A script may have changed a listing, so they assume
// nothing about it.

func get(v value.Value, name string) value.Value {
	found, _ := part(v, lua.LString(name))
	return found
}

// cell formats a member for a terminal. An absent one is empty.
func cell(v value.Value, name string) string {
	switch m := get(v, name); m.Kind {
	case value.KindAbsent:
		return ""
	case value.KindString:
		return render.Escape(m.Text)
	default:
		return string(render.Text(nil, m))
	}
}

func isSet(v value.Value, name string) bool { return get(v, name).Bits != 0 }

func fileAndLine(v value.Value) string { return strings.Trim(cell(v, "file")+":"+cell(v, "line"), ":") }

// columns aligns rows of equal length. A very wide cell does not widen its column.
func columns(margin string, rows [][]string) (lines []string) {
	const widest = 48
	widths := map[int]int{}
	for _, row := range rows {
		for i, text := range row {
			widths[i] = max(widths[i], min(widest, utf8.RuneCountInString(text)))
		}
	}
	for _, row := range rows {
		line := margin
		for i, text := range row {
			if widths[i] > 0 {
				line += fmt.Sprintf("%-*s  ", widths[i], text)
			}
		}
		lines = append(lines, strings.TrimRight(line, " "))
	}
	return lines
}

func formatList(list value.Value) string {
	var rows [][]string
	for _, one := range list.Items {
		var notes []string
		switch {
		case isSet(one, "ifunc"):
			notes = append(notes, "IFUNC")
		case isSet(one, "inlined") && isSet(one, "address"):
			notes = append(notes, "also inlined")
		case isSet(one, "inlined"):
			notes = append(notes, "only inlined")
		}
		for _, operand := range get(one, "operands").Items {
			notes = append(notes, render.Escape(operand.Text))
		}
		rows = append(rows, []string{cell(one, "name"), cell(one, "address"), fileAndLine(one), strings.Join(notes, " ")})
	}
	return strings.Join(columns("", rows), "\n")
}

func formatLines(list value.Value) string {
	var lines []string
	var last value.Value
	for i, line := range list.Items {
		name := cell(line, "func")
		begins := get(line, "line").Bits <= get(last, "line").Bits || cell(line, "number") == "0"
		if i == 0 || begins || name != cell(last, "func") || cell(line, "file") != cell(last, "file") {
			lines = append(lines, strings.TrimPrefix(name+" at "+fileAndLine(line), " at "))
		}
		// The margin is as wide as a tab stop, so that the source keeps its shape.
		lines = append(lines, strings.TrimRight(fmt.Sprintf("%6s  %s", cell(line, "number"), render.Lines(nil, get(line, "text").Text)), " "))
		last = line
	}
	return strings.Join(lines, "\n")
}

func formatVars(list value.Value) string {
	var lines []string
	for _, site := range list.Items {
		heading := fmt.Sprintf("%s at %s:%s", cell(site, "func"), cell(site, "target"), cell(site, "address"))
		if cell(site, "target") == "tracepoint" {
			heading = "tracepoint " + cell(site, "func")
		}
		if isSet(site, "inlined") {
			heading += ", inlined"
		}
		var rows [][]string
		for _, v := range get(site, "vars").Items {
			place := cell(v, "place")
			if !isSet(v, "readable") {
				place = "not readable: " + place
			}
			rows = append(rows, []string{cell(v, "name"), cell(v, "type"), place})
		}
		lines = append(append(lines, strings.TrimSuffix(heading+", "+fileAndLine(site), ", ")), columns("  ", rows)...)
	}
	return strings.Join(lines, "\n")
}

func formatType(t value.Value) string {
	heading := cell(t, "name")
	if size := get(t, "size"); size.Kind != value.KindAbsent {
		heading += ", " + plural(size.Bits, "byte")
	}
	if get(t, "contents").Kind != value.KindAbsent {
		heading += ", shown as " + cell(t, "contents")
	}
	var rows [][]string
	for _, m := range get(t, "members").Items {
		offset, kind := cell(m, "offset"), cell(m, "type")
		if isSet(m, "bits") {
			offset, kind = offset+"."+cell(m, "bit"), kind+" : "+cell(m, "bits")
		}
		rows = append(rows, []string{offset, cell(m, "name"), kind})
	}
	for _, e := range get(t, "enumerators").Members {
		rows = append(rows, []string{string(render.Text(nil, e.Value)), render.Escape(e.Name)})
	}
	return strings.Join(append([]string{heading}, columns("  ", rows)...), "\n")
}

// formatDefinitions escapes nothing: the kernel must get the path as it is, and tracefs.Define refuses control characters.
func formatDefinitions(list value.Value) string {
	var lines []string
	for _, d := range list.Items {
		lines = append(lines, get(d, "text").Text)
	}
	return strings.Join(lines, "\n")
}
