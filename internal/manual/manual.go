// Package manual parses the pages of docs/, from which help(), the man page and the editors' annotations are made.
package manual

import (
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"probescript/docs"
)

// Reference are the pages whose tables define names, in the order in which help() shows them.
var Reference = []string{"lua", "specs", "expressions", "values", "outputs", "scripts", "command-line"}

var codeSpan = regexp.MustCompile("`([^`]+)`")

// Spans returns the pieces of code in some text, without their backquotes.
func Spans(text string) (spans []string) {
	for _, m := range codeSpan.FindAllStringSubmatch(text, -1) {
		spans = append(spans, m[1])
	}
	return spans
}

// Section is what lies between two headings.
type Section struct {
	// Page is the name of its file, without ".md".
	Page, Heading string
	// Level is the number of # signs before the heading.
	Level  int
	Blocks []Block
}

// Anchor returns the name by which a link refers to a heading, as GitHub makes it: "The kernel's stack" is
// "the-kernels-stack".
func Anchor(heading string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

var punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)

// Block is a paragraph, a list, a piece of code or a table.
type Block struct {
	Text string
	Code bool
	// Header and Rows are the cells of a table.
	Header []string
	Rows   [][]string
}

// Sections returns those of all the pages. Callers share them, and must not change them.
var Sections = sync.OnceValue(func() (sections []Section) {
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
	link      = regexp.MustCompile(`\[([^\]]+)\]\([\w./:#-]+\)`)
)

// parse reads a page, which begins with a heading.
func parse(page, text string) (sections []Section) {
	for _, m := range blockText.FindAllStringSubmatch(text, -1) {
		b := Block{Text: m[0]}
		switch {
		case m[1] != "":
			b = Block{Text: m[1], Code: true}
		case m[0][0] == '#' || sections == nil:
			heading := strings.TrimLeft(m[0], "#")
			sections = append(sections, Section{Page: page, Heading: Plain(strings.TrimSpace(heading)), Level: len(m[0]) - len(heading)})
			continue
		case m[0][0] == '|':
			lines := strings.Split(m[0], "\n")
			b = Block{Header: cells(lines[0])}
			for _, line := range lines[min(2, len(lines)):] {
				if row := cells(line); row != nil {
					b.Rows = append(b.Rows, row)
				}
			}
		}
		last := &sections[len(sections)-1]
		last.Blocks = append(last.Blocks, b)
	}
	return sections
}

func cells(line string) (row []string) {
	for _, m := range cellText.FindAllStringSubmatch(line, -1) {
		row = append(row, strings.ReplaceAll(strings.TrimSpace(m[1]), `\|`, "|"))
	}
	return row
}

// Plain takes the marks out of text.
func Plain(text string) string {
	return strings.NewReplacer("`", "", "**", "").Replace(link.ReplaceAllString(text, "$1"))
}
