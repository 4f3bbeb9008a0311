package launch

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// HandOver lets another process trace a held child. It calls seize while the child is stopped by SIGSTOP and not
// traced, and continues it if that succeeds. Release or Abort must still be called.
func (c *Child) HandOver(seize func() error) error {
	stopped := make(chan struct{})
	c.prepare <- func(t *tracee) {
		defer close(stopped)
		t.pending = unix.SIGSTOP
		t.detach()
		var info unix.Siginfo
		for errors.Is(unix.Waitid(unix.P_PID, t.pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			continue
		}
	}
	<-stopped
	if err := seize(); err != nil {
		return err
	}
	return unix.Kill(c.PID, unix.SIGCONT)
}

// tracedOnlyByAncestors reports whether Yama keeps this process's other children from tracing a command, unless that
// has allowed it with PR_SET_PTRACER (the kernel's Documentation/admin-guide/LSM/Yama.rst).
func tracedOnlyByAncestors() bool {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	return strings.TrimSpace(string(scope)) == "1"
}
