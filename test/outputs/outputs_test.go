package outputs

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"probescript/test/fixture"
)

// patience bounds every wait, so that a hang fails with a message.
const patience = time.Minute

func TestMain(m *testing.M) { fixture.Main(m) }

// folder holds a script as s.lua, and the command as ps.
type folder struct {
	*testing.T
	dir string
}

func withScript(t *testing.T, script string) folder {
	t.Helper()
	f := folder{t, fixture.Dir(t, map[string]string{"s.lua": script})}
	if err := os.Symlink(fixture.Command(t), filepath.Join(f.dir, "ps")); err != nil {
		t.Fatal(err)
	}
	return f
}

// withProgram also builds testdata/t.c as t, where the function right has a name that is markup.
func withProgram(t *testing.T, script string) folder {
	t.Helper()
	fixture.NeedRoot(t)
	f := withScript(t, script)
	source, err := filepath.Abs("testdata/t.c")
	if err != nil {
		t.Fatal(err)
	}
	f.sh(fmt.Sprintf(`gcc -g -pthread -o t %q; objcopy --redefine-sym "right=$(printf '</text>&"\n;\377')" t`, source))
	return f
}

// escaped is that name, and a string of the program, as they are shown.
const escaped = `</text>&"\n;\xff`

func (f folder) sh(script string) string {
	f.Helper()
	return fixture.Sh(f.T, f.dir, script)
}

// prints wants exactly these lines from a shell script.
func (f folder) prints(script string, lines ...string) {
	f.Helper()
	if got, want := f.sh(script), strings.Join(lines, "\n")+"\n"; got != want {
		f.Errorf("%s printed\n%s\nwant\n%s", script, got, want)
	}
}

// job is a process whose input stays open. It ends with the test.
type job struct {
	*exec.Cmd
	t      *testing.T
	output *bufio.Reader // stdout and stderr
}

func (f folder) start(argv ...string) job {
	f.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	cmd.Dir, cmd.Stderr = f.dir, cmd.Stdout
	if err := cmd.Start(); err != nil {
		f.Fatal(err)
	}
	hang := time.AfterFunc(patience, func() { _ = cmd.Process.Kill(); _ = input.Close() })
	f.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
		hang.Stop()
	})
	return job{cmd, f.T, bufio.NewReader(output)}
}

// await reads up to the line that holds the text, and returns the rest of that line.
func (j job) await(text string) string {
	j.t.Helper()
	for seen := ""; ; {
		line, err := j.output.ReadString('\n')
		if _, rest, found := strings.Cut(line, text); found {
			return strings.TrimSpace(rest)
		}
		if seen += line; err != nil {
			j.t.Fatalf("%s never printed %q, but:\n%s", j.Path, text, seen)
		}
	}
}

// end sends a signal, and returns the rest of the output.
func (j job) end(signal os.Signal) string {
	_ = j.Process.Signal(signal)
	rest, _ := io.ReadAll(j.output)
	return string(rest)
}
