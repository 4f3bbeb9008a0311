package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"

	"probescript/tools/guest"
)

// results is the file in the working folder that every tracer writes its text to.
const results = "results"

// tracer is a tool with its script. It has its default flags and buffers.
type tracer struct {
	name string
	ours bool // a wrong value fails the benchmark
	// trace runs the command under the tool, and leaves no probe behind. An error that is errors.ErrUnsupported says
	// that this machine cannot have the tool.
	trace func(command []string) (outcome, error)
}

func (b *bench) ours(args ...string) tracer {
	return tracer{"probescript", true, func(command []string) (outcome, error) {
		return b.execute(slices.Concat([]string{b.probescript, "-o", results}, args, []string{"--"}, command)...)
	}}
}

// explained is probescript with a script, and fails unless --explain has the phrase or, if so wanted, lacks it.
func (b *bench) explained(script, phrase string, wanted bool) tracer {
	t := b.ours("--explain", "-e", script)
	trace := t.trace
	t.trace = func(command []string) (outcome, error) {
		out, err := trace(command)
		if err == nil && strings.Contains(out.stderr, phrase) != wanted {
			err = fmt.Errorf("the probe is not the row's: %q in --explain should be %t\n%s", phrase, wanted, out.stderr)
		}
		return out, err
	}
	return t
}

// newerBpftrace returns the command for Debian 13's bpftrace. The first call downloads it.
var newerBpftrace = sync.OnceValues(func() ([]string, error) {
	argv, err := guest.Program("trixie", "bpftrace")
	if err != nil {
		return nil, errors.Join(errors.ErrUnsupported, err)
	}
	return argv, nil
})

// bpftraces are the machine's bpftrace and Debian 13's.
func (b *bench) bpftraces(script string) []tracer {
	with := func(name string, tool func() ([]string, error)) tracer {
		return tracer{name, false, func(command []string) (outcome, error) {
			argv, err := tool()
			if err != nil {
				return outcome{}, err
			}
			return b.execute(slices.Concat(argv, []string{"-q", "-o", results, "-e", script, "-c", strings.Join(command, " ")})...)
		}}
	}
	return []tracer{
		with("bpftrace", func() ([]string, error) { return []string{"bpftrace"}, nil }),
		with("newer bpftrace", newerBpftrace),
	}
}

// ltrace always stops at the return too.
func (b *bench) ltrace() tracer {
	return tracer{"ltrace", false, func(command []string) (outcome, error) {
		return b.execute(append([]string{"ltrace", "-F", "testdata/ltrace.conf", "-L", "-x", "f", "-o", results}, command...)...)
	}}
}

// perf records a point, with these flags for its event. The records become text only afterwards, which the traced
// program does not pay for. The wall time is that of perf record and perf script, without perf probe.
func (b *bench) perf(point string, flags ...string) tracer {
	return tracer{"perf", false, func(command []string) (_ outcome, err error) {
		event := fmt.Sprintf("bench_%d:f", os.Getpid())
		unstoppable := *b
		unstoppable.ctx = context.WithoutCancel(b.ctx)
		if _, err := unstoppable.output("perf", "probe", "-x", command[0], "--add", event+"="+point); err != nil {
			return outcome{}, err
		}
		defer func() {
			_, removal := unstoppable.output("perf", "probe", "--del", event)
			err = errors.Join(err, removal)
		}()
		defer os.Remove(b.path("perf.data"))
		record, err := b.execute(slices.Concat([]string{"perf", "record", "-o", "perf.data", "-e", event}, flags, []string{"--"}, command)...)
		if err != nil {
			return record, err
		}
		script, err := b.execute("sh", "-c", "exec perf script -i perf.data >"+results)
		record.wall, record.peak = record.wall+script.wall, max(record.peak, script.peak)
		return record, err
	}}
}

// emptyPrograms put a BPF program that only returns at the first instruction of f, in each of the kernel's two ways.
func (b *bench) emptyPrograms() []tracer {
	return []tracer{
		b.emptyProgram("empty BPF, perf event", ebpf.AttachNone, func(file *link.Executable, p *ebpf.Program) (link.Link, error) {
			return file.Uprobe("f", p, nil)
		}),
		b.emptyProgram("empty BPF, multi link", ebpf.AttachTraceUprobeMulti, func(file *link.Executable, p *ebpf.Program) (link.Link, error) {
			return file.UprobeMulti([]string{"f"}, p, nil)
		}),
	}
}

// emptyProgram has no output of its own. Its result is the kernel's count of its runs in one more, untimed, call.
func (b *bench) emptyProgram(name string, kind ebpf.AttachType, attach func(*link.Executable, *ebpf.Program) (link.Link, error)) tracer {
	return tracer{name, false, func(command []string) (outcome, error) {
		empty, err := ebpf.NewProgram(&ebpf.ProgramSpec{
			Type: ebpf.Kprobe, AttachType: kind, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
		})
		if err != nil {
			return outcome{}, err
		}
		defer empty.Close()
		file, err := link.OpenExecutable(command[0])
		if err != nil {
			return outcome{}, err
		}
		probe, err := attach(file, empty)
		if errors.Is(err, ebpf.ErrNotSupported) {
			err = errors.Join(errors.ErrUnsupported, err)
		}
		if err != nil {
			return outcome{}, err
		}
		defer probe.Close()
		out, err := b.execute(command...)
		if err != nil {
			return out, err
		}
		return out, b.countOneCall(empty, command[0])
	}}
}

// countOneCall writes how often a BPF program runs for one call of f. Counting slows it, and so is off in timed runs.
func (b *bench) countOneCall(p *ebpf.Program, path string) error {
	const runTime = 0 // BPF_STATS_RUN_TIME
	counting, err := ebpf.EnableStats(runTime)
	if err != nil {
		return err
	}
	defer counting.Close()
	before, err := p.Stats()
	if err != nil {
		return err
	}
	if _, err := b.output(path, "1"); err != nil {
		return err
	}
	after, err := p.Stats()
	if err != nil {
		return err
	}
	return os.WriteFile(b.path(results), fmt.Appendf(nil, "total: %d\n", after.RunCount-before.RunCount), 0o644)
}
