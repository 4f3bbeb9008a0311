package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"text/tabwriter"
)

//go:embed testdata/tst.c
var source []byte

// builds are the flags that the traced program is built with. Each has a row for every tracer.
var builds = []string{"-O0", "-O2"}

// tally says how a tool's events differ from the calls that were made. A wrong event stands in for its call.
type tally struct{ events, lost, wrong int }

// add counts one run. The calls pass 1, 2, ... calls, so any other value, or one that comes twice, is wrong.
func (t *tally) add(values []string, calls int) {
	seen := make([]bool, calls+1)
	for _, value := range values {
		if x, err := strconv.Atoi(value); err != nil || x < 1 || x > calls || seen[x] {
			t.wrong++
		} else {
			seen[x] = true
		}
	}
	t.events += len(values)
	t.lost += max(0, calls-len(values))
}

// callsRow is what one tracer did with one build.
type callsRow struct {
	added series // microseconds a call
	tally
}

func (b *bench) callsTable() error {
	fmt.Printf("\nMicroseconds added to a call of f(x) by writing x to a file: median (range) of %d runs of %d calls.\n"+
		"The ratio is to the build's first row. Events, lost and wrong are totals.\n"+
		"ptrace and ltrace get a tenth of the calls.\n\n", b.runs, b.calls)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "build\ttracer\tµs a call\tratio\tevents\tlost\twrong")
	var faults error
	for _, build := range builds {
		rows, err := b.measureCalls(build)
		if err != nil {
			return err
		}
		for i, row := range rows {
			fmt.Fprintf(table, "%s\t%s\t%v\t%.2f\t%d\t%d\t%d\n", build, tracers[i].name, row.added,
				row.added.median()/rows[0].added.median(), row.events, row.lost, row.wrong)
			if tracers[i].ours && row.wrong > 0 {
				faults = errors.Join(faults, fmt.Errorf("%s gave wrong values at %s", tracers[i].name, build))
			}
		}
	}
	return faults
}

func (b *bench) measureCalls(build string) ([]callsRow, error) {
	if err := os.WriteFile(b.path("tst.c"), source, 0o644); err != nil {
		return nil, err
	}
	if _, err := b.output("gcc", "-g", build, "-o", "tst", "tst.c"); err != nil {
		return nil, err
	}
	command := func(calls int) []string { return []string{b.path("tst"), strconv.Itoa(calls)} }
	rows := make([]callsRow, len(tracers))
	for range b.runs {
		said, err := b.output(command(b.calls)...)
		if err != nil {
			return nil, err
		}
		alone, err := perCall(said, b.calls)
		if err != nil {
			return nil, err
		}
		for i, tracer := range tracers {
			calls := b.calls
			if tracer.stops {
				calls = (calls + 9) / 10
			}
			said, values, err := tracer.trace(b, command(calls))
			if err != nil {
				return nil, err
			}
			traced, err := perCall(said, calls)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", tracer.name, err)
			}
			rows[i].added = append(rows[i].added, traced-alone)
			rows[i].add(values, calls)
		}
	}
	return rows, nil
}

var loopTime = regexp.MustCompile(`loop took (\d+) ns`)

// perCall returns the microseconds that a call took, by the program's own account.
func perCall(said string, calls int) (float64, error) {
	match := loopTime.FindStringSubmatch(said)
	if match == nil {
		return 0, fmt.Errorf("the traced program did not finish its loop; it printed %q", said)
	}
	nanoseconds, err := strconv.ParseFloat(match[1], 64)
	return nanoseconds / 1000 / float64(calls), err
}
