package tracefs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/test/fixture"
)

var must = fixture.Must

func open(t *testing.T) *Group {
	t.Helper()
	fixture.NeedRoot(t)
	g, err := Open()
	must(t, err)
	t.Cleanup(func() { must(t, g.Close()) })
	return g
}

// listed returns the lines of uprobe_events that contain text.
func listed(t *testing.T, g *Group, text string) (lines []string) {
	t.Helper()
	listing, err := g.read("uprobe_events")
	must(t, err)
	for line := range strings.Lines(listing) {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

func plainFile(t *testing.T) string { return fixture.Dir(t, map[string]string{"f": "text"}) + "/f" }

// isolated runs the calling test again in new PID and mount namespaces, and returns what it prints there.
// There, it returns true instead.
func isolated(t *testing.T) (out string, inside bool) {
	t.Helper()
	fixture.NeedRoot(t)
	if os.Getpid() == 1 {
		must(t, unix.Mount("proc", "/proc", "proc", 0, ""))
		return "", true
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS}
	text, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return string(text), false
}

func TestOpenRemovesOnlyTheEventsOfDeadGroups(t *testing.T) {
	file := plainFile(t)
	if os.Getpid() != 1 {
		live := open(t)
		_, err := live.Add(Probe{Path: file})
		must(t, err)
		stranger := "not_" + live.name + "/e0"
		must(t, live.uprobes.command("p:"+stranger+" "+file+":0x0"))
		defer func() {
			if n := len(listed(t, live, live.name)); n != 2 {
				t.Errorf("%d of the 2 events of the living are left", n)
			}
			must(t, live.uprobes.remove(stranger))
		}()
	}
	out, inside := isolated(t)
	if inside { // It cannot see the pid of the live group, and its own pid stays in use outside.
		g, err := Open()
		must(t, err)
		_, err = g.Add(Probe{Path: file})
		must(t, err)
		fmt.Println(listed(t, g, g.name)[0])
		return
	}
	dead, _, _ := strings.Cut(out, " ")
	if left := listed(t, open(t), dead); !strings.HasPrefix(dead, "p:probescript_1_") || len(left) > 0 {
		t.Errorf("of %q, %q is left", dead, left)
	}
}

func TestOpenNeedsNoMountAndLeavesNone(t *testing.T) {
	if _, inside := isolated(t); !inside {
		return
	}
	must(t, unix.Mount("none", "/sys/kernel/tracing", "tmpfs", 0, ""))
	before, _ := os.ReadFile("/proc/self/mounts")
	e, err := open(t).Add(Probe{Path: plainFile(t)})
	must(t, err)
	if after, _ := os.ReadFile("/proc/self/mounts"); e.ID == 0 || string(after) != string(before) {
		t.Errorf("event %d, with mounts\n%s", e.ID, after)
	}
}

func TestOpenNamesTheRemedyWithoutRoot(t *testing.T) {
	if os.Geteuid() == 0 {
		if _, inside := isolated(t); !inside {
			return
		}
		must(t, syscall.Setuid(65534))
	}
	if _, err := Open(); !errors.Is(err, os.ErrPermission) || !strings.Contains(err.Error(), "sudo") {
		t.Errorf("got %v", err)
	}
}

func TestCloseRemovesEveryEvent(t *testing.T) {
	witness := open(t)
	g, err := Open()
	must(t, err)
	for range 3 {
		_, err := g.Add(Probe{Path: plainFile(t)}, Probe{Path: plainFile(t)})
		must(t, err)
	}
	before := len(listed(t, witness, g.name))
	must(t, g.Close())
	if after := len(listed(t, witness, g.name)); before != 6 || after != 0 {
		t.Errorf("%d probes before Close and %d after, want 6 and 0", before, after)
	}
}
