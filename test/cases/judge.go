package cases

import (
	"regexp"
	"slices"
	"strings"
)

// Verdict is what a traced run comes to.
type Verdict string

// The verdicts, as the package comment defines them.
const (
	Right      Verdict = "right"
	Incomplete Verdict = "incomplete"
	Wrong      Verdict = "WRONG"
)

// Outcome is what one run of a program left, traced or not.
type Outcome struct {
	Status                 int
	Stdout, Stderr, Events string
}

var (
	wentLive = regexp.MustCompile(`(?m)^tracing`)
	metNil   = regexp.MustCompile(`trace\.lua:\d+:.*\bnil\b`)
)

// judge gives a traced run its verdict, and the cause unless that is right.
func judge(expected string, alone, traced Outcome) (Verdict, string) {
	failed := traced.Status == 1
	switch {
	case failed && traced.Events == "" && traced.Stderr != "" && !wentLive.MatchString(traced.Stderr):
		return Incomplete, "the probe was refused"
	case failed && metNil.MatchString(traced.Stderr):
		return Incomplete, "the handler met a nil"
	case traced.Status != alone.Status || traced.Stdout != alone.Stdout:
		return Wrong, "the program's status or output changed"
	}
	return compare(words(expected), words(traced.Events))
}

func words(text string) (lines [][]string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

func compare(want, got [][]string) (Verdict, string) {
	if !slices.EqualFunc(want, got, func(w, g []string) bool { return len(w) == len(g) }) {
		return Wrong, "an event or a value is missing or extra"
	}
	result, cause, values := Right, "", slices.Concat(got...)
	for i, word := range slices.Concat(want...) {
		value, optional := strings.CutSuffix(word, "?")
		switch {
		case values[i] == value, values[i] == "nil" && optional:
		case values[i] == "nil":
			result, cause = Incomplete, "nil for "+value
		default:
			return Wrong, values[i] + " for " + value
		}
	}
	return result, cause
}
