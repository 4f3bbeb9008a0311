package prompt

import (
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/peterh/liner"
	"golang.org/x/term"
)

// maxRows limits a list of completions, so that it does not scroll away what the user was looking at.
const maxRows = 12

// Completions answer a Tab. They are written to the terminal as they are.
type Completions struct {
	// Insert goes in at the cursor.
	Insert string
	// Choices are listed if there is nothing to insert.
	Choices []string
}

// completer asks for the completions of each Tab. It lists them itself: liner would print thousands, after a question
// that Ctrl-C does not answer.
func completer(prompt string, ask chan<- Line) liner.WordCompleter {
	return func(line string, pos int) (string, []string, string) {
		head, tail := string([]rune(line)[:pos]), string([]rune(line)[pos:])
		answer := make(chan Completions, 1)
		ask <- Line{Text: head, Tab: answer}
		found := <-answer
		if width, _, _ := term.GetSize(int(os.Stdout.Fd())); found.Insert == "" && len(found.Choices) > 1 && width > 0 {
			// liner draws the line again over the rows from its first to the cursor's.
			row, last := (len(prompt)+pos)/width, (len(prompt)+utf8.RuneCountInString(line))/width
			fmt.Print(strings.Repeat("\n", last-row+1), columns(found.Choices, width), strings.Repeat("\n", last))
			fmt.Print(strings.Repeat("\x1b[A", last-row))
		}
		return head, []string{found.Insert}, tail
	}
}

// columns lays out as many names as fit in maxRows, and counts the rest.
func columns(names []string, width int) string {
	shown, each := 0, 0
	for _, name := range names {
		wider := max(each, utf8.RuneCountInString(name)+2)
		if shown >= maxRows*max(1, width/wider) {
			break
		}
		shown, each = shown+1, wider
	}
	across := max(1, width/each)
	rows := (shown + across - 1) / across
	var b strings.Builder
	for row := range rows {
		var line string
		for i := row; i < shown; i += rows {
			line += fmt.Sprintf("%-*s", each, names[i])
		}
		fmt.Fprintln(&b, strings.TrimRight(line, " "))
	}
	if shown < len(names) {
		fmt.Fprintf(&b, "and %d more\n", len(names)-shown)
	}
	return b.String()
}
