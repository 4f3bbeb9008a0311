//go:build vm

package vm

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// yamaProgram calls f(1), has a thread call f(2), and has a child that calls f(3) and starts it again to call f(4).
// Given "wait", it calls f(5) until it is killed.
const yamaProgram = `#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
__attribute__((noipa)) int f(int x) { return x; }
static void *thread(void *unused) { f(2); return 0; }
int main(int argc, char **argv)
{
	pthread_t id;
	if (argc > 1 && !strcmp(argv[1], "wait"))
		for (close(1);; usleep(10000))
			f(5);
	if (argc > 1)
		return f(4) != 4;
	f(1);
	pthread_create(&id, 0, thread, 0);
	pthread_join(id, 0);
	if (!fork()) {
		f(3);
		execl(argv[0], argv[0], "again", NULL);
	}
	wait(0);
	return 0;
}`

// yama checks the table in docs/ptrace.md. The scopes are in rising order, since 3 cannot be undone.
func yama(t *testing.T, b *batch) {
	const (
		command = `probescript -e 'probe("./t:f", {"x"}, function(e) print(e.x) end)' -- ./t`
		// The substitution ends when the program closes its output.
		attach = `pid=$(./t wait 2>/dev/null & echo $!)
			probescript --backend ptrace -p $pid -e 'probe("./t:f", {"x"}, function(e) if not seen then seen = true print(e.x) exit() end end)'`
		all, five = "1\n2\n3\n4\n", "5\n"
	)
	var cd string
	for _, test := range []struct {
		scope        int
		user         uint32
		name, script string
		want         string   // the output, if it works
		refusal      []string // or else what the message holds
	}{
		{0, guest.Nobody, "command", command, all, nil},
		{0, guest.Nobody, "attach", attach, five, nil},
		{1, guest.Nobody, "command", command, all, nil},
		{1, guest.Nobody, "shell", strings.Replace(command, "-- ./t", "-- sh -c './t; :'", 1), all, nil},
		{1, guest.Nobody, "attach", attach, "", []string{"Yama", "ptrace_scope", "root"}},
		{1, 0, "attach_as_root", attach, five, nil},
		{2, guest.Nobody, "command", command, "", []string{"Yama", "ptrace_scope", "root"}},
		{2, guest.Nobody, "attach", attach, "", []string{"Yama", "ptrace_scope", "root"}},
		{2, 0, "command_as_root", strings.Replace(command, "-e", "--backend ptrace -e", 1), all, nil},
		{2, 0, "attach_as_root", attach, five, nil},
		{3, guest.Nobody, "command", command, "", []string{"Yama", "ptrace_scope", "reboot"}},
		{3, guest.Nobody, "attach", attach, "", []string{"Yama", "ptrace_scope", "reboot"}},
		{3, 0, "command_as_root", command, "", []string{"Yama", "ptrace_scope", "reboot"}},
		{3, 0, "attach_as_root", attach, "", []string{"Yama", "ptrace_scope", "reboot"}},
		{3, 0, "attach_with_bpf", strings.Replace(attach, "ptrace", "bpf", 1), five, nil},
	} {
		if test.scope != 1 && !full {
			continue
		}
		t.Run("yama/"+fmt.Sprint(test.scope, "/", test.name), func(t *testing.T) {
			if cd == "" {
				cd = b.ship(filepath.Dir(fixture.C(t, "gcc -g -O2 -pthread", yamaProgram)))
			}
			got := underYama(t, b, test.scope, guest.Job{Script: cd + test.script, User: test.user})
			if test.refusal == nil {
				prints(t, got, test.want)
			} else {
				says(t, got, 1, got.Stderr, test.refusal...)
			}
		})
		if test.name == "attach" && full {
			addDoctor(t, b, test.scope)
		}
	}
}

func addDoctor(t *testing.T, b *batch, scope int) {
	t.Run("yama/"+fmt.Sprint(scope, "/doctor"), func(t *testing.T) {
		got := underYama(t, b, scope, guest.Job{Script: "probescript doctor", User: guest.Nobody})
		status := []int{0, 0, 1, 1}[scope]
		advice := []string{"takes ptrace", "-p with ptrace needs CAP_SYS_PTRACE", "sysctl kernel.yama.ptrace_scope=0", "until a reboot"}[scope]
		says(t, got, status, got.Stdout, "Yama", fmt.Sprint("ptrace_scope is ", scope), advice)
	})
}

func underYama(t *testing.T, b *batch, scope int, job guest.Job) guest.Result {
	t.Helper()
	results := b.run(t, guest.Job{Script: fmt.Sprint("sysctl -qw kernel.yama.ptrace_scope=", scope)}, job)
	prints(t, results[0], "")
	return results[1]
}

func says(t *testing.T, got guest.Result, status int, text string, parts ...string) {
	t.Helper()
	if got.Status != status {
		t.Errorf("status %d; want %d\n%s", got.Status, status, text)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
