package tracer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// To touch a page of a file on FUSE, the tracer may have to wait for the server, which would wait for the tracer if it
// were traced. So once a traced process maps such a file, the servers are let go.

// isFUSE reports whether a device is that of a FUSE file system which a thread can see (proc_pid_mountinfo(5)).
func isFUSE(tid int, device uint64) bool {
	if device == 0 || unix.Major(device) != 0 {
		return false
	}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", tid))
	for line := range strings.Lines(string(text)) {
		if strings.Contains(line, " - fuse") && strings.Fields(line)[2] == fmt.Sprint("0:", unix.Minor(device)) {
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

// beginMmap handles the start of that call. It reports false if the thread is not to be resumed.
func (t *tracer) beginMmap(th *thread) bool {
	if th.call.args[3]&unix.MAP_ANONYMOUS != 0 {
		return true
	}
	file := th.statOf(th.call.args[4])
	if !isFUSE(th.tid, unix.Mkdev(file.Dev_major, file.Dev_minor)) {
		return true
	}
	t.parkFor(th, t.letFUSEServersGo)
	return false
}

func (t *tracer) letFUSEServersGo() {
	t.fuse = true
	seen := map[*process]bool{}
	for _, th := range t.threads {
		if seen[th.process] || th.leaving || th.exiting {
			continue
		}
		seen[th.process] = true
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", th.tid))
		if slices.ContainsFunc(paths, func(path string) bool { name, _ := os.Readlink(path); return name == "/dev/fuse" }) {
			t.letGo(th, "it may serve a file that a traced process has mapped through FUSE")
		}
	}
}
