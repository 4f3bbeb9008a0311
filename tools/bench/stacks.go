package main

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// distinctStacks is how many the smaller run has.
const distinctStacks = 15_000

// stackRows count the calls of f by stack. Only bpftrace's program has frame pointers.
func (b *bench) stackRows() []row {
	build := func(name, flag string) *program {
		return b.program(name, func(path string) error {
			if err := b.gcc(path, "-O2", flag, "testdata/stacks.c"); err != nil {
				return err
			}
			return startsWith(path, "f", push)
		})
	}
	without, with := build("stacks", "-fomit-frame-pointer"), build("stacks-fp", "-fno-omit-frame-pointer")
	script := fmt.Sprintf(`local hits = agg.count("hits", {max_keys = %d})
		probe("%s:f", {"$stack"}, function(e) hits:add(e.stack) end)`, 10*distinctStacks, without.path)
	calls := 3 * b.calls
	ours := loop(without, calls).under(b.explained(script, "all of the handler runs in the kernel", true), stacksOf(1, calls, 13))
	bpftrace := loop(with, calls).underEach(b.bpftraces(fmt.Sprintf(`uprobe:%s:f { @[ustack] = count(); }`, with.path)), oneUstack(calls))
	distinct := func(n int) *trial {
		return work{program: without, command: append(without.command(n), "distinct")}.under(b.ours("-e", script), stacksOf(n, 1, 100))
	}
	fewer := distinct(distinctStacks)
	return []row{
		{"count by stack", cost, ours, bpftrace, 1},
		{"15,000 stacks, memory", peak, fewer, nil, 150},
		{"10x stacks, time", wall, distinct(10 * distinctStacks), []*trial{fewer}, 12},
	}
}

// stacksOf wants so many rows, each with this count and a stack of so many frames from f to _start.
func stacksOf(rows, count, frames int) checker {
	return func(output io.Reader) (t tally, _ error) {
		lines, seen, depth := bufio.NewScanner(output), 0, frames
		for lines.Scan(); lines.Scan(); { // after the title
			first, _, _ := strings.Cut(strings.TrimSpace(lines.Text()), " ")
			if depth == frames {
				if seen, depth = seen+1, 0; first != strconv.Itoa(count) {
					t.wrong++
				}
			} else if depth++; (first == "f") != (depth == 1) || (first == "_start") != (depth == frames) {
				t.wrong++
			}
		}
		t.lost, t.wrong = max(0, rows-seen), t.wrong+max(0, seen-rows)+frames-depth
		return t, lines.Err()
	}
}

var ustackCount = regexp.MustCompile(`(?m)^\]: (\d+)$`)

// oneUstack wants bpftrace to have counted all the calls under one stack.
func oneUstack(calls int) checker {
	return whole(func(text string) tally {
		if got := find(ustackCount, text); len(got) != 1 || got[0] != strconv.Itoa(calls) {
			return tally{wrong: 1}
		}
		return tally{}
	})
}
