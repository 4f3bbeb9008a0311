package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"probescript/internal/fixture"
)

// terminal is probescript on a pseudo-terminal.
type terminal struct {
	*testing.T
	cmd           *exec.Cmd
	master, slave *os.File
	chunks        chan []byte
	unread        []byte
	mode          unix.Termios
}

const ctrlC, ctrlD = "\x03", "\x04"

func openTerminal(t *testing.T, dir string, args ...string) *terminal {
	master, slave, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{T: t, cmd: exec.Command("probescript", args...), master: master, slave: slave, chunks: make(chan []byte, 1024)}
	term.check(pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 400}))
	term.mode = term.currentMode()
	term.cmd.Dir, term.cmd.Env = dir, append(os.Environ(), "TERM=xterm")
	term.cmd.Stdin, term.cmd.Stdout, term.cmd.Stderr = slave, slave, slave
	term.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term.check(term.cmd.Start())
	t.Cleanup(func() {
		_ = term.cmd.Process.Signal(unix.SIGTERM)
		slave.Close()
		master.Close()
	})
	go func() {
		for {
			chunk := make([]byte, 4096)
			n, err := master.Read(chunk)
			if err != nil {
				return
			}
			term.chunks <- chunk[:n]
		}
	}()
	return term
}

func (t *terminal) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *terminal) currentMode() unix.Termios {
	mode, err := unix.IoctlGetTermios(int(t.slave.Fd()), unix.TCGETS)
	t.check(err)
	return *mode
}

// expect reads past the next match, and returns all that it has read.
func (t *terminal) expect(pattern string) string {
	t.Helper()
	for re, timeout := regexp.MustCompile(pattern), time.After(patience); ; {
		if match := re.FindIndex(t.unread); match != nil {
			seen := string(t.unread[:match[1]])
			t.unread = t.unread[match[1]:]
			return seen
		}
		select {
		case chunk := <-t.chunks:
			t.unread = append(t.unread, chunk...)
		case <-timeout:
			t.Fatalf("no %q in %q", pattern, t.unread)
		}
	}
}

func (t *terminal) until(what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func (t *terminal) press(keys string) {
	_, err := t.master.WriteString(keys)
	t.check(err)
}

// prompt waits until the editor reads keys: it prints its prompt before it turns signals off.
func (t *terminal) prompt() {
	t.Helper()
	t.expect("> ")
	t.until("the editor", func() bool { return t.currentMode().Lflag&unix.ISIG == 0 })
}

// enter types a line at the next prompt, and reads past its echo.
func (t *terminal) enter(line string) {
	t.Helper()
	t.prompt()
	t.press(line + "\r")
	t.expect("\n")
}

// ended waits for the exit, and checks its status and the terminal's mode.
func (t *terminal) ended(want int) {
	t.Helper()
	defer time.AfterFunc(patience, func() { _ = t.cmd.Process.Kill() }).Stop()
	_ = t.cmd.Wait()
	if got := t.cmd.ProcessState.ExitCode(); got != want {
		t.Errorf("exit status %d, want %d", got, want)
	}
	if got := t.currentMode(); got != t.mode {
		t.Errorf("the terminal is left as %+v; it was %+v", got, t.mode)
	}
}

func TestREPLEvaluates(t *testing.T) {
	term := openTerminal(t, t.TempDir())
	term.enter("local n = 6")
	term.enter("function times(k)")
	term.enter("return n * k end")
	term.enter("times(7)")
	term.expect(`^42\r\n`)
	term.enter("nosuch()")
	term.expect(`^stdin:1: `)
	term.enter("if true then")
	term.prompt()
	term.press(ctrlC)
	term.enter("{_ + 1, a = {}}")
	term.expect(`^\{43, a=\{\}\}\r\n`)
	term.enter(`run("stty", "-a")`)
	term.expect(` -?istrip .* icrnl (?s:.*)isig icanon iexten echo (?s:.*)\n0\r\n`)
	term.prompt()
	term.press(ctrlD)
	term.ended(0)
}

func TestREPLOutlivesCtrlC(t *testing.T) {
	term := openTerminal(t, t.TempDir())
	for _, c := range []struct{ line, after string }{
		{`print("go") io.flush() while true do pcall(function() while true do end end) end`, "interrupted"},
		{`print("go") wait() print("woken")`, "woken"},
		{`print("go") while true do wait(1000) end`, "interrupted"},
		{`run("sh", "-c", "trap '' INT; echo go; exec sleep 1000")`, "143"},
	} {
		term.enter(c.line)
		term.expect(`^go\r\n`)
		term.press(ctrlC)
		term.expect(c.after)
	}
	term.enter("exit(5)")
	term.ended(5)
}

func TestREPLHoldsOutputAtThePrompt(t *testing.T) {
	dir := t.TempDir()
	term := openTerminal(t, dir)
	term.enter(`every(0.001, function() if os.remove("ask") then print("held") io.open("done", "w"):close() end end)`)
	term.prompt()
	term.check(os.WriteFile(filepath.Join(dir, "ask"), nil, 0o644))
	term.until("the timer", func() bool { _, err := os.Stat(filepath.Join(dir, "done")); return err == nil })
	term.press("1 + 1\r")
	if seen := term.expect(`2\r\n`); !regexp.MustCompile(`^[^h]*\nheld\r\n2\r\n$`).MatchString(seen) {
		t.Errorf("got %q", seen)
	}
	term.prompt()
	term.check(term.cmd.Process.Signal(unix.SIGTERM))
	term.ended(0)
}

func TestREPLTraces(t *testing.T) {
	fixture.NeedRoot(t)
	source, err := os.ReadFile("testdata/programs/tst.c")
	if err != nil {
		t.Fatal(err)
	}
	term := openTerminal(t, filepath.Dir(fixture.C(t, "gcc -g", string(source))), "--", "./t", "2", "3", "4")
	term.enter(`p = probe("f", {"x"})`)
	term.enter(`probe("main", function() error("oops") end)`)
	term.enter("run()")
	term.expect(`^tracing (?s:.*)oops(?s:.*)the probe on main is detached(?s:.*) f x=4\r\n0\r\n`)
	term.enter(`run("./t")`)
	term.expect(`^[^\n]* f x=1\r\n0\r\n`)
	term.enter("p:stats()")
	term.expect(`^\{hits=2, lost=0, faults=0\}`)
	term.prompt()
	term.press(ctrlD)
	term.ended(0)
}
