package crosscheck

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// event is a true pass through a mark, or what a tracer took for one.
type event struct {
	// at is the instruction, as a distance from the clock so that it does not depend on where the program is loaded.
	at int64
	// values are the mark's, as signed decimals of 64 bits, or absent.
	values []string
}

const absent = "nil"

func (e event) time() string { return e.values[0] }

// parseEvents reads lines of the form "MARK AT VALUE...", and returns the events of each mark.
func parseEvents(text string, marks []mark) ([][]event, error) {
	events := make([][]event, len(marks))
	for line := range strings.Lines(text) {
		var m int
		var e event
		words := strings.Fields(line)
		if _, err := fmt.Sscan(line, &m, &e.at); err != nil || m >= len(marks) || len(words) != 2+len(marks[m].values) {
			return nil, fmt.Errorf("%q is not an event", line)
		}
		for _, word := range words[2:] {
			e.values = append(e.values, signed(word))
		}
		events[m] = append(events[m], e)
	}
	return events, nil
}

func signed(decimal string) string {
	if n, err := strconv.ParseUint(decimal, 10, 64); err == nil {
		return strconv.FormatInt(int64(n), 10)
	}
	return decimal
}

//go:embed watch.lua
var watch string

// script returns the Lua that traces a program.
func script(p *program) string {
	var text strings.Builder
	text.WriteString("local marks = {}\n")
	for n, m := range p.marks {
		fmt.Fprintf(&text, "marks[%d] = {%q", n+1, m.spec())
		for _, v := range m.values {
			fmt.Fprintf(&text, ", %q", v)
		}
		text.WriteString("}\n")
	}
	return text.String() + "local watch = (function()\n" + watch + "end)()\nwatch(marks)"
}

// trace is what probescript made of one build.
type trace struct {
	events [][]event
	// refused holds the marks at which it would put no probe.
	refused map[int]bool
	// bounded holds the specs that have a bound, and warned those in whose rows --explain finds something ambiguous.
	bounded, warned map[string]bool
}

var (
	refusal   = regexp.MustCompile(`(?m)^refused (\d+) `)
	explained = regexp.MustCompile(`(?m)^probe (\S+): .*\n((?:  .*\n)*)`)
)

func (s *subject) trace(command string, b build) (trace, error) {
	t := trace{refused: map[int]bool{}, bounded: map[string]bool{}, warned: map[string]bool{}}
	name := b.String()
	out, messages, err := run(s.dir, command, "--explain", "-o", name+".events", "trace.lua", "--", "./"+name)
	if err != nil {
		return t, err
	}
	if out != s.output {
		return t, fmt.Errorf("traced, %s prints %q and not %q", name, out, s.output)
	}
	for _, match := range refusal.FindAllStringSubmatch(messages, -1) {
		n, _ := strconv.Atoi(match[1])
		t.refused[n] = true
	}
	for _, match := range explained.FindAllStringSubmatch(messages, -1) {
		spec, notes := match[1], match[2]
		t.bounded[spec] = t.bounded[spec] || strings.Contains(notes, " about: ") || strings.Contains(notes, " at_least: ")
		t.warned[spec] = t.warned[spec] || strings.Contains(notes, "events may") || strings.Contains(notes, "a loop of the recursion")
	}
	t.events, err = s.readEvents(name + ".events")
	return t, err
}

func (s *subject) readEvents(name string) ([][]event, error) {
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	if err != nil {
		return nil, err
	}
	return parseEvents(string(text), s.marks)
}

//go:embed read.py
var gdbScript string

// debug returns what gdb reads at its own breakpoint for each mark, and at the instructions listed for each.
func (s *subject) debug(name string, instructions [][]int64) (own, witnessed [][]event, err error) {
	var request []any
	for n, m := range s.marks {
		var values [][]any
		for _, v := range m.values {
			values = append(values, []any{v.root, v.path, v.declared})
		}
		request = append(request, map[string]any{"spec": m.spec(), "function": m.function, "values": values, "instructions": instructions[n]})
	}
	text, _ := json.Marshal(request) // of strings and integers
	if err := os.WriteFile(filepath.Join(s.dir, name+".json"), text, 0o644); err != nil {
		return nil, nil, err
	}
	if _, _, err := run(s.dir, "gdb", "-nx", "-batch", "-iex", "set debug-file-directory", "-x", "read.py", name); err != nil {
		return nil, nil, err
	}
	if own, err = s.readEvents(name + ".gdb"); err != nil {
		return nil, nil, err
	}
	witnessed, err = s.readEvents(name + ".witness")
	return own, witnessed, err
}
