package scripts_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// try runs a command of the manual. One that traces must name its processes, and must have a hit.
func (b bench) try(line string) output {
	b.Helper()
	var out output
	switch {
	case strings.Contains(line, "-p $PID"):
		out = b.join(line, "./shop")
	case strings.Contains(line, " -- "):
		out = b.run(line)
	case regexp.MustCompile(`^probescript (list|lines|vars|define|scripts|-e 'print\(ptype)`).MatchString(line):
		if out = b.run(line); out.stdout == "" {
			b.Errorf("%s prints nothing", line)
		}
		return out
	default:
		b.Fatalf("%s would trace every process", line)
	}
	if !regexp.MustCompile(`(?m)^[1-9]\d* hits?, 0 lost`).MatchString(out.stderr) || strings.Contains(out.stderr, "warning") {
		b.Errorf("%s says:\n%s", line, out.stderr)
	}
	return out
}

// find returns the matches of a regular expression under a second-level heading of docs/examples.md.
func (b bench) find(heading, expression string) [][]string {
	b.Helper()
	page, err := os.ReadFile("../docs/examples.md")
	b.must(err)
	_, text, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	text, _, _ = strings.Cut(text, "\n## ")
	matches := regexp.MustCompile(expression).FindAllStringSubmatch(text, -1)
	if matches == nil {
		b.Fatalf("the section %q has no commands", heading)
	}
	return matches
}

// TestOneLiners also wants the lines that the page shows below a command.
func TestOneLiners(t *testing.T) {
	t.Parallel()
	b := newBench(t, buildShop)
	for _, match := range b.find("One-liners", "(?m)^\\$ (.*)\n((?:[^$`#\n].*\n)*)") {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			b := bench{t, b.dir}
			if out := b.try(match[1]); match[2] != "" {
				b.has(out.stdout, match[2])
			}
		})
	}
}

func TestTranslations(t *testing.T) {
	t.Parallel()
	b := newBench(t, buildShop)
	for _, match := range b.find("From perf and bpftrace", "`(probescript [^`]*)`") {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			bench{t, b.dir}.try(match[1])
		})
	}
}
