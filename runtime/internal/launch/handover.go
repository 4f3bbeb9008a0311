package launch

import (
	"errors"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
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
func tracedOnlyByAncestors() bool { return procfs.YamaScope() == "1" }
