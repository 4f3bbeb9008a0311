package render

import (
	"encoding/base64"
	"iter"
	"math"
	"strconv"
	"unicode"
	"unicode/utf8"

	"probescript/internal/value"
)

// exact is the greatest integer up to which a reader that keeps numbers as doubles loses none (RFC 8259, section 6).
const exact = 1 << 53

// JSON appends v. Pointers are hexadecimal strings, integers past 2^53 decimal strings, floats that are not finite
// "nan", "inf" and "-inf", bytes that are not UTF-8 {"base64": ...}, and absent values null. The items of a struct
// get the names "1", "2" and so on.
func JSON(b []byte, v value.Value) []byte {
	switch v.Kind {
	case value.KindAbsent:
		return append(b, "null"...)
	case value.KindString, value.KindEnum:
		return JSONString(b, v.Text)
	case value.KindList:
		b = append(b, '[')
		for item := range value.Frames(v) { // or the items of any other list
			b = JSON(comma(b), *item)
		}
		return append(b, ']')
	case value.KindStruct:
		b = append(b, '{')
		for i, item := range v.Items {
			b = JSON(key(b, strconv.Itoa(i+1)), item)
		}
		for _, m := range v.Members {
			b = JSON(key(b, m.Name), m.Value)
		}
		return append(b, '}')
	case value.KindMap:
		return jsonMap(b, v)
	case value.KindFloat:
		if f := math.Float64frombits(v.Bits); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return strconv.AppendFloat(b, f, 'g', -1, 64)
		}
	case value.KindInt:
		if n := int64(v.Bits); -exact <= n && n <= exact {
			return Text(b, v)
		}
	case value.KindUint, value.KindBool:
		if v.Bits <= exact {
			return Text(b, v)
		}
	}
	return append(Text(append(b, '"'), v), '"')
}

// JSONPieces yields the JSON of a struct that has only members, in pieces of about size bytes or more. They end between the
// items of its lists, and each lasts only until the next.
func JSONPieces(v value.Value, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		b := []byte{'{'}
		for _, m := range v.Members {
			if b = key(b, m.Name); m.Value.Kind != value.KindList {
				b = JSON(b, m.Value)
				continue
			}
			b = append(b, '[')
			for _, item := range m.Value.Expanded().Items {
				if b = comma(b); len(b) >= size {
					if !yield(b) {
						return
					}
					b = b[:0]
				}
				b = JSON(b, item)
			}
			b = append(b, ']')
		}
		yield(append(b, '}'))
	}
}

// jsonMap appends a map as an object whose names are its keys. No name can hold a string that is not UTF-8, so a map with
// such a key is a list of {"key": ..., "value": ...}.
func jsonMap(b []byte, v value.Value) []byte {
	start := len(b)
	b = append(b, '{')
	for k, item := range v.Entries() {
		switch {
		case !utf8.ValidString(k.Text):
			b = append(b[:start], '[')
			for k, item := range v.Entries() {
				b = append(JSON(append(JSON(append(comma(b), `{"key":`...), k), `,"value":`...), item), '}')
			}
			return append(b, ']')
		case k.Kind == value.KindString || k.Kind == value.KindEnum:
			b = JSON(key(b, k.Text), item)
		default:
			b = JSON(key(b, string(Text(nil, k))), item)
		}
	}
	return append(b, '}')
}

// key appends the name of the next member of the object that b ends in, with its comma and colon.
func key(b []byte, name string) []byte { return append(quote(comma(b), name), ':') }

// JSONString appends s as a string, or as {"base64": ...} if it is not UTF-8.
func JSONString(b []byte, s string) []byte {
	if utf8.ValidString(s) {
		return quote(b, s)
	}
	return append(base64.StdEncoding.AppendEncode(append(b, `{"base64":"`...), []byte(s)), `"}`...)
}

func comma(b []byte) []byte {
	if last := b[len(b)-1]; last == '{' || last == '[' {
		return b
	}
	return append(b, ',')
}

// quote appends a JSON string. Unlike encoding/json it also escapes DEL and the C1 controls, on which terminals act.
func quote(b []byte, s string) []byte {
	const digits = "0123456789abcdef"
	b = append(b, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r == '\n':
			b = append(b, `\n`...)
		case r == '\t':
			b = append(b, `\t`...)
		case unicode.IsControl(r):
			b = append(b, '\\', 'u', '0', '0', digits[r>>4], digits[r&15])
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}
