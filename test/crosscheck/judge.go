package crosscheck

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// kind is the cause of a mismatch.
type kind string

// The mismatches that nothing explains.
const (
	wrongValue  kind = "WRONG value"
	missedPass  kind = "WRONG count: a pass was missed"
	doubledPass kind = "WRONG count: an extra event"
)

// The mismatches that are the compiler's. In the first two, gdb reads the same value at the same instruction.
const (
	staleMemory   kind = "value: memory is written out of order"
	staleLocation kind = "value: the location holds another"
	// staleEntry is a location that gdb shows to be DW_OP_entry_value, and the true value at the last entry.
	staleEntry kind = "value: the entry value of a parameter since assigned"
	// staleFormula is one that computes with such a value, or mixes types. gdb cannot evaluate it, so this is the weakest evidence.
	staleFormula kind = "value: a formula that gdb cannot evaluate"
	noRow        kind = "count: no row for a pass"
	loopedCall   kind = "count: a recursion that became a loop"
	strayRow     kind = "count: a row runs without its line"
	warnedCount  kind = "count: rows are ambiguous, and a warning says so"
)

func (k kind) isOurs() bool { return strings.HasPrefix(string(k), "WRONG") }

func (k kind) isValue() bool { return strings.Contains(string(k), "value") }

// mismatch is a value or a count that differs from the truth.
type mismatch struct {
	kind kind
	// warned says that probescript gave a warning about the mark.
	warned bool
	detail string
}

// tally is the outcome of one build or of several. Its values are those of the true passes, without the clock.
type tally struct {
	passes, values     int
	right              int
	gdbRight, gdbWrong int
	// gdbMiscounted is the passes that gdb missed and its extra stops.
	gdbMiscounted int
	mismatches    []mismatch
}

func (t *tally) add(other tally) {
	t.passes, t.values, t.right = t.passes+other.passes, t.values+other.values, t.right+other.right
	t.gdbRight, t.gdbWrong, t.gdbMiscounted = t.gdbRight+other.gdbRight, t.gdbWrong+other.gdbWrong, t.gdbMiscounted+other.gdbMiscounted
	t.mismatches = append(t.mismatches, other.mismatches...)
}

// compare counts the values of pairs, and returns too how many of them lack a side.
func compare(pairs []pair) (right, wrong, unpaired int) {
	for _, p := range pairs {
		if p.pass == nil || p.event == nil {
			unpaired++
			continue
		}
		for i, v := range p.event.values[1:] {
			if v == p.pass.values[1+i] {
				right++
			} else if v != absent {
				wrong++
			}
		}
	}
	return right, wrong, unpaired
}

// check compiles one build, traces it with a command and with gdb, and judges the events.
func (s *subject) check(command string, b build) (tally, error) {
	if _, _, err := run(s.dir, b.command()...); err != nil {
		return tally{}, err
	}
	traced, err := s.trace(command, b)
	if err != nil {
		return tally{}, err
	}
	rows, err := readTable(filepath.Join(s.dir, b.String()), b)
	if err != nil {
		return tally{}, err
	}
	var t tally
	cases, instructions := make([]hearing, len(s.marks)), make([][]int64, len(s.marks))
	for n, m := range s.marks {
		h := hearing{mark: m, build: b, passes: s.passes[n], events: traced.events[n], warned: traced.warned[m.spec()], starts: rows.starts(m, b)}
		h.rows = rows.lines[m.line]
		h.origin, h.isCalled, h.source = rows.origin, rows.isCalled, strings.TrimSpace(s.plain[m.line-1])
		// To refuse a line is an answer only if it has no row.
		if !traced.refused[n] || len(h.starts) > 0 {
			h.pairs = align(h.passes, h.events)
		}
		right, wrong, unpaired := compare(h.pairs)
		if unpaired > 0 && !traced.refused[n] && !traced.bounded[m.spec()] && b.level != "-O0" {
			return tally{}, fmt.Errorf("%v %s is miscounted, and has no bound", b, m.spec())
		}
		if wrong+unpaired > 0 {
			instructions[n] = h.instructions()
		}
		cases[n] = h
		t.add(tally{passes: len(h.passes), values: len(h.passes) * (len(m.values) - 1), right: right})
	}
	own, witnessed, err := s.debug(b.String(), instructions)
	if err != nil {
		return tally{}, err
	}
	for n, h := range cases {
		h.witnessed, h.entered = witnessed[n], s.entered
		if len(h.starts)+len(h.events) == 0 {
			continue // gdb stops at some other line instead
		}
		if b.hasMarkers() && slices.ContainsFunc(h.judge(), func(m mismatch) bool { return m.kind == wrongValue }) {
			more, err := s.witnessViews(b, rows, n, h.events)
			if err != nil {
				return tally{}, err
			}
			h.viewed = more
		}
		right, wrong, unpaired := compare(align(h.passes, own[n]))
		t.add(tally{gdbRight: right, gdbWrong: wrong, gdbMiscounted: unpaired, mismatches: h.judge()})
	}
	return t, nil
}

func (s *subject) entered(v value, time string) []string {
	n := slices.IndexFunc(s.marks, func(m mark) bool { return m.isEntry && slices.Contains(m.values, v) })
	if n < 0 {
		return nil
	}
	now, _ := strconv.Atoi(time)
	var values []string
	for _, pass := range s.passes[n] {
		then, _ := strconv.Atoi(pass.time())
		if then < now {
			values = nil
		}
		if then <= now {
			values = append(values, pass.values[slices.Index(s.marks[n].values, v)])
		}
	}
	return values
}

// hearing is the evidence about one mark in one build.
type hearing struct {
	mark
	build
	source         string
	passes, events []event
	pairs          []pair
	warned         bool
	// starts are where DWARF lets a pass begin, as distances from origin.
	starts []int64
	rows   []row
	origin uint64
	// isCalled holds those of them that are the entries of machine functions.
	isCalled map[int64]bool
	// witnessed is what gdb read at those and at the instructions of the events.
	witnessed []event
	// viewed is what it read at the views of the events, if that was needed.
	viewed []event
	// entered returns a parameter's true values at its function's last entry before some time, and at any at that time.
	entered func(v value, time string) []string
}

func (h hearing) instructions() []int64 {
	list := slices.Clone(h.starts)
	for _, e := range h.events {
		list = append(list, e.at)
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func (h hearing) judge() []mismatch {
	var found []mismatch
	add := func(k kind, format string, args ...any) {
		found = append(found, mismatch{k, h.warned, fmt.Sprintf("%v %s `%s`: ", h.build, h.spec(), h.source) + fmt.Sprintf(format, args...)})
	}
	for _, p := range h.pairs {
		switch {
		case p.event == nil:
			add(h.whyMissed(*p.pass), "no event at time %s", p.pass.time())
		case p.pass == nil:
			add(h.whyExtra(*p.event), "an event at time %s, at %#x", p.event.time(), h.origin+uint64(p.event.at))
		default:
			for i, got := range p.event.values {
				if want := p.pass.values[i]; i > 0 && got != want && got != absent {
					add(h.whyWrong(*p.event, i), "%v is %s and not %s at time %s, at %#x", h.values[i], got, want, p.event.time(), h.origin+uint64(p.event.at))
				}
			}
		}
	}
	return found
}

func count[T any](list []T, match func(T) bool) int {
	n := 0
	for _, item := range list {
		if match(item) {
			n++
		}
	}
	return n
}

func (h hearing) passesAt(time string) int {
	return count(h.passes, func(e event) bool { return e.time() == time })
}

func (h hearing) whyWrong(e event, i int) kind {
	agrees := func(w event) bool {
		return w.at == e.at && w.time() == e.time() && slices.ContainsFunc(strings.Split(w.values[i], "|"), func(v string) bool { return signed(v) == e.values[i] })
	}
	read := slices.Concat(h.witnessed, h.viewed)
	says := func(word string) bool {
		return slices.ContainsFunc(read, func(w event) bool { return w.at == e.at && w.values[i] == word })
	}
	switch {
	case says("entry") && slices.Contains(h.entered(h.values[i], e.time()), e.values[i]):
		return staleEntry
	case says("formula"):
		return staleFormula
	case h.level == "-O0" || !slices.ContainsFunc(read, agrees):
		return wrongValue
	case h.values[i].inMemory:
		return staleMemory
	}
	return staleLocation
}

// whyMissed blames the compiler if fewer rows ran at that time than the program made passes.
func (h hearing) whyMissed(pass event) kind {
	ran, called := 0, 0
	for _, at := range h.starts {
		hits := count(h.witnessed, func(w event) bool { return w.at == at && w.time() == pass.time() })
		if ran += hits; h.isCalled[at] {
			called += hits
		}
	}
	if !h.hasMarkers() && !h.isEntry {
		// A line then has a row for each of its operations, which its columns tell apart.
		byColumn := map[int]int{}
		ran = 0
		for _, r := range h.rows {
			byColumn[r.column] += count(h.witnessed, func(w event) bool { return w.at == r.at && w.time() == pass.time() })
			ran = max(ran, byColumn[r.column])
		}
	}
	switch {
	case h.isEntry && h.values[1].root == "depth" && pass.values[1] != firstDepth && called < h.passesAt(pass.time()):
		return loopedCall
	case ran < h.passesAt(pass.time()):
		return noRow
	case h.warned:
		return warnedCount
	}
	return missedPass
}

// whyExtra blames the compiler if the event is at a row, and the rows claim more passes than there were. Without
// markers, a line with a call or a store has a better instruction than such a row.
func (h hearing) whyExtra(e event) kind {
	rows := count(h.starts, func(at int64) bool { return at == e.at })
	ran := count(h.witnessed, func(w event) bool { return w.at == e.at && w.time() == e.time() })
	fired := count(h.events, func(other event) bool { return other.at == e.at && other.time() == e.time() })
	switch {
	case h.level == "-O0":
	case h.hasMarkers() && fired <= rows*ran, !h.hasEffect && fired <= ran && ran > h.passesAt(e.time()):
		return strayRow
	case h.warned:
		return warnedCount
	}
	return doubledPass
}
