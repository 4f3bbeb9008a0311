package runtime

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"probescript/resolver"
	"probescript/runtime/internal/backend/ptrace"
	"probescript/test/fixture"
)

// TestMain makes this program a small tracer of its arguments when TRACER is set: to a back end, which probes
// ACTOR, or to "none".
// With WATCHER set to a back end, it watches the process whose pid is its argument.
func TestMain(m *testing.M) {
	if name := os.Getenv("WATCHER"); name != "" {
		pid, _ := strconv.Atoi(os.Args[1])
		fmt.Println(watch(name, pid))
		os.Exit(1)
	}
	name := os.Getenv("TRACER")
	if name == "" {
		os.Exit(m.Run())
	}
	status, err := traceArguments(name)
	if err != nil {
		fmt.Println(err)
	}
	os.Exit(status)
}

func traceArguments(name string) (int, error) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1)
	trace, err := New(Config{Backend: strings.TrimPrefix(name, "none")})
	if err != nil {
		return 1, err
	}
	defer trace.Close()
	if name != "none" {
		tick, err := entrySite(os.Getenv("ACTOR"), "tick")
		if err == nil {
			_, err = trace.Attach("tick", []resolver.Site{tick})
		}
		if err != nil {
			return 1, err
		}
	}
	p, err := trace.Start(Command{Argv: os.Args[1:]})
	if err != nil {
		return 1, err
	}
	for !trace.Ended() {
		<-trace.Ready()
		for range trace.Events() {
			fmt.Println("an event with", trace.Backend())
		}
	}
	status, _ := p.Status()
	return status, nil
}

func self(t *testing.T) string {
	path, err := os.Executable()
	check(t, err)
	return path
}

func TestACommandBeginsAsItDoesUntraced(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		const survey = `
			$tracer grep -E '^(Sig(Blk|Ign|Pnd)|TracerPid|NSpgid|NSsid|Umask)|open files' /proc/self/status /proc/self/limits
			$tracer ls /proc/self/fd
			$tracer head -c 4 /proc/self/cmdline
			$tracer env`
		for _, setup := range []string{"", "trap '' HUP INT TSTP; ulimit -Sn 300; exec 7</dev/null"} {
			prefix := fmt.Sprintf("export TRACER=%s ACTOR=%s\n%s\n", s.backend, s.actor, setup)
			untraced := fixture.Sh(s.T, "/", prefix+"tracer='env --block-signal=USR1'"+survey)
			traced := fixture.Sh(s.T, "/", prefix+"tracer='env --block-signal=USR1 "+self(s.T)+"'"+survey)
			lines := strings.Split(untraced, "\n")
			for i, line := range strings.Split(traced, "\n") {
				if s.backend == ptrace.Driver.Name && strings.Contains(line, "TracerPid") {
					traced = strings.Replace(traced, line, lines[i], 1)
				} else if i >= len(lines) || line != lines[i] {
					s.Fatalf("after %q, line %d of the survey differs when traced: %.60q", setup, i, line)
				}
			}
			want(s.T, "the survey's length", []int{len(traced)}, len(untraced))
		}
	})
}

func TestCommandsThatCannotRun(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"bin/plain": "", "bin/text": "words", "bin/lost": "#!/no/such/shell\n", "here": "#!/bin/sh\necho ran"})
	fixture.Sh(t, dir, "chmod +x bin/text bin/lost here")
	for _, c := range []struct{ path, name, message string }{
		{"bin", "absent", `"absent": it is not in PATH`},
		{"bin", "./absent", "no such file"},
		{"bin", "plain", `"bin/plain": it is not executable`},
		{"bin", "./bin", "not a regular file"},
		{"bin", "text", "neither a program"},
		{"bin", "lost", "#! line, is missing"},
		{"bin", "here", `write "./here"`},
		{"bin:", "here", "ran"},
	} {
		for _, setup := range []string{"", "trap '' INT;"} {
			out := fixture.Sh(t, dir, fmt.Sprintf("%s TRACER=none PATH=%s %s %s || true", setup, c.path, self(t), c.name))
			if !strings.Contains(out, c.message) {
				t.Errorf("%s %s gave %q, want %q", setup, c.name, out, c.message)
			}
		}
	}
}

func TestNothingNeedsPrivileges(t *testing.T) {
	fixture.NeedRoot(t)
	actor := build(t, plainActor+"; cp "+self(t)+" tracer; chmod a+rx . .. tracer actor")
	asNobody := func(tracer string) (string, int) {
		cmd := exec.Command(filepath.Join(filepath.Dir(actor), "tracer"), actor, "child1", "reap", "exit6")
		cmd.Env = []string{"TRACER=" + tracer, "ACTOR=" + actor}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		out, _ := cmd.CombinedOutput()
		return string(out), cmd.ProcessState.ExitCode()
	}
	if out, status := asNobody("none"); status != 6 || out != "" {
		t.Errorf("without probes: status %d, %q", status, out)
	}
	if out, status := asNobody("auto"); status != 6 || out != "an event with ptrace\n" {
		t.Errorf("with a probe: status %d, %q", status, out)
	}
	if out, status := asNobody("bpf"); status != 1 || !strings.Contains(out, "run as root") {
		t.Errorf("with bpf: status %d, %q", status, out)
	}
}
