package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// calltreeRows follow the calls of f and g, which f calls.
func (b *bench) calltreeRows(optimized *program) []row {
	const early = 4 // calls of g before the loop
	calls, both := (b.calls+4)/5, optimized.path+":?"
	tree := loop(optimized, calls).under(b.ours("calltree", both), treeOf(early, calls, ourTree))
	latency := loop(optimized, calls).under(b.ours("latency", both), histogramOf(early+2*calls))
	// uftrace cannot patch a function as short as g, unless the compiler has left room.
	patchable := b.program("loop-patchable", func(path string) error {
		return b.gcc(path, "-O2", "-fpatchable-function-entry=5", "testdata/tst.c")
	})
	uftrace := loop(patchable, calls).under(b.uftrace(), treeOf(early, calls, uftraceTree))
	return []row{
		{"calltree", cost, tree, []*trial{latency}, 1.5},
		{"calltree, in the process", cost, tree, []*trial{uftrace}, noTarget},
	}
}

// uftrace records f and g with their results. The records become text only afterwards.
func (b *bench) uftrace() tracer {
	return tracer{"uftrace", false, func(command []string) (outcome, error) {
		if _, err := exec.LookPath("uftrace"); err != nil {
			return outcome{}, errors.Join(errors.ErrUnsupported, err)
		}
		defer os.RemoveAll(b.path("uftrace.data"))
		flags := []string{"uftrace", "record", "--no-libcall", "--no-event", "-P", "^[fg]$", "-R", "^[fg]$@retval/i32"}
		record, err := b.execute(slices.Concat(flags, command)...)
		if err == nil {
			_, err = b.execute("sh", "-c", "exec uftrace replay --no-pager --no-comment --no-merge -f none >"+results)
		}
		return record, err
	}}
}

// treeStyle is how a tool prints a tree.
type treeStyle struct {
	// entry and exit are formats of a function's name, and of its result.
	entry, exit string
	// margin counts the characters before the indentation.
	margin int
}

var (
	ourTree     = treeStyle{"-> %s", "<- %s = %d", len("1234567 ")}
	uftraceTree = treeStyle{"%s() {", "%.0s} = %d;", 0}
)

// treeOf wants the four lines of each call of f in turn, after those of some calls of g alone.
func treeOf(early, calls int, style treeStyle) checker {
	return func(output io.Reader) (t tally, _ error) {
		lines, n := bufio.NewScanner(output), -2*early
		for ; lines.Scan(); n++ {
			if n < 0 {
				continue
			}
			x := n/4 + 1
			want := [...]string{
				fmt.Sprintf(style.entry, "f"), "  " + fmt.Sprintf(style.entry, "g"), "  " + fmt.Sprintf(style.exit, "g", x+1), fmt.Sprintf(style.exit, "f", 2*x+1),
			}[n%4]
			if line := lines.Text(); x > calls || len(line) != style.margin+len(want) || !strings.HasSuffix(line, want) {
				t.wrong++
			}
		}
		t.lost = max(0, 4*calls-n)
		return t, lines.Err()
	}
}
