package cases

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

type verdict string

const (
	right      verdict = "right"
	incomplete verdict = "incomplete"
	wrong      verdict = "WRONG"
)

// outcome is what one run of a program left, traced or not.
type outcome struct {
	status                 int
	stdout, stderr, events string
}

var (
	wentLive = regexp.MustCompile(`(?m)^tracing`)
	metNil   = regexp.MustCompile(`trace\.lua:\d+:.*\bnil\b`)
)

// judge gives a traced run its verdict, and the cause unless that is right.
func judge(expected string, alone, traced outcome) (verdict, string) {
	failed := traced.status == 1
	switch {
	case failed && traced.events == "" && traced.stderr != "" && !wentLive.MatchString(traced.stderr):
		return incomplete, "the probe was refused"
	case failed && metNil.MatchString(traced.stderr):
		return incomplete, "the handler met a nil"
	case traced.status != alone.status || traced.stdout != alone.stdout:
		return wrong, "the program's status or output changed"
	}
	return compare(words(expected), words(traced.events))
}

func words(text string) (lines [][]string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

func compare(want, got [][]string) (verdict, string) {
	if !slices.EqualFunc(want, got, func(w, g []string) bool { return len(w) == len(g) }) {
		return wrong, "an event or a value is missing or extra"
	}
	result, cause, values := right, "", slices.Concat(got...)
	for i, word := range slices.Concat(want...) {
		value, optional := strings.CutSuffix(word, "?")
		switch {
		case values[i] == value, values[i] == "nil" && optional:
		case values[i] == "nil":
			result, cause = incomplete, "nil for "+value
		default:
			return wrong, values[i] + " for " + value
		}
	}
	return result, cause
}

func TestJudge(t *testing.T) {
	const expected, live, said = "1 2?\n3 4\n", "tracing 1 site\n", "done\n"
	for name, test := range map[string]struct {
		traced outcome
		want   verdict
	}{
		"all there":                 {outcome{0, said, live, "1\t2\n3\t4\n"}, right},
		"an optional nil":           {outcome{0, said, live, "1 nil\n3 4\n"}, right},
		"a nil":                     {outcome{0, said, live, "1 2\nnil 4\n"}, incomplete},
		"a refusal":                 {outcome{1, "", "trace.lua:1: no\n", ""}, incomplete},
		"a handler that meets nil":  {outcome{1, "", live + "trace.lua:1: attempt to index a nil value\n", ""}, incomplete},
		"a wrong value":             {outcome{0, said, live, "1 2\n3 5\n"}, wrong},
		"a wrong optional value":    {outcome{0, said, live, "1 0\n3 4\n"}, wrong},
		"a wrong value after a nil": {outcome{0, said, live, "nil 2\n3 5\n"}, wrong},
		"an extra event":            {outcome{0, said, live, "1 2\n3 4\n3 4\n"}, wrong},
		"a missing event":           {outcome{0, said, live, "1 2\n"}, wrong},
		"no event":                  {outcome{0, said, live, ""}, wrong},
		"events out of order":       {outcome{0, said, live, "3 4\n1 2\n"}, wrong},
		"values on other lines":     {outcome{0, said, live, "1\n2 3 4\n"}, wrong},
		"other output":              {outcome{0, "", live, "1 2\n3 4\n"}, wrong},
		"another status":            {outcome{139, said, live, "1 2\n3 4\n"}, wrong},
		"a failure once live":       {outcome{1, "", live + "trace.lua:1: no\n", ""}, wrong},
		"a silent failure":          {outcome{1, "", "", ""}, wrong},
		"a panic":                   {outcome{2, "", "panic: nil map\n", ""}, wrong},
	} {
		if got, cause := judge(expected, outcome{stdout: said}, test.traced); got != test.want {
			t.Errorf("%s: %s (%s); want %s", name, got, cause, test.want)
		}
	}
}
