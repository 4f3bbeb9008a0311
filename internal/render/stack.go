package render

import "probescript/internal/value"

// stack appends a frame a line, and then why the stack was cut, if it was. After other text the lines are indented.
func stack(b []byte, v value.Value) []byte {
	margin, before := "\n    ", "\n    "
	if len(b) == 0 {
		margin, before = "\n", ""
	}
	for item := range value.Frames(v) {
		b, before = frame(append(b, before...), item), margin
	}
	if v.Why.Code != "" {
		b = append(Bare(append(append(b, before...), "... (truncated: "...), v.Why.Sentence), ')')
	}
	return b
}

// frame appends "f at /src/t.c:12". An address stands for a name that is not known, and a program for a line.
func frame(b []byte, v *value.Value) []byte {
	part := func(name string) value.Value {
		for _, m := range v.Members {
			if m.Name == name {
				return m.Value
			}
		}
		return value.Value{}
	}
	if name := part("func").Text; name != "" {
		b = Bare(b, name)
	} else {
		b = Text(b, part("address"))
	}
	if file, line := part("file").Text, part("line"); file != "" && line.Kind != value.KindAbsent {
		return Text(append(Bare(append(b, " at "...), file), ':'), line)
	}
	if target := part("target").Text; target != "" {
		b = Bare(append(b, " in "...), target)
	}
	return b
}
