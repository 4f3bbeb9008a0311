package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"probescript/test/fixture"
)

// step is a line that the tutorial types, at a shell's prompt or at the REPL's, and what it shows in return.
type step struct{ prompt, line, output string }

func tutorialSteps(page string) (steps []step) {
	typed := regexp.MustCompile(`^(\$|>>?) (.*)`)
	for _, block := range regexp.MustCompile("(?s)```\n(.*?)```").FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[1]) {
			if m := typed.FindStringSubmatch(line); m != nil {
				steps = append(steps, step{prompt: m[1], line: strings.TrimPrefix(m[2], "sudo ")})
			} else {
				steps[len(steps)-1].output += line
			}
		}
	}
	return steps
}

// varying matches what differs from run to run, or with the compiler: an event's time and process, an address, a
// variable's slot and a folder. It also matches colours.
var varying = regexp.MustCompile(`(?m)^\d+\.\d{6} words \d+|0x[0-9a-f]+|\[%bp-\d+\]|/\S*/examples/|\x1b\[[\d;]*m`)

// essence returns the lines of some output without what varies. The program's own line may come anywhere among the
// events, so it is put last.
func essence(output string) string {
	var lines, own []string
	for line := range strings.Lines(varying.ReplaceAllString(output, "")) {
		if words := strings.Fields(line); len(words) == 2 && words[1] == "words" {
			own = append(own, words[0]+" words")
		} else {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(slices.Concat(lines, own), "\n")
}

func TestTutorial(t *testing.T) {
	fixture.NeedRoot(t)
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir+"/examples", os.DirFS("../../examples")); err != nil {
		t.Fatal(err)
	}
	steps := tutorialSteps(string(page))
	if len(steps) < 10 {
		t.Fatalf("the page has only these steps: %q", steps)
	}
	var term *terminal
	for i, s := range steps {
		var got string
		if s.prompt != "$" {
			term.enter(s.line)
		}
		switch atREPL := i+1 < len(steps) && steps[i+1].prompt != "$"; {
		case s.prompt == "$" && !atREPL:
			got = fixture.Sh(t, dir, s.line+" 2>&1")
		case s.prompt == "$":
			term = openTerminal(t, dir, strings.Fields(s.line)[1:]...)
			fallthrough
		case atREPL:
			got = term.output()
		default:
			term.ended(0)
			got = strings.TrimSpace(term.rest())
		}
		if essence(got) != essence(s.output) {
			t.Errorf("%s %s gave\n%s\nbut the page has\n%s", s.prompt, s.line, got, s.output)
		}
	}
}
