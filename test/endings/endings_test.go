package endings

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// watcher has an aggregation that the kernel can keep, a marker with a semaphore, and a return that Lua must handle.
const watcher = `
	local sum, ticks = agg.sum("sum"), agg.count("ticks")
	probe("./server:twice", {"x"}, function(e) sum:add(e.x) end)
	probe("./server:%app:tick", {}, function() ticks:add() end)
	local seen = {}
	probe("./server:twice%return", {}, function(e) seen[#seen + 1] = e.retval end)
	on_exit(function() io.stderr:write("on_exit saw ", #seen, " returns\n") end)
`

// summary matches the watcher's aggregations after so many calls of 1 to 100.
func summary(rounds int) string {
	return fmt.Sprintf(`^sum\W+%d\s+ticks\W+%d$`, 5050*rounds, 100*rounds)
}

// attacher makes a probe, but waits between finding its site and attaching it.
const attacher = `local sites = resolve("./server:late") io.stderr:write("resolved\n") io.open("gate"):read() attach(sites)`

// ending is a way for a trace of the watcher to end.
type ending struct {
	name, flags string
	// trouble is a handler, which runs after the calls.
	trouble string
	// signal, if any, is sent once the calls are made and before they are handled.
	signal syscall.Signal
	// then, if it is set, follows the order for trouble.
	then   func(*tracer)
	status int
	says   string
	// prints is where the aggregations are found, if not on stdout: "stderr" or "nowhere".
	prints string
	// outlives says that the trace outlives the server.
	outlives bool
}

const noSpace = `.*no space left on device`

var endings = []ending{
	{name: "Ctrl-C", signal: unix.SIGINT},
	{name: "SIGTERM", signal: unix.SIGTERM},
	{name: "SIGHUP", signal: unix.SIGHUP},
	{name: "SIGKILL", signal: unix.SIGKILL, status: -1},
	{name: "error", trouble: `error("oops")`, status: 1, says: `lua:\d+: oops\nstack traceback:`},
	{
		name: "endless handler", trouble: `io.stderr:write("stuck\n") while true do end`, status: 1, says: `lua:\d+: this function was still`,
		then: func(tr *tracer) { tr.awaitSaying("stuck\n"); tr.signal(unix.SIGINT) },
	},
	{name: "closed pipe", trouble: `print("anyone?")`, prints: "nowhere"},
	{name: "output to a full device", flags: "-o /dev/full", trouble: `print("x")`, status: 1, says: "output is incomplete" + noSpace, prints: "stderr"},
	{
		name: "output to a full disk", flags: "-o disk/out", trouble: `print(("x"):rep(20000))`,
		status: 1, says: "output is incomplete" + noSpace, prints: "stderr",
	},
	{name: "timeline on a full disk", flags: "--timeline disk/t.json", signal: unix.SIGTERM, status: 1, says: "timeline is incomplete" + noSpace},
	{name: "write to a full disk", trouble: `junk:write("disk/junk.folded")`, status: 1, says: noSpace},
	{
		name: "target dies during attach", trouble: attacher, outlives: true,
		then: func(tr *tracer) { tr.duringAttach(func() { tr.order("quit", 0) }) },
	},
	{
		name: "target execs during attach", trouble: attacher, outlives: true,
		then: func(tr *tracer) {
			tr.duringAttach(func() { tr.order("exec", 20) })
			tr.greet()
			tr.order("quit", 0)
		},
	},
}

func (tr *tracer) duringAttach(do func()) {
	gate, err := os.OpenFile(filepath.Join(tr.dir, "gate"), os.O_WRONLY, 0)
	tr.must(err)
	defer gate.Close()
	tr.awaitSaying("resolved\n")
	do()
	_, err = gate.WriteString("\n")
	tr.must(err)
}

func TestEndings(t *testing.T) {
	t.Parallel()
	program := build(t, "")
	for _, e := range endings {
		for _, backend := range backends {
			for _, mode := range []string{"pid", "command"} {
				t.Run(e.name+"/"+backend+"/"+mode, func(t *testing.T) {
					t.Parallel()
					e.test(newStage(t, program), backend, mode == "pid")
				})
			}
		}
	}
}

// begin starts the trace, with a disk of 16 KiB that no one else sees.
func (e ending) begin(s *stage, backend string, joins bool) *tracer {
	s.fifo("gate")
	s.must(os.Mkdir(filepath.Join(s.dir, "disk"), 0o700))
	line, scope, script := `"$0" "$1" --explain --backend `+backend+" "+e.flags, " -- ./server", watcher
	if strings.Contains(e.flags+e.trouble, "disk/") {
		line = `unshare -m sh -c 'mount -t tmpfs -o size=16k none disk && exec "$@"' sh ` + line
	}
	if joins {
		scope = " " + s.serve()
	}
	if strings.Contains(e.trouble, "junk") {
		script += `local junk = agg.count("junk") junk:add(("x"):rep(20000))`
	}
	script += "\nprobe('./server:trouble', {}, function() " + e.trouble + " end)"
	var stdout *os.File
	if e.prints == "nowhere" {
		reader, writer, err := os.Pipe()
		s.must(err)
		s.must(reader.Close())
		defer writer.Close()
		stdout = writer
	}
	tr := s.start(line+scope, script, stdout)
	if tr.awaitSaying("tracing "); !joins {
		s.greet()
	}
	return tr
}

func (e ending) test(s *stage, backend string, joins bool) {
	tr := e.begin(s, backend, joins)
	left := tr.footprint(backend)
	s.has(s.ask("state", 0), "^total=0 patched=1 raised=1 ")
	if backend == "bpf" && e.trouble == "" && e.flags == "" {
		s.has(tr.said(), "twice: all of the handler runs in the kernel")
	}
	switch e.signal {
	case 0:
		s.ask("call", 100)
		if s.ask("trouble", 0); e.then != nil {
			e.then(tr)
		}
	case unix.SIGINT: // a terminal sends it to the group
		tr.stopped(func() { s.ask("call", 100); s.must(unix.Kill(-tr.cmd.Process.Pid, e.signal)) })
	default:
		tr.stopped(func() { s.ask("call", 100); tr.signal(e.signal) })
	}
	if status := tr.finish(); status != e.status {
		s.Errorf("status %d, want %d:\n%s", status, e.status, tr.said())
	}
	if e.signal == unix.SIGKILL {
		// The kernel takes the probes away in its own time, as does the process that does the ptracing.
		s.await("the probes to go", func() bool { return s.ask("state", 0) == untraced(10100) })
		left.awaitNoObjects()
		left.awaitHelper(backend)
		s.equal(left.events() != "", backend == "tracefs")
		left.release()
		s.sweepWith(backend)
	} else {
		e.checkResults(tr)
	}
	left.wantGone()
	switch {
	case e.outlives:
	case joins || e.signal == unix.SIGKILL:
		s.ask("call", 100)
		s.equal(s.ask("state", 0), untraced(20200))
	default: // the command's answer to SIGTERM, which after a second does not wait for ptrace to let go
		s.has(s.answer(), "^total=10100 patched=0 raised=0 ")
	}
}

func (e ending) checkResults(tr *tracer) {
	said := tr.said()
	tr.has(said, "^on_exit saw 100 returns$")
	tr.has(said, e.says)
	switch e.prints {
	case "":
		tr.has(tr.printed(), summary(1))
	case "stderr":
		tr.has(said, summary(1))
	case "nowhere":
		tr.has(said, `^tracing .*\n(probe .*\n)*on_exit .*\n\z`)
		return
	}
	if e.signal != 0 {
		tr.has(said, "^300 hits, 0 lost, 0 failed reads$")
	} else {
		tr.has(said, "^301 hits, 0 lost, 0 failed reads$")
	}
}

func TestATimelineThatCannotBeginEndsTheRunFirst(t *testing.T) {
	t.Parallel()
	s := newStage(t, build(t, ""))
	tr := s.start(`"$0" "$1" --timeline /dev/full `+s.serve(), watcher, nil)
	s.equal(tr.finish(), 1)
	s.has(tr.said(), `\Aprobescript: --timeline`+noSpace+`\n\z`)
	s.equal(s.ask("state", 0), untraced(0))
}

// The table's targets meet a later probe. These meet the first ones.
func TestATargetThatDiesOrExecsAsTheTraceBegins(t *testing.T) {
	t.Parallel()
	program := build(t, "")
	const pause = `io.stderr:write("resolved\n") io.open("gate"):read()`
	for _, backend := range backends {
		for _, order := range []string{"quit", "exec"} {
			t.Run(backend+"/"+order, func(t *testing.T) {
				s := newStage(t, program)
				s.fifo("gate")
				tr := s.start(`"$0" "$1" --backend `+backend+" "+s.serve(), watcher+pause, nil)
				if order == "quit" {
					tr.duringAttach(func() { s.order("quit", 0) })
					s.equal(tr.finish(), 0)
				} else {
					tr.duringAttach(func() { s.order("exec", 200) })
					s.greet()
					tr.awaitSaying("tracing ")
					s.ask("call", 100)
					tr.end()
					s.has(tr.printed(), summary(1))
					s.equal(s.ask("state", 0), untraced(10100))
				}
				tr.awaitHelper(backend)
				s.equal(tr.events(), "")
			})
		}
	}
}

// blocking is watcher with a handler that waits for a line from the FIFO "gate".
const blocking = watcher + `
probe("./server:trouble", {}, function() io.stderr:write("stuck\n") io.open("gate"):read() end)`

func TestTheProbesGoWhileAHandlerIsBlocked(t *testing.T) {
	t.Parallel()
	program := build(t, "")
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) {
			s := newStage(t, program)
			gate := s.fifo("gate")
			tr := s.trace("--backend "+backend+" "+s.serve(), blocking)
			s.ask("call", 100)
			s.ask("trouble", 0)
			tr.awaitSaying("stuck\n")
			tr.signal(unix.SIGTERM)
			s.await("the probes to go", func() bool { return strings.Contains(s.ask("state", 0), "patched=0 raised=0") })
			s.ask("call", 100)
			s.equal(tr.hasExited(), false)
			_, err := gate.WriteString("\n")
			s.must(err)
			tr.finish()
			s.has(tr.printed(), summary(1))
			s.has(tr.said(), "^301 hits, 0 lost")
			s.equal(s.ask("state", 0), untraced(20200))
		})
	}
}

func TestTheHitsThatAFailedHandlerLeavesAreCounted(t *testing.T) {
	t.Parallel()
	program := build(t, "")
	for name, failure := range map[string]string{"error": `error("oops")`, "stopped": `while true do end`} {
		for _, backend := range backends {
			t.Run(name+"/"+backend, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, program)
				gate := s.fifo("gate")
				tr := s.trace("--backend "+backend+" "+s.serve(), `local others = 0
					local p = probe("twice", {"x"}, function(e) if tostring(e.x) == "10" then io.open("gate"):read() `+failure+` end end)
					probe("twice%return", {}, function() others = others + 1 end)
					on_exit(function() print(p:stats(), others) end)`)
				s.ask("call", 100)
				_, err := gate.WriteString("\n")
				if s.must(err); name == "stopped" {
					tr.signal(unix.SIGTERM)
				}
				s.equal(tr.finish(), 1)
				s.equal(tr.printed(), "{hits=100, lost=0, faults=0, handled=10, filtered=0, unhandled=90}\t100\n")
				s.has(tr.said(), `^\S+:2: twice: its handler's failure left 90 hits unhandled\n200 hits, 0 lost`)
			})
		}
	}
}

func TestAHandlerThatSleepsIsStoppedOnABusyMachine(t *testing.T) {
	t.Parallel()
	s := newStage(t, build(t, ""))
	tr := s.trace(s.serve(), `
		probe("twice", {}, function() io.stderr:write("asleep\n") os.execute("sleep 8") end)
		probe("twice%return", {}, function(e) tostring(e) end)`)
	s.ask("call", 3)
	tr.awaitSaying("asleep\n")
	for range runtime.NumCPU() + 1 {
		s.launch(exec.Command("nice", "-n", "19", "sh", "-c", "while :; do :; done"))
	}
	tr.signal(unix.SIGTERM)
	s.equal(tr.finish(), 1)
	s.has(tr.said(), `left 2 hits unhandled\n6 hits, .*\n\S+:2: this function was still running`)
}

func TestTheCommandIsTerminatedWhileAHandlerIsBlocked(t *testing.T) {
	t.Parallel()
	program := build(t, "")
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) {
			s := newStage(t, program)
			gate := s.fifo("gate")
			tr := s.trace("--backend "+backend+" -- ./server", blocking)
			s.greet()
			s.ask("call", 100)
			s.ask("trouble", 0)
			tr.awaitSaying("stuck\n")
			tr.signal(unix.SIGINT)
			s.has(s.answer(), "^total=10100 patched=0 raised=0 ") // its answer to SIGTERM
			s.equal(tr.hasExited(), false)
			_, err := gate.WriteString("\n")
			s.must(err)
			tr.finish()
			s.has(tr.printed(), summary(1))
		})
	}
}
