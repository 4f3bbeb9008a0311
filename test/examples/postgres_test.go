package examples

import (
	"bufio"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"probescript/test/fixture"
)

const postgresBin = "/usr/lib/postgresql/15/bin/"

// background starts a command, and returns once its standard error has shown a text. Stop sends it SIGTERM and waits.
func background(t *testing.T, cmd *exec.Cmd, ready string) (stop func()) {
	t.Helper()
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() })
	stop = func() {
		if cmd.Process.Signal(syscall.SIGTERM) == nil {
			_ = cmd.Wait()
		}
		hung.Stop()
	}
	t.Cleanup(stop)
	var said strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); said.WriteString(lines.Text() + "\n") {
		if strings.Contains(lines.Text(), ready) {
			return stop
		}
	}
	t.Fatalf("%v never said %q: %s", cmd, ready, &said)
	return nil
}

// postgres starts a server with pgbench's tables as nobody, and returns its pid and the flags that reach it.
func postgres(t *testing.T) (pid int, flags string) {
	const nobody = 65534
	dir := t.TempDir()
	fixture.Sh(t, dir, fmt.Sprintf("chmod a+x ..; chown %d .; setpriv --reuid %[1]d --regid %[1]d --clear-groups "+
		"%sinitdb --no-sync --auth trust --username bench --locale C data", nobody, postgresBin))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := fmt.Sprint(free.Addr().(*net.TCPAddr).Port)
	free.Close()
	server := exec.Command(postgresBin+"postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", "")
	server.Dir, server.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	background(t, server, "ready to accept connections")
	flags = "-h 127.0.0.1 -p " + port + " -U bench postgres"
	fixture.Sh(t, dir, postgresBin+"pgbench -i -q "+flags)
	return server.Process.Pid, flags
}

// One pgbench is at work before the trace begins, and only reads. Another comes later, and its count is the oracle.
func TestPostgres(t *testing.T) {
	fixture.NeedRoot(t)
	fixture.Need(t, postgresBin+"postgres", postgresBin+"pgbench", "setpriv")
	command := fixture.Command(t)
	postmaster, flags := postgres(t)
	for _, backend := range []string{"bpf", "tracefs", "ptrace"} {
		t.Run(backend, func(t *testing.T) {
			dir := t.TempDir()
			background(t, exec.Command(postgresBin+"pgbench", strings.Fields("-n -S -c 2 -R 400 -T 600 -P 1 "+flags)...), "progress:")
			stop := background(t, exec.Command(command, "--backend", backend, "-o", filepath.Join(dir, "out"),
				"../../examples/queries.lua", "-p", fmt.Sprint(postmaster)), "tracing")
			report := fixture.Sh(t, dir, postgresBin+"pgbench -n -c 4 -t 250 "+flags)
			stop()
			got := fixture.Sh(t, dir, "cat out")
			t.Log(report, got)
			if !strings.Contains(report, "actually processed: 1000/1000") {
				t.Fatal("pgbench did not finish")
			}
			for _, query := range []string{"BEGIN", "UPDATE pgbench_accounts SET", "UPDATE pgbench_tellers", "UPDATE pgbench_branches", "INSERT INTO", "END"} {
				if !regexp.MustCompile(`(?m)^ 1000 +4 +[1-9]\d*  ` + query).MatchString(got) {
					t.Errorf("%s was not seen 1000 times in 4 processes", query)
				}
			}
			if !regexp.MustCompile(`(?m)^ *\d{4,} +6 +\d+  SELECT abalance FROM pgbench_accounts WHERE aid = \?;$`).MatchString(got) {
				t.Error("the SELECT was not seen in the 2 old processes and the 4 new ones")
			}
		})
	}
}
