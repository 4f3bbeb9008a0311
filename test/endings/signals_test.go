package endings

import (
	"fmt"
	"testing"

	"probescript/test/fixture"
)

func TestACommandInheritsIgnoredAndBlockedSignals(t *testing.T) {
	fixture.NeedRoot(t)
	program := fixture.C(t, "gcc -g -O2", `
#include <signal.h>
#include <stdio.h>
__attribute__((noipa)) int next(int n) { return n + 1; }
int main(void) {
	sigset_t mask;
	sigprocmask(SIG_BLOCK, 0, &mask);
	for (int s = 1; s <= SIGRTMAX; s = next(s)) {
		struct sigaction now;
		if (!sigaction(s, 0, &now) && now.sa_handler == SIG_IGN)
			printf("ignores %d\n", s);
		if (sigismember(&mask, s) == 1)
			printf("blocks %d\n", s);
	}
}`)
	for _, setting := range []string{
		"", "--ignore-signal=PIPE", "--ignore-signal=HUP,INT,QUIT,TERM,USR1,CHLD,SEGV,PROF,URG,TTOU,RTMAX", "--block-signal=INT,TERM,CHLD,USR2",
		"--ignore-signal=PIPE --block-signal",
	} {
		want := fixture.Sh(t, ".", fmt.Sprintf("env %s '%s'", setting, program))
		for _, backend := range backends {
			got := fixture.Sh(t, ".", fmt.Sprintf("env %s '%s' -o /dev/null --backend %s count next -- '%s'", setting, fixture.Command(t), backend, program))
			if got != want {
				t.Errorf("env %s, with %s:\n%s\nwant:\n%s", setting, backend, got, want)
			}
		}
	}
}
