package render

import (
	"errors"
	"strings"
)

// Error returns an error's text for a terminal. Errors that were joined have a line each. Any other newline comes from
// a name, and is escaped.
func Error(err error) string {
	text := err.Error()
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var raw, lines []string
		for _, part := range joined.Unwrap() {
			raw, lines = append(raw, part.Error()), append(lines, Error(part))
		}
		if text == strings.Join(raw, "\n") {
			return strings.Join(lines, "\n")
		}
	}
	if inner := errors.Unwrap(err); inner != nil {
		if before, after, found := strings.Cut(text, inner.Error()); found {
			return Escape(before) + Error(inner) + Escape(after)
		}
	}
	return Escape(text)
}
