package help

import (
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"probescript/docs"
)

// section is what lies between two headings.
type section struct {
	page, heading string
	blocks        []block
}

// block is a paragraph, a list, a piece of code or a table.
type block struct {
	text string
	code bool
	// header and rows are the cells of a table.
	header []string
	rows   [][]string
}

var manual = sync.OnceValue(func() (sections []section) {
	files, _ := fs.Glob(docs.Pages, "*.md") // reading embedded files cannot fail
	for _, file := range files {
		text, _ := docs.Pages.ReadFile(file)
		sections = append(sections, parse(strings.TrimSuffix(file, ".md"), string(text))...)
	}
	return sections
})

var (
	// blockText matches fenced code, or else lines up to an empty one.
	blockText = regexp.MustCompile("(?ms)^```[^\n]*\n(.*?)\n```$|^[^\n]+(?:\n[^\n]+)*")
	cellText  = regexp.MustCompile(`\|((?:\\\||[^|])+)`)
	lineStart = regexp.MustCompile(`(?m)^.`)
	link      = regexp.MustCompile(`\[([^\]]+)\]\([\w./:#-]+\)`)
)

// parse reads a page, which begins with a heading.
func parse(page, text string) (sections []section) {
	for _, m := range blockText.FindAllStringSubmatch(text, -1) {
		b := block{text: m[0]}
		switch {
		case m[1] != "":
			b = block{text: m[1], code: true}
		case m[0][0] == '#' || sections == nil:
			sections = append(sections, section{page: page, heading: plain(strings.TrimLeft(m[0], "# "))})
			continue
		case m[0][0] == '|':
			lines := strings.Split(m[0], "\n")
			b = block{header: cells(lines[0])}
			for _, line := range lines[min(2, len(lines)):] {
				if row := cells(line); row != nil {
					b.rows = append(b.rows, row)
				}
			}
		}
		last := &sections[len(sections)-1]
		last.blocks = append(last.blocks, b)
	}
	return sections
}

func cells(line string) (row []string) {
	for _, m := range cellText.FindAllStringSubmatch(line, -1) {
		row = append(row, strings.ReplaceAll(strings.TrimSpace(m[1]), `\|`, "|"))
	}
	return row
}

// plain takes the marks out of text.
func plain(text string) string {
	return strings.NewReplacer("`", "", "**", "").Replace(link.ReplaceAllString(text, "$1"))
}

// layOut returns the block, indented. A row has its first cell on a line of its own, and the others below.
func (b block) layOut(width int) string {
	if b.code {
		return lineStart.ReplaceAllString(b.text, "    $0")
	}
	var lines []string
	for _, row := range b.rows {
		lines = append(lines, wrap(row[0], "  ", "  ", width))
		for i, cell := range row[1:] {
			if len(row) > 2 && i+1 < len(b.header) {
				cell = b.header[i+1] + ": " + cell
			}
			lines = append(lines, wrap(cell, "      ", "      ", width))
		}
	}
	if items, isList := strings.CutPrefix(b.text, "- "); isList {
		for item := range strings.SplitSeq(items, "\n- ") {
			lines = append(lines, wrap(item, "  - ", "    ", width))
		}
	} else if b.text != "" {
		lines = append(lines, wrap(b.text, "  ", "  ", width))
	}
	return strings.Join(lines, "\n")
}

// wrap fills lines with the words of text, after one indent for the first line and another for the rest.
func wrap(text, first, rest string, width int) string {
	const widest = 110
	done, line := "", first
	for i, word := range strings.Fields(plain(text)) {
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
