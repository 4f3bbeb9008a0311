package tracer

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// The kernel ignores the setuid bit, the setgid bit and the file capabilities of a program whose tracer lacks
// CAP_SYS_PTRACE (execve(2)). So the tracer detaches from a process before it runs such a program.

var hasCapSysPtrace = sync.OnceValue(func() bool {
	ours, _ := strconv.ParseUint(procfs.Status(unix.Getpid(), "CapEff"), 16, 64)
	return ours&(1<<unix.CAP_SYS_PTRACE) != 0
})

// enterExec handles the syscall-enter-stop of an exec. It reports false if the thread must not be resumed.
func (t *tracer) enterExec(th *thread) bool {
	t.verifyWritable(th)
	t.noteLostBreakpoints(th)
	t.cleanSharedMemory(th, th.space)
	if hasCapSysPtrace() {
		return true
	}
	c := &th.call
	at, dir := c.args[0], "cwd"
	if c.name == sysExecveat {
		at = c.args[1]
		if int32(c.args[0]) != unix.AT_FDCWD {
			dir = fmt.Sprint("fd/", int32(c.args[0]))
		}
	}
	buffer := make([]byte, unix.PathMax)
	name, _, _ := bytes.Cut(buffer[:th.read(at, buffer)], []byte{0})
	if bytes.HasPrefix(name, []byte("/")) {
		dir = "root"
	}
	path := strings.TrimSuffix(fmt.Sprintf("/proc/%d/%s/%s", th.tid, dir, name), "/")
	t.parkFor(th, func() {
		tid, loses := th.tid, false
		if t.runInBackground(th, func() { loses = LosesPrivileges(tid, path) }) && loses {
			t.detachEarly(th, fmt.Sprintf("%q is setuid, setgid or has capabilities, and only root can trace it", name))
		}
	})
	return false
}

// LosesPrivileges reports whether a thread would gain privileges by running a file, and is denied them because this
// process traces it.
func LosesPrivileges(tid int, path string) bool {
	var file unix.Stat_t
	if hasCapSysPtrace() || unix.Stat(path, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	_, lacksCapabilities := unix.Getxattr(path, "security.capability", nil)
	if lacksCapabilities != nil && !changesIDs(&file, func(field string) string { return procfs.Status(tid, field) }) {
		return false
	}
	var mount unix.Statfs_t
	return procfs.Status(tid, "NoNewPrivs") != "1" &&
		unix.Statfs(path, &mount) == nil && mount.Flags&unix.ST_NOSUID == 0 && unix.Access(path, unix.X_OK) == nil
}

// changesIDs reports whether running a file changes a thread's effective user or group. status returns a field of the
// thread's /proc/PID/status. The kernel ignores a setgid bit unless the group may execute the file (bprm_fill_uid in
// fs/exec.c).
func changesIDs(file *unix.Stat_t, status func(field string) string) bool {
	changes := func(bits uint32, field string, id uint32) bool {
		if file.Mode&bits != bits {
			return false
		}
		ids := strings.Fields(status(field)) // real, effective, saved and file system
		return len(ids) > 1 && ids[1] != strconv.Itoa(int(id))
	}
	return changes(unix.S_ISUID, "Uid", file.Uid) || changes(unix.S_ISGID|unix.S_IXGRP, "Gid", file.Gid)
}
