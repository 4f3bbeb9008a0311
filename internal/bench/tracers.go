package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// traceFunc runs the command with a probe on its f, and leaves no probe behind. It returns what the command printed
// and the value of x in each event.
type traceFunc func(b *bench, command []string) (said string, values []string, err error)

// tracers each run with their default buffers.
var tracers = []struct {
	name  string
	ours  bool // a wrong value fails the benchmark
	stops bool // it stops the program at each hit, and so gets fewer calls
	trace traceFunc
}{
	{"probescript --backend bpf", true, false, probescript(example, "--backend", "bpf")},
	{"probescript --backend tracefs", true, false, probescript(example, "--backend", "tracefs")},
	{"bpftrace", false, false, bpftrace(`printf("%d\n", (int32)arg0);`)},
	{"perf probe, perf record", false, false, perfRecord},
	{"probescript --backend ptrace", true, true, probescript(example, "--backend", "ptrace")},
	{"ltrace", false, true, ltrace},
}

const example = `probe("tst:f", {"x"}, function(e) print(e.x) end)`

// Each of these finds the value of an event in a line of a tool's output. bpftrace mixes in notices of lost events.
var (
	anyLine     = regexp.MustCompile(`(?m)^(.+)$`)
	oneWordLine = regexp.MustCompile(`(?m)^(\S+)$`)
	ltraceCall  = regexp.MustCompile(`(?m)^f\((\d+)`)
	perfField   = regexp.MustCompile(`\bx=(\S+)`)
)

func find(event *regexp.Regexp, text string) (values []string) {
	for _, match := range event.FindAllStringSubmatch(text, -1) {
		values = append(values, match[1])
	}
	return values
}

func probescript(script string, flags ...string) traceFunc {
	return func(b *bench, command []string) (string, []string, error) {
		argv := append([]string{b.probescript, "-o", "events", "-e", script}, flags...)
		return b.record(anyLine, append(append(argv, "--"), command...)...)
	}
}

func bpftrace(action string) traceFunc {
	return func(b *bench, command []string) (string, []string, error) {
		script := fmt.Sprintf("uprobe:%s:f { %s }", command[0], action)
		return b.record(oneWordLine, "bpftrace", "-q", "-o", "events", "-e", script, "-c", strings.Join(command, " "))
	}
}

// ltrace always stops at the return too.
func ltrace(b *bench, command []string) (string, []string, error) {
	if err := os.WriteFile(b.path("ltrace.conf"), []byte("int f(int);\n"), 0o644); err != nil {
		return "", nil, err
	}
	return b.record(ltraceCall, append([]string{"ltrace", "-F", "ltrace.conf", "-L", "-x", "f", "-o", "events"}, command...)...)
}

// record runs a tool that writes its text to the file "events".
func (b *bench) record(event *regexp.Regexp, argv ...string) (said string, values []string, err error) {
	defer os.Remove(b.path("events"))
	if said, err = b.output(argv...); err != nil {
		return "", nil, err
	}
	text, err := os.ReadFile(b.path("events"))
	return said, find(event, string(text)), err
}

// perfRecord writes binary records. They become text only afterwards, which the traced program does not pay for.
func perfRecord(b *bench, command []string) (said string, values []string, err error) {
	event := fmt.Sprintf("bench_%d:f", os.Getpid())
	unstoppable := *b
	unstoppable.ctx = context.WithoutCancel(b.ctx)
	if _, err := unstoppable.output("perf", "probe", "-x", command[0], "--add", event+"=f x"); err != nil {
		return "", nil, err
	}
	defer func() {
		_, removal := unstoppable.output("perf", "probe", "--del", event)
		err = errors.Join(err, removal)
	}()
	defer os.Remove(b.path("perf.data"))
	argv := []string{"perf", "record", "--no-buildid", "--no-bpf-event", "-o", "perf.data", "-e", event, "--"}
	if said, err = b.output(append(argv, command...)...); err != nil {
		return "", nil, err
	}
	text, err := b.output("perf", "script", "-i", "perf.data", "-F", "trace")
	return said, find(perfField, text), err
}
