package cursor

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var escape = regexp.MustCompile(`(?s)\\(\d{1,3}|.)`)

// unquote replaces the escapes of a string (Lua 5.1 manual, section 2.1).
func unquote(text string) string {
	return escape.ReplaceAllStringFunc(text, func(e string) string {
		if n, err := strconv.ParseUint(e[1:], 10, 8); err == nil {
			return string([]byte{byte(n)})
		}
		if i := strings.Index("abfnrtv", e[1:]); i >= 0 {
			return "\a\b\f\n\r\t\v"[i : i+1]
		}
		return e[1:]
	})
}

// Quote formats text for the inside of a string with either kind of quote. A terminal shows all of the result as text.
func Quote(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '"' || r == '\'' || r == '\\':
			b.WriteString(`\` + text[:size])
		case r == utf8.RuneError || !unicode.IsPrint(r):
			for _, c := range []byte(text[:size]) {
				fmt.Fprintf(&b, `\%03d`, c)
			}
		default:
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}
