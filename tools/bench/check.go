package main

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// tally says how a tool's results differ from what the program's source implies.
type tally struct{ lost, wrong int }

// checker compares a tool's output with what it should be. Its only errors are those of reading.
type checker func(output io.Reader) (tally, error)

// event is the arguments of one call of f, as a tool printed them.
type event struct{ x, s string }

// format finds the event in a line of a tool's output, if it holds one.
type format func(line string) (e event, ok bool)

// tabbed takes every line for an event, so that any other text counts as wrong.
func tabbed(line string) (event, bool) {
	x, s, _ := strings.Cut(line, "\t")
	return event{x, s}, true
}

// bpftraceLine leaves out blank lines and the notices of lost events.
func bpftraceLine(line string) (event, bool) {
	if line == "" || strings.HasPrefix(line, "Lost ") {
		return event{}, false
	}
	return tabbed(line)
}

// perfLine reads `... x=1 s="bravo"`.
func perfLine(line string) (event, bool) {
	_, fields, ok := strings.Cut(line, " x=")
	x, s, _ := strings.Cut(fields, " s=")
	return event{x, strings.Trim(s, `"`)}, ok
}

// ltraceLine reads `f(1, "bravo") = 3`.
func ltraceLine(line string) (event, bool) {
	call, ok := strings.CutPrefix(line, "f(")
	x, rest, _ := strings.Cut(call, `, "`)
	s, _, _ := strings.Cut(rest, `"`)
	return event{x, s}, ok
}

// eachCall wants one event for each x from first to last, for which right holds. Any other event, or one that comes
// twice, is wrong, and stands in for a call. It keeps a byte for each call, and none of the text.
func eachCall(parse format, first, last int, right func(x int, s string) bool) checker {
	return func(output io.Reader) (t tally, _ error) {
		seen, events := make([]bool, last+1), 0
		lines := bufio.NewScanner(output)
		for lines.Scan() {
			e, ok := parse(lines.Text())
			if !ok {
				continue
			}
			events++
			if x, err := strconv.Atoi(e.x); err != nil || x < first || x > last || seen[x] || !right(x, e.s) {
				t.wrong++
			} else {
				seen[x] = true
			}
		}
		t.lost = max(0, last-first+1-events)
		return t, lines.Err()
	}
}

// itsWord says whether s is the string that testdata/tst.c passes with x.
func itsWord(x int, s string) bool {
	return s == [...]string{"alpha", "bravo", "charlie", "delta"}[x%4]
}

func noWord(_ int, s string) bool { return s == "" }

// whole makes a checker of a function of all the text.
func whole(check func(text string) tally) checker {
	return func(output io.Reader) (tally, error) {
		text, err := io.ReadAll(output)
		return check(string(text)), err
	}
}

// Both probescript and bpftrace print a sum and a histogram's buckets in these forms.
var (
	total  = regexp.MustCompile(`(?m)^@?total: (\d+)$`)
	bucket = regexp.MustCompile(`(?m) (\d+) \|`)
)

// sumOf wants the sum of first to last.
func sumOf(first, last int) checker {
	return whole(func(text string) tally {
		if got := find(total, text); len(got) != 1 || got[0] != strconv.Itoa((first+last)*(last-first+1)/2) {
			return tally{wrong: 1}
		}
		return tally{}
	})
}

// histogramOf wants buckets that hold one value for each call.
func histogramOf(calls int) checker {
	return whole(func(text string) tally {
		held := 0
		for _, digits := range find(bucket, text) {
			n, _ := strconv.Atoi(digits) // too many digits give the largest int
			held += n
		}
		return tally{lost: max(0, calls-held), wrong: max(0, held-calls)}
	})
}

// Each of these finds a function's count in a line.
var (
	ourCount      = regexp.MustCompile(`(?m)^ +(?P<count>\d+) +(?P<name>\S+)$`)
	bpftraceCount = regexp.MustCompile(`(?m)^@\[(?P<name>.*)\]: (?P<count>\d+)$`)
)

// countsOf wants a line for each function of manyFunctions, with its name and its calls. Once the program has
// ended, bpftrace prints addresses for names. Those will do: the functions lie in the order of their numbers.
func countsOf(line *regexp.Regexp, functions int) checker {
	return whole(func(text string) (t tally) {
		want := map[string]string{}
		for i := range functions {
			want[fmt.Sprint("fn_", i)] = strconv.Itoa(callsOf(i))
		}
		matches := line.FindAllStringSubmatch(text, -1)
		key := line.SubexpIndex("name")
		slices.SortFunc(matches, func(a, b []string) int { return strings.Compare(a[key], b[key]) })
		for i, match := range matches {
			name := match[key]
			if line == bpftraceCount && strings.HasPrefix(name, "0x") {
				name = fmt.Sprint("fn_", i)
			}
			if want[name] != match[line.SubexpIndex("count")] {
				t.wrong++
			}
			delete(want, name)
		}
		t.lost = max(0, functions-len(matches))
		return t
	})
}

// find returns the first group of each match.
func find(pattern *regexp.Regexp, text string) (values []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		values = append(values, match[1])
	}
	return values
}
