package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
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
	term.cmd.Dir, term.cmd.Env = dir, append(os.Environ(), "TERM=xterm", "XDG_STATE_HOME="+filepath.Join(dir, ".state"))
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

// output returns what comes before the next prompt.
func (t *terminal) output() string {
	t.Helper()
	seen := t.expect(`(?m)^ +\r\x1b\[K>>? `)
	end := strings.LastIndexByte(seen, '\n') + 1
	t.unread = append([]byte(seen[end:]), t.unread...)
	return strings.ReplaceAll(seen[:end], "\r\n", "\n")
}

// rest returns what is still unread after the exit.
func (t *terminal) rest() string {
	t.Helper()
	_, err := t.slave.WriteString("\x00")
	t.check(err)
	return strings.TrimSuffix(t.expect("\x00"), "\x00")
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
