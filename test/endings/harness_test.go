package endings

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"probescript/test/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// patience is how long anything may take before it counts as a hang.
const patience = 5 * time.Minute

var (
	kernelBackends = []string{"bpf", "tracefs"}
	backends       = []string{"bpf", "tracefs", "ptrace"}
)

// build compiles the server, and returns its path.
func build(t *testing.T, flags string) string {
	t.Helper()
	fixture.NeedRoot(t)
	program := filepath.Join(t.TempDir(), "server")
	fixture.Sh(t, "testdata", fmt.Sprintf("gcc -g -w -fcf-protection=none -fno-builtin %s -o '%s' server.c", flags, program))
	return program
}

// stage is a folder with a copy of the server that no other test probes, and the FIFOs to talk to it.
type stage struct {
	*testing.T
	dir             string
	orders, answers *os.File
	lines           *bufio.Reader
	pid             int
}

func newStage(t *testing.T, program string) *stage {
	t.Helper()
	s := &stage{T: t, dir: t.TempDir()}
	fixture.Sh(t, s.dir, fmt.Sprintf("cp '%s' server", program))
	s.orders, s.answers = s.fifo("orders"), s.fifo("answers")
	s.lines = bufio.NewReader(s.answers)
	return s
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) fifo(name string) *os.File {
	s.must(unix.Mkfifo(filepath.Join(s.dir, name), 0o600))
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_RDWR, 0)
	s.must(err)
	s.Cleanup(func() { file.Close() })
	return file
}

// await waits until something holds.
func (s *stage) await(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

// launch starts a program in a process group of its own, which is killed after the test. The channel closes at its exit.
func (s *stage) launch(cmd *exec.Cmd) <-chan struct{} {
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Setpgid: true}
	s.must(cmd.Start())
	exited := make(chan struct{})
	go func() { // it stays a zombie, so that the number of its group is no one else's
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			err = unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		}
		close(exited)
	}()
	s.Cleanup(func() {
		if cmd.ProcessState == nil {
			_ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL)
			<-exited
			_ = cmd.Wait()
		}
	})
	return exited
}

// serve starts the server, and returns the flag that joins it.
func (s *stage) serve() string {
	s.launch(exec.Command("./server"))
	s.greet()
	return fmt.Sprint("-p ", s.pid)
}

// greet waits for a server that is starting.
func (s *stage) greet() {
	s.Helper()
	s.pid = s.number(s.answer())
}

func (s *stage) number(text string) int {
	s.Helper()
	n, err := strconv.Atoi(text)
	s.must(err)
	return n
}

func (s *stage) order(name string, n int) {
	_, err := fmt.Fprintln(s.orders, name, n)
	s.must(err)
}

func (s *stage) answer() string {
	s.Helper()
	s.must(s.answers.SetReadDeadline(time.Now().Add(patience)))
	line, err := s.lines.ReadString('\n')
	s.must(err)
	return strings.TrimSpace(line)
}

// ask gives an order, and waits until it is done.
func (s *stage) ask(name string, n int) string {
	s.Helper()
	s.order(name, n)
	return s.answer()
}

// untraced is the state of a server whose calls have added up to a total, and which bears no mark of a trace.
func untraced(total int) string { return fmt.Sprintf("total=%d patched=0 raised=0 ptraced=0", total) }

func (s *stage) equal(got, want any) {
	s.Helper()
	if got != want {
		s.Errorf("got %v, want %v", got, want)
	}
}

// has wants some lines of a text to match a regular expression, and returns the groups.
func (s *stage) has(text, pattern string) []string {
	s.Helper()
	match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(text)
	if match == nil {
		s.Fatalf("want %q in:\n%s", pattern, text)
	}
	return match[1:]
}

// tracer is a run of probescript.
type tracer struct {
	*stage
	cmd            *exec.Cmd
	exited         <-chan struct{}
	stdout, stderr string // paths
}

// start runs a shell command that ends by executing probescript, in which $0 is that and $1 is the script. Unless
// stdout is given, it goes to a file.
func (s *stage) start(line, script string, stdout *os.File) *tracer {
	s.Helper()
	create := func(pattern string) *os.File {
		file, err := os.CreateTemp(s.dir, pattern)
		s.must(err)
		s.Cleanup(func() { file.Close() })
		return file
	}
	source, stderr := create("*.lua"), create("stderr")
	_, err := source.WriteString(script)
	s.must(err)
	if stdout == nil {
		stdout = create("stdout")
	}
	cmd := exec.Command("sh", "-c", "exec "+line, fixture.Command(s), filepath.Base(source.Name()))
	cmd.Stdout, cmd.Stderr = stdout, stderr
	return &tracer{s, cmd, s.launch(cmd), stdout.Name(), stderr.Name()}
}

// trace starts probescript with a script, and waits until its probes are live.
func (s *stage) trace(flags, script string) *tracer {
	s.Helper()
	tr := s.start(`"$0" "$1" `+flags, script, nil)
	tr.awaitSaying("tracing ")
	return tr
}

func (s *stage) read(path string) string {
	s.Helper()
	text, err := os.ReadFile(path)
	s.must(err)
	return string(text)
}

func (tr *tracer) said() string    { return tr.read(tr.stderr) }
func (tr *tracer) printed() string { return tr.read(tr.stdout) }

func (tr *tracer) hasExited() bool {
	select {
	case <-tr.exited:
		return true
	default:
		return false
	}
}

func (tr *tracer) awaitSaying(text string) {
	tr.Helper()
	tr.await(text, func() bool { return tr.hasExited() || strings.Contains(tr.said(), text) })
	tr.has(tr.said(), regexp.QuoteMeta(text))
}

func (tr *tracer) signal(sig syscall.Signal) { tr.must(tr.cmd.Process.Signal(sig)) }

// stopped does something while probescript is stopped, so that the events wait in the kernel.
func (tr *tracer) stopped(do func()) {
	tr.signal(unix.SIGSTOP)
	tr.await("the stop", func() bool { return tr.status("State") == "T" })
	do()
	tr.signal(unix.SIGCONT)
}

// status returns a field of the process's status.
func (tr *tracer) status(name string) string {
	return tr.has(tr.read(fmt.Sprintf("/proc/%d/status", tr.cmd.Process.Pid)), "^"+name+`:\s+(\S+)`)[0]
}

// megabytes returns a size in the process's status.
func (tr *tracer) megabytes(name string) int { return tr.number(tr.status(name)) >> 10 }

// finish waits for the end, and returns the exit status, or -1 after a fatal signal.
func (tr *tracer) finish() int {
	tr.Helper()
	tr.await("the end of the trace", tr.hasExited)
	_ = tr.cmd.Wait() // the status tells
	if said := tr.said(); strings.Contains(said, "goroutine ") || strings.Contains(said, "internal error") {
		tr.Errorf("probescript crashed:\n%s", said)
	}
	return tr.cmd.ProcessState.ExitCode()
}

// end ends the trace with SIGTERM, and wants it to succeed.
func (tr *tracer) end() {
	tr.Helper()
	tr.signal(unix.SIGTERM)
	if status := tr.finish(); status != 0 {
		tr.Fatalf("status %d:\n%s", status, tr.said())
	}
}
