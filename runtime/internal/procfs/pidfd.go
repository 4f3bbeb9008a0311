package procfs

import "golang.org/x/sys/unix"

// Inspect returns the process that an id belongs to, or 0, and whether that has exited. It asks a pidfd, since /proc
// shows a zombie, or nothing, while a thread that has called exec takes the leader's place.
func Inspect(pid int) (process int, exited bool) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return ProcessOf(pid), false
	}
	defer unix.Close(fd)
	return pid, HasExited(fd)
}

// HasExited reports whether the process behind a pidfd has exited.
func HasExited(pidfd int) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
	return ready > 0
}
