package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"probescript/test/fixture"
)

// patience bounds every wait, so that a hang fails with a message. No test passes because time went by.
const patience = time.Minute

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"probescript": main}) }

// TestPlain runs the scripts that place no probe.
func TestPlain(t *testing.T) {
	fixture.Need(t, "gcc", "clang", "i686-linux-gnu-gcc", "aarch64-linux-gnu-gcc", "arm-linux-gnueabihf-gcc")
	testscript.Run(t, params("testdata/plain"))
}

// TestTraced runs the scripts that place probes, with $BACKEND set to each back end.
func TestTraced(t *testing.T) {
	fixture.NeedRoot(t)
	fixture.Need(t, "gcc", "clang", "setpriv")
	for _, backend := range []string{"bpf", "tracefs", "ptrace"} {
		t.Run(backend, func(t *testing.T) { testscript.Run(t, params("testdata/traced", "BACKEND="+backend)) })
	}
}

// TestSites runs the scripts about where probes go, which does not depend on the back end.
func TestSites(t *testing.T) {
	fixture.NeedRoot(t)
	fixture.Need(t, "gcc", "clang", "ld.lld", "i686-linux-gnu-gcc", "objcopy", "dwz", "llvm-dwp", "xz", "setpriv", "/usr/bin/python3.11")
	testscript.Run(t, params("testdata/sites"))
}

// TestFaults runs the scripts that put a trace under stress: each would harm the program, or give a short result
// without saying so.
func TestFaults(t *testing.T) {
	fixture.NeedRoot(t)
	fixture.Need(t, "gcc", "go", "unshare")
	testscript.Run(t, params("testdata/faults", "GOCACHE="+strings.TrimSpace(fixture.Sh(t, ".", "go env GOCACHE")), "CGO_ENABLED=0"))
}

// params gives each script the files of testdata/programs, a condition such as [ptrace] for its back end, the condition [smp]
// for a machine with several CPUs, and these commands:
//
//	status N PROGRAM ARG...     exec, wanting exit status N
//	start NAME PROGRAM ARG...   run in the background, writing to NAME.out and NAME.err; $NAME is its id
//	await FILE PATTERN          wait until the file matches
//	signal NAME SIGNAL          send it a signal, such as SIGHUP
//	finish NAME N               wait for its end, wanting exit status N
func params(dir string, vars ...string) testscript.Params {
	return testscript.Params{
		Dir: dir,
		Condition: func(backend string) (bool, error) {
			if backend == "smp" {
				return runtime.NumCPU() > 1, nil
			}
			if !slices.Contains([]string{"bpf", "tracefs", "ptrace"}, backend) {
				return false, fmt.Errorf("%q is no back end", backend)
			}
			return slices.Contains(vars, "BACKEND="+backend), nil
		},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, vars...)
			env.Values[jobsKey{}] = map[string]*exec.Cmd{}
			return os.CopyFS(env.WorkDir, os.DirFS("testdata/programs"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				wantStatus(ts, ts.Exec(args[1], args[2:]...), args[0])
			},
			"start": start,
			"await": await,
			"signal": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(jobs(ts)[args[0]].Process.Signal(unix.SignalNum(args[1])))
			},
			"finish": func(ts *testscript.TestScript, _ bool, args []string) {
				job := jobs(ts)[args[0]]
				defer time.AfterFunc(patience, func() { _ = job.Process.Kill() }).Stop()
				err := job.Wait()
				ts.Logf("%s", ts.ReadFile(args[0]+".err"))
				wantStatus(ts, err, args[1])
			},
		},
	}
}

type jobsKey struct{}

func jobs(ts *testscript.TestScript) map[string]*exec.Cmd {
	return ts.Value(jobsKey{}).(map[string]*exec.Cmd)
}

func wantStatus(ts *testscript.TestScript, err error, want string) {
	got := 0
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != want {
		ts.Fatalf("exit status %d, want %s", got, want)
	}
}

func start(ts *testscript.TestScript, _ bool, args []string) {
	create := func(suffix string) *os.File {
		file, err := os.Create(ts.MkAbs(args[0] + suffix))
		ts.Check(err)
		ts.Defer(func() { file.Close() })
		return file
	}
	job := exec.Command(args[1], args[2:]...)
	job.Dir, job.Stdout, job.Stderr = ts.MkAbs("."), create(".out"), create(".err")
	ts.Check(job.Start())
	ts.Defer(func() {
		if job.Process.Signal(unix.SIGTERM) == nil { // the script has failed, and the job may have probes to remove
			defer time.AfterFunc(5*time.Second, func() { _ = job.Process.Kill() }).Stop()
			_ = job.Wait()
		}
	})
	jobs(ts)[args[0]] = job
	ts.Setenv(args[0], strconv.Itoa(job.Process.Pid))
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	for deadline := time.Now().Add(patience); !pattern.MatchString(ts.ReadFile(args[0])); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("%s never matched %s; it holds:\n%s", args[0], args[1], ts.ReadFile(args[0]))
		}
	}
}
