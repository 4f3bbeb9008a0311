package endings

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// sweepWith runs a trace of another program, which should remove what dead traces have left.
func (s *stage) sweepWith(backend string) {
	s.Helper()
	other := newStage(s.T, s.dir+"/server")
	other.trace("--backend "+backend+" "+other.serve(), `probe("late")`).end()
}

func (s *stage) tellKernel(line string) {
	path, err := uprobeEvents()
	s.must(err)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	s.must(err)
	defer file.Close()
	_, err = file.WriteString(line + "\n")
	s.must(err)
}

func TestTheNextRunRemovesOnlyTheEventsOfTheDead(t *testing.T) {
	t.Parallel()
	program := build(t, "")
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) {
			dead, alive, hidden, stranger := newStage(t, program), newStage(t, program), newStage(t, program), newStage(t, program)
			name := fmt.Sprintf("probescript_%d/%s", os.Getpid(), backend) // like ours, but not one of them
			stranger.tellKernel(fmt.Sprintf("p:%s %s/server:0x1000", name, stranger.dir))
			defer stranger.tellKernel("-:" + name)
			living := []*tracer{
				alive.trace("--backend tracefs "+alive.serve(), watcher),
				hidden.start(`unshare --pid --fork --mount-proc "$0" "$1" --backend tracefs -- ./server`, watcher, nil),
			}
			hidden.greet()
			killed := dead.trace("--backend tracefs "+dead.serve(), watcher)
			left := killed.footprint("tracefs")
			killed.signal(unix.SIGKILL)
			killed.finish()
			dead.await("the probes to go", func() bool { return dead.ask("state", 0) == untraced(0) })
			dead.equal(killed.events() != "", true)
			left.release()

			dead.sweepWith(backend)
			dead.equal(killed.events(), "")
			stranger.equal(stranger.eventsNamed(name) != "", true)
			alive.equal(living[0].events() != "", true)
			hidden.equal(hidden.eventsNamed("probescript_1_") != "", true)
			for _, tr := range living {
				tr.ask("call", 100)
				tr.order("quit", 0)
				tr.equal(tr.finish(), 0)
				tr.has(tr.printed(), summary(1))
			}
		})
	}
}

func TestTwoTracesOfOneSite(t *testing.T) {
	t.Parallel()
	// The kernel raises the semaphore of the first, and probescript that of the second.
	for _, linker := range []string{"bfd", "lld"} {
		program := build(t, "-fuse-ld="+linker)
		for _, one := range kernelBackends {
			for _, other := range kernelBackends {
				t.Run(linker+"/"+one+"/"+other, func(t *testing.T) {
					t.Parallel()
					s := newStage(t, program)
					scope := " " + s.serve()
					first := s.trace("--backend "+one+scope, watcher)
					s.ask("call", 100)
					second := s.trace("--backend "+other+scope, watcher)
					s.ask("call", 100)
					first.end()
					s.ask("call", 100)
					s.ask("call", 100)
					second.end()
					s.has(first.printed(), summary(2))
					s.has(first.said(), "^on_exit saw 200 returns\n600 hits, 0 lost")
					s.has(second.printed(), summary(3))
					s.has(second.said(), "^on_exit saw 300 returns\n900 hits, 0 lost")
					s.equal(s.ask("state", 0), untraced(40400))
					first.awaitHelper(one)
					second.awaitHelper(other)
					s.equal(first.events()+second.events(), "")
				})
			}
		}
	}
}

// A breakpoint of ptrace and a uprobe are the same byte, so whichever comes second gives way.
func TestPtraceAndAnotherTraceOfOneSite(t *testing.T) {
	t.Parallel()
	program := build(t, "")
	const exact = `probe("twice+0", {}, function() end)`
	for _, c := range []struct {
		first, second, says string
		status              int
	}{
		{"ptrace", "bpf", "another probescript has a breakpoint of ptrace", 1},
		{"ptrace", "tracefs", "another probescript has a breakpoint of ptrace", 1},
		{"ptrace", "ptrace", `process \d+ traces it already`, 1},
		{"bpf", "ptrace", "is not probed at offset", 0},
	} {
		t.Run(c.first+"/"+c.second, func(t *testing.T) {
			s := newStage(t, program)
			scope := " " + s.serve()
			first := s.trace("--backend "+c.first+scope, exact)
			s.ask("call", 100)
			second := s.start(`"$0" "$1" -d 10ms --backend `+c.second+scope, exact, nil)
			s.equal(second.finish(), c.status)
			s.has(second.said(), c.says)
			s.ask("call", 100)
			first.end()
			s.has(first.said(), `\Atracing .*\n200 hits, 0 lost`)
			s.equal(s.ask("state", 0), untraced(20200))
		})
	}
}

func TestPtraceTellsOfABreakpointThatAUprobeTook(t *testing.T) {
	t.Parallel()
	s := newStage(t, build(t, ""))
	const exact = `probe("./server:twice+0", {}, function() end)`
	first := s.trace("--backend ptrace "+s.serve(), exact)
	everyone := s.start(`"$0" "$1" --backend bpf`, exact, nil)
	s.equal(everyone.finish(), 1)
	s.has(everyone.said(), "another probescript has a breakpoint of ptrace")

	// Another tool does not look.
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.Kprobe, Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}})
	s.must(err)
	defer program.Close()
	file, err := link.OpenExecutable(filepath.Join(s.dir, "server"))
	s.must(err)
	uprobe, err := file.Uprobe("twice", program, nil)
	s.must(err)
	s.must(uprobe.Close())
	first.end()
	s.has(first.said(), `warning: process \d+ lost its breakpoint`)
}

// It is not parallel, since any other trace would sweep too.
func TestBPFLeavesNoDefinitionAfterSIGKILL(t *testing.T) {
	s := newStage(t, build(t, ""))
	tr := s.trace("--backend bpf "+s.serve(), `probe("libc:getppid", {})`)
	s.equal(tr.events() != "", true)
	tr.signal(unix.SIGKILL)
	tr.finish()
	s.await("the definition to go", func() bool { return tr.events() == "" })
	s.equal(s.ask("state", 0), untraced(0))
}
