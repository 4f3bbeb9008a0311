package runtime

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/resolver"
	"probescript/runtime/internal/backend/ptrace"
	"probescript/runtime/internal/procfs"
	"probescript/test/fixture"
)

func TestACommandIsTracedWithItsDescendants(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{})
		p := s.probe("tick")
		hits := 0
		for _, c := range []struct {
			script string
			values []int
			status int
		}{
			{"tick1 tick2 exit3", upTo(2), 3},
			{"thread1 thread2", upTo(2), 0},
			{"child1 reap tick2", upTo(2), 0},
			{"tick1 exec tick2 thread3", upTo(3), 0},
			{"tick1 daemon7 tick2 daemon tick3 exec child4", upTo(4), 7},
			{"handover storm200 reap", upTo(200), 0},
			{"tick1 raise9", upTo(1), 128 + 9},
		} {
			process := s.start(strings.Fields(c.script)...)
			want(s.T, c.script, slices.Sorted(slices.Values(s.finish())), c.values...)
			s.wantStatus(process, c.status)
			hits += len(c.values)
		}
		want(s.T, "account", []Stats{p.Stats()}, Stats{Hits: uint64(hits)})
		want(s.T, "back end", []string{s.trace.Backend()}, s.backend)
	})
}

func TestPIDsAreTracedWithTheirChildren(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		root := s.outsider("fork", "handover", "say", "hear", "tick1", "daemon", "thread2")
		s.hear()
		s.hear()
		s.open(Config{PIDs: []int{root.Process.Pid}})
		want(s.T, "executables", s.trace.Programs().Executables, resolver.File{Name: s.actor, Path: s.actor})
		s.probe("tick")
		check(s.T, s.trace.Live())
		check(s.T, s.outsider("tick9").Wait())
		s.cue(2)
		want(s.T, "values", slices.Sorted(slices.Values(s.finish())), 1, 1, 2, 2)
	})
}

func TestAReplacedProgramIsTracedAndRunsOn(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		root := s.outsider("say", "hear", "tick5", "say", "hear", "tick6")
		s.hear()
		s.open(Config{PIDs: []int{root.Process.Pid}})
		fixture.Sh(s.T, "/", "rm "+s.actor+"; echo other >"+s.actor)
		programs := s.trace.Programs()
		if !slices.ContainsFunc(programs.Loaded, func(f resolver.File) bool { return strings.Contains(f.Name, "/libc.so") }) {
			s.Errorf("no libc in %v", programs.Loaded)
		}
		want(s.T, "name", []string{programs.Executables[0].Name}, s.actor)
		s.attach(site(s.T, programs.Executables[0].Path, "tick"))
		check(s.T, s.trace.Live())
		s.cue(1)
		s.hear()
		check(s.T, s.trace.Stop())
		want(s.T, "values", s.finish(), 5)
		check(s.T, s.trace.Close())
		s.cue(1)
		check(s.T, root.Wait())
	})
}

func TestEveryoneIsTracedUntilACommandStarts(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		lives := 0
		s.open(Config{OnLive: func() { lives++ }})
		p := s.probe("tick")
		check(s.T, s.outsider("tick9").Wait())
		if s.backend == ptrace.Driver.Name {
			if err := s.trace.Live(); err == nil || !strings.Contains(err.Error(), "cannot trace every process") {
				s.Errorf("a trace of everyone gave %v; want a refusal", err)
			}
			return
		}
		check(s.T, s.trace.Live())
		check(s.T, s.outsider("tick1", "tick2").Wait())
		want(s.T, "unscoped", s.until(func() bool { return len(s.events) >= 2 }), 1, 2)
		check(s.T, s.outsider("tick3").Wait())
		if s.trace.Ended() {
			s.Error("a trace of everyone ended by itself")
		}
		s.start("hear", "tick4")
		check(s.T, s.outsider("tick9").Wait())
		s.cue(1)
		want(s.T, "narrowed", s.finish(), 3, 4)
		want(s.T, "hits and calls of OnLive", []int{int(p.Stats().Hits), lives}, 4, 1)
	})
}

func TestBadConfigurations(t *testing.T) {
	s := newStage(t, build(t, plainActor))
	pid := s.outsider("handover", "say", "hear").Process.Pid
	s.hear()
	thread := 0
	tasks, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	check(t, err)
	for _, task := range tasks {
		if tid, _ := strconv.Atoi(task.Name()); tid != pid {
			thread = tid
		}
	}
	zombie := exec.Command("true")
	check(t, zombie.Start())
	defer func() { check(t, zombie.Wait()) }()
	check(t, unix.Waitid(unix.P_PID, zombie.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
	for message, config := range map[string]Config{
		"has exited":                   {PIDs: []int{zombie.Process.Pid}},
		"there is no process 99999999": {PIDs: []int{pid, 99999999}},
		"there is no process 0":        {PIDs: []int{0}},
		"the tracer itself":            {PIDs: []int{os.Getpid()}},
		"is a thread of process":       {PIDs: []int{thread}},
		`no back end "dtrace"`:         {Backend: "dtrace"},
		"a buffer of -1 bytes":         {Buffer: -1},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%+v gave %v, want %q", config, err, message)
		}
	}
}

func TestCloseTerminatesTheCommand(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{})
		s.probe("tick")
		meek, stubborn, parent := s.start("fork", "say", "hear"), s.start("stubborn", "say", "hear"), s.start("daemon4", "say", "hear")
		pids := []int{s.hear(), s.hear(), s.hear(), s.hear()}
		check(s.T, s.trace.Close())
		s.wantStatus(meek, 128+15)
		s.wantStatus(stubborn, 128+9)
		s.wantStatus(parent, 4)
		for _, pid := range pids {
			if procfs.Executable(pid) == s.actor {
				s.Errorf("process %d runs on", pid)
			}
		}
	})
}
