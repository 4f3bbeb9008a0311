package tracefs

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"probescript/internal/addr"
	"probescript/test/fixture"
)

func TestNoPathOrArgumentBecomesACommand(t *testing.T) {
	g := open(t)
	for _, name := range []string{"a b", "a:0x0\n-:" + g.name + "\n", "a#b", "à", "a:1(2)%return"} {
		path := filepath.Join(t.TempDir(), name)
		must(t, os.WriteFile(path, []byte("text"), 0o600))
		e, err := g.Add(Probe{Path: path, Offset: 1})
		must(t, err)
		if lines := listed(t, g, g.name); len(lines) != 1 {
			t.Errorf("%q gives %q", name, lines)
		}
		must(t, e.Remove())
	}
	file := plainFile(t)
	for _, arg := range []string{`a=\1 b=\2`, "a=\\1\np:" + g.name + "/x\t" + file + ":0", `a=\1#`, ""} {
		if _, err := g.Add(Probe{Path: file, Args: []string{arg}}); err == nil || len(listed(t, g, g.name)) > 0 {
			t.Errorf("%q was taken", arg)
		}
	}
}

// locate returns the address and the file offset of a symbol.
func locate(t *testing.T, path, name string) (addr.Link, addr.Offset) {
	t.Helper()
	address, offset, err := fixture.Symbol(path, name)
	must(t, err)
	return address, offset
}

func TestHoldReachesAProcessAndItsChildrenOnly(t *testing.T) {
	g := open(t)
	program := fixture.C(t, "gcc", `
		#include <stdio.h>
		#include <sys/wait.h>
		#include <unistd.h>
		void f(void) {}
		int main(int argc, char **argv) {
			getchar();
			if (argc == 1 && !fork()) execl(argv[0], argv[0], "child", NULL);
			wait(0);
			printf("%d", *(volatile unsigned char *)f == 0xcc);
		}`)
	_, offset := locate(t, program, "f")
	e, err := g.Add(Probe{Path: program, Offset: offset})
	must(t, err)
	for _, want := range []string{"11", "00"} {
		cmd := exec.Command(program)
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		must(t, cmd.Start())
		if want == "11" {
			err = e.Hold(cmd.Process.Pid)
		}
		in.Close()
		got, _ := io.ReadAll(out)
		must(t, cmd.Wait())
		if errors.Is(err, errors.ErrUnsupported) {
			fixture.Lacks(t, "needs Linux 6.12: %v", err)
		}
		if must(t, err); string(got) != want {
			t.Errorf("breakpoints in child and parent: %s, want %s", got, want)
		}
	}
}
