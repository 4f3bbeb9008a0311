package plan

import (
	"encoding/binary"
	"fmt"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"probescript/internal/value"
)

// WideText is a Bytes capture that holds a string in UTF-16 or UTF-32. Its value is in UTF-8.
type WideText struct {
	Text
	// Unit is the size of a code unit, 2 or 4.
	Unit int
	// MaxString bounds the bytes of the result.
	MaxString int
}

// Decode implements Shape.
func (w WideText) Decode(r Record) value.Value {
	data, fault := w.bytes(r)
	if fault != OK && fault != Truncated {
		return w.absent(fault)
	}
	var text []byte
	for len(data) >= w.Unit {
		c, size := w.next(data)
		if c == 0 && w.UntilNUL {
			fault = OK
			break
		}
		data = data[size:]
		if fault == Truncated && len(data) == 0 && utf16.IsSurrogate(c) { // the cut fell inside a pair
			break
		}
		if !utf8.ValidRune(c) {
			return value.Value{Why: value.Reason{Code: value.CodeUnreadable,
				Sentence: fmt.Sprintf("it is not UTF-%d, since it holds %#x; capture its units, as in \"s[:8]:x%[1]d\"", 8*w.Unit, uint32(c))}}
		}
		if len(text)+utf8.RuneLen(c) > w.MaxString {
			fault = Truncated
			break
		}
		text = utf8.AppendRune(text, c)
	}
	v := value.Value{Kind: value.KindString, Text: string(text)}
	if fault == Truncated {
		v.Why = w.cut(r, len(text))
	}
	return v
}

// next returns the first character of some units, and its size. A surrogate without its partner is returned as it is.
func (w WideText) next(data []byte) (c rune, size int) {
	if w.Unit == 4 {
		return rune(binary.LittleEndian.Uint32(data)), 4
	}
	c = rune(binary.LittleEndian.Uint16(data))
	if len(data) >= 4 {
		if pair := utf16.DecodeRune(c, rune(binary.LittleEndian.Uint16(data[2:]))); pair != unicode.ReplacementChar {
			return pair, 4
		}
	}
	return c, 2
}
