package cases

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"probescript/test/fixture"
)

// server obeys one letter at a time while its threads, which block every signal, call tick.
const server = `#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
static volatile int step = 1, wrong;
__attribute__((noipa)) int tick(int n) { return step + n; }
static void on_trap(int signal) {}
static void *work(void *unused)
{
	for (sigset_t now;; usleep(100))
		if (tick(2) != 3 || (pthread_sigmask(SIG_BLOCK, 0, &now), !sigismember(&now, SIGTRAP)))
			wrong++;
}
int main(void)
{
	sigset_t all;
	pthread_t thread;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	signal(SIGTRAP, on_trap);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, 0);
	for (int i = 0; i < 3; i++)
		pthread_create(&thread, 0, work, 0);
	setbuf(stdout, 0);
	for (char c = 0; printf("ready\n"), read(0, &c, 1) == 1 && c != 'q';)
		if (c == 's')
			prctl(PR_SET_DUMPABLE, 0);
		else if (c == 'f' && fork() == 0) {
			if (tick(2) != 3 || prctl(PR_GET_DUMPABLE))
				_exit(1);
			printf("ready\n");
			read(0, &c, 1);
			_exit(tick(2) != 3);
		} else if (c == 'f') {
			int status;
			wait(&status);
			wrong += status != 0;
		}
	printf("%d wrong, handler kept %d\n", wrong, signal(SIGTRAP, SIG_DFL) == on_trap);
}`

// unprivileged is a process of the user nobody.
type unprivileged struct {
	*exec.Cmd
	t   *testing.T
	in  io.Writer
	out *bufio.Reader
}

func startUnprivileged(t *testing.T, dir string, argv ...string) unprivileged {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	return unprivileged{cmd, t, in, bufio.NewReader(out)}
}

func (p unprivileged) ask(letter, want string) {
	p.t.Helper()
	_, err := io.WriteString(p.in, letter)
	must(p.t, err)
	if got, err := p.out.ReadString('\n'); got != want+"\n" {
		p.t.Fatalf("after %q, %s printed %q (%v); want %q", letter, p.Path, got, err, want)
	}
}

// code returns each executable mapping of a process, with its bytes.
func code(t *testing.T, pid int) (all string) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	must(t, err)
	mem, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	must(t, err)
	defer mem.Close()
	for line := range strings.Lines(string(maps)) {
		var start, end int64
		if _, err := fmt.Sscanf(line, "%x-%x r-xp", &start, &end); err == nil {
			content := make([]byte, end-start)
			_, err = mem.ReadAt(content, start)
			must(t, err)
			all += line + string(content)
		}
	}
	return all
}

// awaitUntraced waits until no thread of a process has a tracer.
func awaitUntraced(t *testing.T, pid int) {
	script := fmt.Sprintf(`cat /proc/%d/task/*/status`, pid)
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if text := fixture.Sh(t, ".", script); strings.Count(text, "TracerPid:") == strings.Count(text, "TracerPid:\t0\n") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("the process is still traced")
		}
	}
}

func attachToServer(t *testing.T) (program, command unprivileged, before string) {
	fixture.NeedRoot(t)
	dir := fixture.Dir(t, map[string]string{"t.c": server})
	fixture.Sh(t, dir, "gcc -g -O2 -pthread -o t t.c; cp "+fixture.Command(t)+" .; chmod a+rx . .. t probescript")
	program = startUnprivileged(t, dir, "./t")
	program.ask("", "ready")
	before = code(t, program.Process.Pid)
	command = startUnprivileged(t, dir, "./probescript", "-p", strconv.Itoa(program.Process.Pid), "-e",
		`local n = 0 probe("tick", {}, function() n = n + 1 if n == 100 then print("busy") end end)`)
	command.ask("", "busy")
	return program, command, before
}

func TestSIGKILLOfTheCommandRestoresEveryByte(t *testing.T) {
	program, command, before := attachToServer(t)
	pid := program.Process.Pid
	if code(t, pid) == before {
		t.Fatal("the probe has changed no code")
	}
	must(t, command.Process.Kill())
	awaitUntraced(t, pid)
	if code(t, pid) != before {
		t.Error("the code is not as it was")
	}
	program.ask("q", "0 wrong, handler kept 1")
}

// TestSIGTRAPStaysIgnored leaves while threads are in the copy of an instruction, out of which they are stepped.
func TestSIGTRAPStaysIgnored(t *testing.T) {
	fixture.NeedRoot(t)
	const source = `#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
static volatile int step;
__attribute__((noipa)) int tick(void) { return step; }
static void *work(void *unused) { for (;; usleep(100)) tick(); }
int main(void)
{
	pthread_t thread;
	signal(SIGTRAP, SIG_IGN);
	for (int i = 0; i < 3; i++)
		pthread_create(&thread, 0, work, 0);
	setbuf(stdout, 0);
	for (char c; printf("ready\n"), read(0, &c, 1) == 1;)
		raise(SIGTRAP);
}`
	dir := fixture.Dir(t, map[string]string{"t.c": source})
	fixture.Sh(t, dir, "gcc -g -O2 -pthread -o t t.c; chmod a+rx . .. t")
	program := startUnprivileged(t, dir, "./t")
	program.ask("", "ready")
	attachOften(t, program)
	program.ask("x", "ready")
}

func attachOften(t *testing.T, program unprivileged) {
	for range 25 {
		fixture.Sh(t, program.Dir, fmt.Sprintf(`%s --backend ptrace -p %d -e 'probe("tick", {}, function() exit() end)' 2>&1`,
			fixture.Command(t), program.Process.Pid))
	}
}

// TestNoSIGTRAPIsLost attaches and leaves while the program's own SIGTRAP is pending.
func TestNoSIGTRAPIsLost(t *testing.T) {
	fixture.NeedRoot(t)
	const source = `#include <poll.h>
#include <signal.h>
#include <stdio.h>
static volatile int traps;
__attribute__((noipa)) int tick(void) { return traps; }
static void on_trap(int signal) { traps++; }
int main(void)
{
	int raised = 0;
	signal(SIGTRAP, on_trap);
	setbuf(stdout, 0);
	for (printf("ready\n"); !poll(&(struct pollfd){0, POLLIN}, 1, 0); raised++)
		tick(), raise(SIGTRAP);
	printf("%d lost\n", raised - traps);
}`
	dir := fixture.Dir(t, map[string]string{"t.c": source})
	fixture.Sh(t, dir, "gcc -g -O2 -o t t.c; chmod a+rx . .. t")
	program := startUnprivileged(t, dir, "./t")
	program.ask("", "ready")
	attachOften(t, program)
	program.ask("q", "0 lost")
}

func TestAChildThatIsNotDumpableSurvives(t *testing.T) {
	program, command, _ := attachToServer(t)
	program.ask("s", "ready")
	program.ask("f", "ready")
	program.ask("x", "ready")
	program.ask("f", "ready")
	must(t, command.Process.Signal(syscall.SIGTERM))
	awaitUntraced(t, program.Process.Pid)
	program.ask("x", "ready")
	program.ask("q", "0 wrong, handler kept 1")
}
