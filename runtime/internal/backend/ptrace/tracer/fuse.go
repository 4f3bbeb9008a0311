package tracer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// To read or write a page of a file on FUSE, the tracer may have to wait for the FUSE server. If the server were
// traced, it would wait for the tracer at its next system call. So once a tracee maps such a file, the tracer detaches
// from every process that has /dev/fuse open.

// isFUSE reports whether a device number belongs to a FUSE file system that a thread can see (proc_pid_mountinfo(5)).
func isFUSE(tid int, device uint64) bool {
	if device == 0 || unix.Major(device) != 0 {
		return false
	}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", tid))
	return listsFUSE(string(text), unix.Minor(device))
}

// listsFUSE reports whether a mountinfo file has a FUSE file system on the anonymous device with a minor number.
func listsFUSE(mountinfo string, minor uint32) bool {
	for line := range strings.Lines(mountinfo) {
		if strings.Contains(line, " - fuse") && strings.Fields(line)[2] == fmt.Sprint("0:", minor) {
			return true
		}
	}
	return false
}

// mapsFUSE reports whether a thread has a file on FUSE mapped.
func (th *thread) mapsFUSE() bool {
	var devices []uint64
	for _, r := range th.space.readMaps() {
		devices = append(devices, r.File.Device)
	}
	slices.Sort(devices)
	return slices.ContainsFunc(slices.Compact(devices), func(device uint64) bool { return isFUSE(th.tid, device) })
}

// enterMmap handles the syscall-enter-stop of mmap. It reports false if the thread must not be resumed.
func (t *tracer) enterMmap(th *thread) bool {
	if th.call.args[3]&unix.MAP_ANONYMOUS != 0 {
		return true
	}
	file := th.statOf(th.call.args[4])
	if !isFUSE(th.tid, unix.Mkdev(file.Dev_major, file.Dev_minor)) {
		return true
	}
	t.parkFor(th, t.detachFUSEServers)
	return false
}

// detachFUSEServers detaches all the threads of the servers. None may linger, since it might be the one that serves the
// page. Their calls get a short time to end first, during which the thread that maps the file waits.
func (t *tracer) detachFUSEServers() {
	t.usesFUSE = true
	serves := map[*process]bool{}
	for _, th := range t.threads {
		if _, seen := serves[th.process]; seen || th.exiting {
			continue
		}
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", th.tid))
		serves[th.process] = slices.ContainsFunc(paths, func(path string) bool { name, _ := os.Readlink(path); return name == "/dev/fuse" })
		if serves[th.process] {
			t.detachProcessEarly(th, "it may serve a file that a traced process has mapped through FUSE")
		}
	}
	limit := time.Now().Add(foregroundWait)
	t.await(func(th *thread) bool {
		return serves[th.process] && th.inKernel() && time.Now().Before(limit) && th.isWorthAwaiting(limit)
	})
	for p, is := range serves {
		if is {
			t.detachByForce(p.pid)
		}
	}
}

// isWorthAwaiting reports whether detaching would harm a thread's call, and that call may end by itself before a limit.
func (th *thread) isWorthAwaiting(limit time.Time) bool {
	c := th.call
	c.gotEINTR = true // timeoutOf then includes the timeout of a socket.
	l := th.timeoutOf(&c)
	return c.done > 0 || th.mayBeCutShort() || l.form != noTimeout && c.began.Add(l.length).Before(limit)
}
