package scripts_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"probescript/test/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

const (
	python    = "/usr/bin/python3.11"
	buildShop = "gcc -g -o shop shop.c"
	buildHeap = "gcc -g -w -fno-builtin -o heap heap.c"
)

// bench is a folder with the programs of testdata. Its commands are shell commands, and find probescript on the PATH.
type bench struct {
	*testing.T
	dir string
}

func newBench(t *testing.T, build string) bench {
	t.Helper()
	fixture.NeedRoot(t)
	b := bench{t, t.TempDir()}
	b.must(os.CopyFS(b.dir, os.DirFS("testdata")))
	fixture.Sh(t, b.dir, build)
	return b
}

func (b bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) command(line string, env ...string) *exec.Cmd {
	path := filepath.Dir(fixture.Command(b)) + ":" + os.Getenv("PATH")
	ctx, cancel := context.WithTimeout(b.Context(), 2*time.Minute) // so that a hang fails
	b.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "sh", "-c", "exec "+line)
	cmd.Dir, cmd.Env, cmd.WaitDelay = b.dir, append(append(os.Environ(), "PATH="+path), env...), time.Second
	return cmd
}

// output is what a command wrote.
type output struct{ stdout, stderr string }

// run runs a command that must succeed.
func (b bench) run(line string) output {
	b.Helper()
	var stdout, stderr bytes.Buffer
	cmd := b.command(line)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		b.Fatalf("%s: %v\n%s", line, err, &stderr)
	}
	return output{stdout.String(), stderr.String()}
}

// start starts a command, and waits for a line of its stderr that has a prefix. The function waits for its success, and
// returns all of stderr.
func (b bench) start(cmd *exec.Cmd, prefix string) (finish func() string) {
	b.Helper()
	pipe, err := cmd.StderrPipe()
	b.must(err)
	b.must(cmd.Start())
	var said bytes.Buffer
	reader := bufio.NewReader(io.TeeReader(pipe, &said))
	for line := ""; !strings.HasPrefix(line, prefix); {
		if line, err = reader.ReadString('\n'); err != nil {
			b.Fatalf("%v never said %q: %v\n%s", cmd, prefix, cmd.Wait(), &said)
		}
	}
	return func() string {
		b.Helper()
		_, err := io.Copy(io.Discard, reader)
		b.must(err)
		if err := cmd.Wait(); err != nil {
			b.Fatalf("%v: %v\n%s", cmd, err, &said)
		}
		return said.String()
	}
}

// join runs a command that names a running program as $PID. The program waits at its gate until the probes are live,
// and then runs to its end. Each of the signals goes to the command: the first before that, the second after.
func (b bench) join(line, program string, signals ...os.Signal) output {
	b.Helper()
	traced := b.command(program, "GATE=1")
	gate, err := traced.StdinPipe()
	b.must(err)
	finishTraced := b.start(traced, "ready")

	var stdout bytes.Buffer
	tracer := b.command(line, "PID="+strconv.Itoa(traced.Process.Pid))
	tracer.Stdout = &stdout
	finishTracer := b.start(tracer, "tracing")
	if signals != nil {
		b.must(tracer.Process.Signal(signals[0]))
	}
	b.must(gate.Close())
	finishTraced()
	if signals != nil {
		b.must(tracer.Process.Signal(signals[1]))
	}
	stderr := finishTracer()
	return output{stdout.String(), stderr}
}

// both checks what a script says of a program that it starts, and of one that it joins.
func (b bench) both(script, program string, check func(bench, output)) {
	b.Run("command", func(t *testing.T) {
		b := bench{t, b.dir}
		check(b, b.run("probescript "+script+" -- "+program))
	})
	b.Run("pid", func(t *testing.T) {
		b := bench{t, b.dir}
		check(b, b.join("probescript "+script+" -p $PID", program))
	})
}

// withoutDebugFiles is the start of a command that does not see the system's debug files, such as those of libc6-dbg.
const withoutDebugFiles = `unshare -m sh -c 'mount -t tmpfs none /usr/lib/debug && exec "$@"' sh env DEBUGINFOD_URLS= `

// squeeze leaves one space between the words of each line, and no empty line.
func squeeze(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}

// pattern matches whole lines, apart from their spacing. In it "..." stands for any part of a line.
func pattern(lines string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(squeeze(lines)), `\.\.\.`, ".*")
}

// is wants the text to match a pattern.
func (b bench) is(text, lines string) {
	b.Helper()
	if !regexp.MustCompile("^" + pattern(lines) + "$").MatchString(squeeze(text)) {
		b.Errorf("got:\n%s\nwant:\n%s", text, lines)
	}
}

// has wants some lines of the text to match a pattern.
func (b bench) has(text, lines string) {
	b.Helper()
	if !regexp.MustCompile("(?m)^" + pattern(lines) + "$").MatchString(squeeze(text)) {
		b.Errorf("got:\n%s\nwant in it:\n%s", text, lines)
	}
}

// spares wants a trace with --explain to have given no warning, and to have left other processes alone.
func (b bench) spares(out output) {
	b.Helper()
	if strings.Contains(out.stderr, "instructions in libraries are probed") || strings.Contains(out.stderr, "warning") {
		b.Errorf("the trace says:\n%s", out.stderr)
	}
}
