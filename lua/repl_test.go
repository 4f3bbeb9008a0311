package lua

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// trap is an output that panics once the editor has the terminal.
type trap struct{ sprung bool }

func (t *trap) Write(text []byte) (int, error) {
	if mode, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS); err == nil && mode.Lflag&unix.ISIG == 0 && !t.sprung {
		t.sprung = true
		panic("sprung")
	}
	return len(text), nil
}

func TestInternalErrorAtThePromptRestoresTheTerminal(t *testing.T) {
	if os.Getenv("ON_A_TERMINAL") != "" {
		os.Exit(Run(Config{Interactive: true, Output: &trap{}, Script: &Script{Name: "test", Source: []byte("every(0.01, print)")}}))
	}
	master, slave, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	if err := pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 80}); err != nil {
		t.Fatal(err)
	}
	before, _ := unix.IoctlGetTermios(int(slave.Fd()), unix.TCGETS)
	cmd := exec.Command(os.Args[0], "-test.run", t.Name(), "-test.timeout", time.Minute.String())
	cmd.Env = append(os.Environ(), "ON_A_TERMINAL=1", "TERM=xterm", "XDG_STATE_HOME="+t.TempDir())
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = slave, slave, slave, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	err = cmd.Run()
	after, _ := unix.IoctlGetTermios(int(slave.Fd()), unix.TCGETS)
	slave.Close()
	shown, _ := io.ReadAll(master) // it ends with EIO
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(shown), "internal error: sprung") || *after != *before {
		t.Errorf("%v after %q; the mode was %+v and is %+v", err, shown, before, after)
	}
}
