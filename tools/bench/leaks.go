package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
)

// leaksRows look for the ten blocks that a program never frees. A call is one malloc and its free.
func (b *bench) leaksRows() []row {
	// bpftrace probes a library in every process that maps it, so the programs have a C library of their own.
	libc := b.path("own/libc.so.6")
	build := func(name string, flags ...string) *program {
		return b.program(name, func(path string) error {
			if _, err := b.output("sh", "-c", `mkdir -p own && cp -u "$(gcc -print-file-name=libc.so.6)" own/`); err != nil {
				return err
			}
			return b.gcc(path, append(flags, "-O2", "-fno-omit-frame-pointer", "-Wl,-rpath,"+b.path("own"), "testdata/blocks.c")...)
		})
	}
	inTurn, together := build("blocks"), build("blocks-together", "-DTOGETHER")
	ours := func(p *program, pairs int) *trial {
		return loop(p, pairs).under(b.ours("leaks"), matching(ourLeak, 1))
	}
	bpftrace := loop(inTurn, b.events).underEach(b.bpftraces(fmt.Sprintf(`uprobe:%s:malloc { @asked[tid] = arg0; }
		uretprobe:%[1]s:malloc /@asked[tid]/ { @size[retval] = @asked[tid]; @stack[retval] = ustack; delete(@asked[tid]); }
		uprobe:%[1]s:free /@size[arg0]/ { delete(@size[arg0]); delete(@stack[arg0]); }`, libc)), matching(bpftraceBlock, 10))
	heaptrack := loop(inTurn, b.events).under(b.heaptrack(), matching(heaptrackLeak, 1))
	standard := ours(inTurn, b.events)
	return []row{
		{"leaks", cost, standard, bpftrace, 1.25},
		{"leaks, in the process", cost, standard, []*trial{heaptrack}, noTarget},
		{"10x live blocks, time", wall, ours(together, 10*b.calls), []*trial{ours(together, b.calls)}, 12},
	}
}

var (
	ourLeak       = regexp.MustCompile(`^770 bytes in 10 blocks:\n +malloc.*\n +keep .*\n(?: .*\n)+not freed: 770 bytes in 10 blocks\n(?:left out: .*\n)?$`)
	bpftraceBlock = regexp.MustCompile(`(?m)^@size\[`)
	heaptrackLeak = regexp.MustCompile(`(?m)^total memory leaked: 770B$`)
)

// matching wants so many matches of a pattern.
func matching(pattern *regexp.Regexp, matches int) checker {
	return whole(func(text string) tally {
		if len(pattern.FindAllStringIndex(text, -1)) != matches {
			return tally{wrong: 1}
		}
		return tally{}
	})
}

// heaptrack's records become text only afterwards.
func (b *bench) heaptrack() tracer {
	return tracer{"heaptrack", false, func(command []string) (outcome, error) {
		if _, err := exec.LookPath("heaptrack"); err != nil {
			return outcome{}, errors.Join(errors.ErrUnsupported, err)
		}
		defer os.RemoveAll(b.path("heaptrack.data"))
		record, err := b.execute(slices.Concat([]string{"heaptrack", "-o", "heaptrack.data/run"}, command)...)
		if err == nil {
			_, err = b.execute("sh", "-c", "exec heaptrack_print heaptrack.data/run.* >"+results)
		}
		return record, err
	}}
}
