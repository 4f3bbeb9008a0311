package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// row compares one figure of probescript's with the best of some other trials.
type row struct {
	name   string
	figure figure
	ours   *trial
	others []*trial
	target float64 // the most that the ratio, or the difference, may be; for lost events, or with no others, the figure itself
}

const noTarget = -1

// allowance is how long a trial's runs may take in all before it gets no more. It keeps the benchmark to minutes.
const allowance = 45 * time.Second

// briefRuns is how many runs a brief trial gets in a round.
const briefRuns = 5

func (r row) trials() []*trial { return append([]*trial{r.ours}, r.others...) }

// best returns the other trial with the least median, or nil if none ran to its end.
func (r row) best() *trial {
	ran := slices.DeleteFunc(slices.Clone(r.others), func(t *trial) bool { return t.err != nil })
	if len(ran) == 0 {
		return nil
	}
	return slices.MinFunc(ran, func(a, b *trial) int {
		return cmp.Compare(a.figures[r.figure].median(), b.figures[r.figure].median())
	})
}

// sound says whether a trial of probescript's can meet a target: it gave nothing wrong and lost nothing, in any run.
// Events may be lost where memory is measured, since that is how it stays bounded.
func (r row) sound(t *trial) bool { return t.wrong == 0 && (t.lost == 0 || r.figure == peak) }

// cells returns the row's columns.
func (r row) cells() []string {
	ours, other, name, ratio, target, met := "failed", "failed", "-", "-", "-", false
	best := r.best()
	if r.others == nil {
		other = "-"
	} else if best != nil {
		other, name = best.figures[r.figure].String(), best.name
	}
	if r.ours.err == nil {
		ours = r.ours.figures[r.figure].String()
		met = r.sound(r.ours)
	}
	switch {
	case r.figure == lost:
	case r.others == nil:
		met = met && r.ours.figures[r.figure].median() <= r.target
	case r.ours.err != nil || best == nil:
		met = false
	default:
		compare := series.over
		if r.figure == extra {
			compare = series.less
		}
		value := compare(r.ours.figures[r.figure], best.figures[r.figure]).median()
		ratio = fmt.Sprintf("%.3f", value)
		met = met && value > 0 && value <= r.target && (!best.ours || r.sound(best))
	}
	verdict := "-"
	if r.target != noTarget {
		target, verdict = fmt.Sprintf("≤ %.3g", r.target), map[bool]string{true: "yes", false: "NO"}[met]
	}
	return []string{r.name, string(r.figure), ours, other, name, ratio, target, verdict, r.notes(best)}
}

// notes gives the figures that were not the best, and each trial's faults.
func (r row) notes(best *trial) string {
	var notes []string
	most := 0
	for _, t := range r.trials() {
		most = max(most, len(t.figures[r.figure]))
	}
	for _, t := range r.trials() {
		var facts []string
		switch figures := t.figures[r.figure]; {
		case errors.Is(t.err, errors.ErrUnsupported):
			facts = append(facts, "not to be had")
		case t.err != nil:
			facts = append(facts, "failed")
		default:
			if t != r.ours && t != best {
				facts = append(facts, fmt.Sprintf("%.2f", figures.median()))
			}
			if len(figures) < most {
				facts = append(facts, fmt.Sprintf("%d of %d runs", len(figures), most))
			}
			if t.tally != (tally{}) {
				facts = append(facts, fmt.Sprintf("%d lost, %d wrong", t.lost, t.wrong))
			}
		}
		if facts != nil {
			notes = append(notes, t.name+": "+strings.Join(facts, ", "))
		}
	}
	return strings.Join(notes, "; ")
}

// targetsTable measures and prints the chosen rows. It fails if a tool does, or if probescript gives a wrong value,
// but not for a missed target.
func (b *bench) targetsTable() error {
	rows := slices.DeleteFunc(b.rows(), func(r row) bool { return !b.chosen.MatchString(r.name) })
	if len(rows) == 0 {
		return fmt.Errorf("no row matches %q; try sum, latency, print, map, example, count, large or 10x", b.chosen)
	}
	var trials []*trial
	for _, r := range rows {
		for _, t := range r.trials() {
			if !slices.Contains(trials, t) {
				trials = append(trials, t)
			}
		}
	}
	brief := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return !t.brief })
	for run := range b.runs {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", run+1, b.runs)
		for _, t := range slices.Concat(trials, slices.Repeat(brief, briefRuns-1)) {
			if t.err == nil && t.spent < allowance {
				t.err = t.run(b)
			}
			if err := b.ctx.Err(); err != nil {
				return errors.Join(err, t.err)
			}
		}
	}
	b.printTargets(os.Stdout, rows)
	var faults error
	for _, t := range trials {
		if t.err != nil && !errors.Is(t.err, errors.ErrUnsupported) {
			faults = errors.Join(faults, fmt.Errorf("%s: %w", t.name, t.err))
		} else if t.ours && t.wrong > 0 {
			faults = errors.Join(faults, fmt.Errorf("probescript gave %d wrong values for %s", t.wrong, strings.Join(t.command, " ")))
		}
	}
	return faults
}

func (b *bench) printTargets(w io.Writer, rows []row) {
	fmt.Fprintf(w, `
Median (range) of %d alternating runs, and of %d for sums and latency; a trial gets no more once it has taken %v.
The ratio is the median of each run's over the other's run beside it. The other is the best of its kind, or in a 10x
row probescript at a tenth of the size. A map row has the difference from the same probe without the map.
Every run's results are checked, and notes total the faults.
Sums and latency have %d calls, and ptrace and ltrace a fifth of that. Printing has %d, count %d functions,
and the smaller DWARF %d units. Memory under 10x events is measured with --buffer 4M.

`, b.runs, briefRuns*b.runs, allowance, b.calls, b.events, b.functions, b.units)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "row\tunit\tprobescript\tthe other\twhich is\tratio\ttarget\tmet\tnotes")
	for _, r := range rows {
		fmt.Fprintln(table, strings.Join(r.cells(), "\t"))
	}
}
