package runtime

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"probescript/resolver"
	"probescript/runtime/internal/backend/backendtest"
	"probescript/runtime/internal/backend/ptrace"
	"probescript/test/fixture"
)

func TestAttachAndDetachOverAndOver(t *testing.T) {
	fixture.NeedRoot(t)
	t.Parallel()
	for _, b := range drivers {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			backendtest.Rounds(t, b.Open)
		})
	}
}

// watch traces "triple" in a busy program for ever, and prints a line at the first event.
func watch(backend string, pid int) error {
	trace, err := New(Config{Backend: backend, PIDs: []int{pid}})
	if err != nil {
		return err
	}
	site, err := entrySite(fmt.Sprintf("/proc/%d/exe", pid), "triple")
	if err == nil {
		_, err = trace.Attach("triple", []resolver.Site{site})
	}
	if err == nil {
		err = trace.Live()
	}
	for said := false; err == nil; {
		<-trace.Ready()
		for range trace.Events() {
			if !said {
				said = true
				fmt.Println("tracing")
			}
		}
	}
	return err
}

func TestAKilledTracerLeavesTheProgramRunning(t *testing.T) {
	fixture.NeedRoot(t)
	t.Parallel()
	busy := backendtest.StartBusy(t)
	tracer := exec.Command(self(t), fmt.Sprint(busy.PID))
	tracer.Env, tracer.SysProcAttr = append(os.Environ(), "WATCHER="+ptrace.Driver.Name), &syscall.SysProcAttr{Setpgid: true}
	out, err := tracer.StdoutPipe()
	check(t, err)
	check(t, tracer.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	check(t, syscall.Kill(-tracer.Process.Pid, syscall.SIGKILL))
	_ = tracer.Wait()
	want(t, "the tracer's first line", []string{line}, "tracing\n")
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", busy.PID))
		check(t, err)
		if strings.Contains(string(status), "TracerPid:\t0\n") {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("the program is still traced")
		}
	}
	busy.Finish()
}
