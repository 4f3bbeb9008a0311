// Package render spells the values of a traced program, as text for a terminal and as JSON.
//
// Whatever bytes a value, a name or an error holds, the result is valid UTF-8, and has no control character but
// the newlines and tabs of its layout.
package render

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"probescript/internal/value"
)

// Text appends v on one line: pointers in hexadecimal, strings quoted, an absent value as its code in angle brackets,
// and "..." where something was cut.
func Text(b []byte, v value.Value) []byte {
	switch v.Kind {
	case value.KindAbsent:
		if v.Why.Code == "" {
			return append(b, "nil"...)
		}
		return append(append(append(b, '<'), v.Why.Code...), '>')
	case value.KindInt:
		return strconv.AppendInt(b, int64(v.Bits), 10)
	case value.KindUint:
		return strconv.AppendUint(b, v.Bits, 10)
	case value.KindPointer:
		return strconv.AppendUint(append(b, "0x"...), v.Bits, 16)
	case value.KindFloat:
		return float(b, math.Float64frombits(v.Bits))
	case value.KindBool:
		return strconv.AppendBool(b, v.Bits != 0)
	case value.KindEnum:
		return Bare(b, v.Text)
	case value.KindString:
		b = strconv.AppendQuote(b, v.Text)
		if v.Why.Code == value.CodeTruncated {
			b = append(b, "..."...)
		}
		return b
	default:
		if v.Stack != nil {
			return stack(b, v)
		}
		return append(parts(append(b, '{'), v, ", ", Text), '}')
	}
}

// Block appends v as Text does, but gives each part of a struct or list a line of its own where the whole is long.
func Block(b []byte, v value.Value) []byte { return block(b, v, "\n") }

// block is Block for a value whose lines start with margin.
func block(b []byte, v value.Value, margin string) []byte {
	const width = 100
	line := Text(b, v)
	if len(line)-len(b)+len(margin) <= width || len(v.Items)+len(v.Members) == 0 || v.Stack != nil {
		return line
	}
	inner := margin + "  "
	b = parts(append(append(b, '{'), inner...), v, ","+inner, func(b []byte, part value.Value) []byte {
		return block(b, part, inner)
	})
	return append(append(b, margin...), '}')
}

// parts appends the items and then the members of v, with a separator between them.
func parts(b []byte, v value.Value, separator string, spell func([]byte, value.Value) []byte) []byte {
	start := len(b)
	for i, item := range v.Items {
		if v.Kind == value.KindMap && i%2 == 0 {
			b = append(Key(b, item), '=')
		} else {
			b = append(spell(b, item), separator...)
		}
	}
	for _, m := range v.Members {
		b = append(spell(append(Bare(b, m.Name), '='), m.Value), separator...)
	}
	if v.Why.Code == value.CodeTruncated {
		return append(b, "..."...)
	}
	return b[:max(start, len(b)-len(separator))]
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// IsName reports whether a text is spelled as a name is in Lua.
func IsName(text string) bool { return identifier.MatchString(text) }

// Key appends a key as a table constructor has it: bare if it is a name, and otherwise in brackets.
func Key(b []byte, key value.Value) []byte {
	if IsName(key.Text) {
		return append(b, key.Text...)
	}
	return append(Text(append(b, '['), key), ']')
}

// Bare appends a name without quotes, and escapes only what a terminal would not show as text.
func Bare(b []byte, name string) []byte {
	for {
		end := 0
		for end < len(name) && name[end] >= ' ' && name[end] <= '~' {
			end++
		}
		b, name = append(b, name[:end]...), name[end:]
		if name == "" {
			return b
		}
		for end = 0; end < len(name) && (name[end] < ' ' || name[end] > '~'); {
			end++
		}
		start := len(b)
		b = strconv.AppendQuote(b, name[:end])
		b, name = append(b[:start], b[start+1:len(b)-1]...), name[end:]
	}
}

// Escape returns a name as Bare spells it.
func Escape(name string) string {
	if escaped := Bare(make([]byte, 0, 128), name); string(escaped) != name {
		return string(escaped)
	}
	return name
}

// Lines appends text as Bare does, but keeps its newlines and tabs.
func Lines(b []byte, text string) []byte {
	for {
		end := strings.IndexAny(text, "\n\t")
		if end < 0 {
			return Bare(b, text)
		}
		b, text = append(Bare(b, text[:end]), text[end]), text[end+1:]
	}
}

// float appends f as Lua's tostring does.
func float(b []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(b, "nan"...)
	case math.IsInf(f, 1):
		return append(b, "inf"...)
	case math.IsInf(f, -1):
		return append(b, "-inf"...)
	}
	return strconv.AppendFloat(b, f, 'g', 14, 64)
}

// Seconds appends a count of nanoseconds as seconds, to the microsecond.
func Seconds(b []byte, nanoseconds uint64) []byte {
	b = strconv.AppendUint(b, nanoseconds/1e9, 10)
	point := len(b)
	b = strconv.AppendUint(b, 1e6+nanoseconds%1e9/1e3, 10) // the leading 1 keeps the zeros, and becomes the point
	b[point] = '.'
	return b
}
