package help

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"probescript/internal/manual"
)

var lineStart = regexp.MustCompile(`(?m)^.`)

// layOut returns the block, indented. A row has its first cell on a line of its own, and the others below.
func layOut(b manual.Block, width int) string {
	if b.Code {
		return lineStart.ReplaceAllString(b.Text, "    $0")
	}
	var lines []string
	for _, row := range b.Rows {
		lines = append(lines, wrap(row[0], "  ", "  ", width))
		for i, cell := range row[1:] {
			if len(row) > 2 && i+1 < len(b.Header) {
				cell = b.Header[i+1] + ": " + cell
			}
			lines = append(lines, wrap(cell, "      ", "      ", width))
		}
	}
	if items, isList := strings.CutPrefix(b.Text, "- "); isList {
		for item := range strings.SplitSeq(items, "\n- ") {
			lines = append(lines, wrap(item, "  - ", "    ", width))
		}
	} else if b.Text != "" {
		lines = append(lines, wrap(b.Text, "  ", "  ", width))
	}
	return strings.Join(lines, "\n")
}

// wrap fills lines with the words of text, after one indent for the first line and another for the rest.
func wrap(text, first, rest string, width int) string {
	const widest = 110
	done, line := "", first
	for i, word := range strings.Fields(manual.Plain(text)) {
		switch {
		case i == 0:
			line += word
		case utf8.RuneCountInString(line+word)+1 < min(width, widest):
			line += " " + word
		default:
			done, line = done+line+"\n", rest+word
		}
	}
	return done + line
}
