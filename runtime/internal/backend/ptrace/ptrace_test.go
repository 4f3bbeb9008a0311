package ptrace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"probescript/internal/arch"
	"probescript/runtime/internal/backend/backendtest"
	"probescript/test/fixture"
)

func TestContract(t *testing.T) {
	fixture.NeedRoot(t) // for a PID namespace, and so that Yama lets it trace the puppets
	backendtest.Run(t, Open, backendtest.Abilities{Slots: true, PageFaults: true, AllSemaphores: true})
}

func TestAgreesWithTheInterpreter(t *testing.T) {
	fixture.NeedRoot(t)
	for _, c := range []*arch.CPU{arch.AMD64, arch.I386} {
		t.Run(c.Name, func(t *testing.T) {
			bench := backendtest.NewBench(t, Open, c)
			bench.Unreadable = []arch.Reg{999}
			bench.Agree(t)
		})
	}
}

func TestEveryKindOfInstruction(t *testing.T) {
	fixture.NeedRoot(t)
	for _, c := range []*arch.CPU{arch.AMD64, arch.I386} {
		t.Run(c.Name, func(t *testing.T) { backendtest.Zoo(t, Open, c) })
	}
}

func send(t *testing.T, pid int, signal syscall.Signal) {
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
}

// awaitState waits until every thread of a process is in a state of /proc/PID/status.
func awaitState(t *testing.T, pid int, state string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
		all := len(paths) > 0
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			all = all && strings.Contains(string(text), "State:\t"+state)
		}
		if all {
			return
		}
	}
	t.Fatalf("the threads never were all in the state %s", state)
}

func TestAStoppedProgramStaysStopped(t *testing.T) {
	fixture.NeedRoot(t)
	busy := backendtest.StartBusy(t)
	send(t, busy.PID, syscall.SIGSTOP)
	awaitState(t, busy.PID, "T")
	tr := backendtest.Open(t, Open, busy.Puppet)
	tr.Place(busy.Points...)
	tr.Want()
	send(t, busy.PID, syscall.SIGCONT)
	tr.AwaitHit()
	send(t, busy.PID, syscall.SIGSTOP)
	awaitState(t, busy.PID, "t")
	if err := tr.Close(); err != nil {
		t.Fatal(err)
	}
	awaitState(t, busy.PID, "T")
	send(t, busy.PID, syscall.SIGCONT)
	busy.Finish()
}
