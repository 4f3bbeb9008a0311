package launch

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A command inherits the signals that this process was started with ignored, as under nohup. But a signal that has
// since been given to signal.Notify is reset to its default in every child, and nothing can run between Go's fork
// and exec. So the child is then first a copy of this program, a relay, that ignores the signal and execs the command.
//
// Only SIGHUP and SIGINT can be restored. Go leaves the job-control signals alone, and replaces the disposition of
// the others before any package can see it.

// relayName is argv[0] of a relay. There follow the signals to ignore, a byte each, the path, and the command's argv.
// A relay also names its parent, and so that one's descendants, as those that may trace it.
const relayName = "probescript (starting a command)"

var ignoredAtStart = slices.DeleteFunc([]syscall.Signal{syscall.SIGHUP, syscall.SIGINT}, func(s syscall.Signal) bool {
	return !signal.Ignored(s)
})

// A relay runs during initialization, when Go is on the main thread, which is the one that ptrace follows.
// If its exec fails, its exit status is the errno.
func init() {
	if len(os.Args) < 4 || os.Args[0] != relayName {
		return
	}
	for _, s := range []byte(os.Args[1]) {
		signal.Ignore(syscall.Signal(s))
	}
	_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0) // It fails where there is no Yama.
	errno := syscall.EINVAL
	errors.As(syscall.Exec(os.Args[2], os.Args[3:], os.Environ()), &errno)
	os.Exit(int(errno))
}

// relay returns what to exec in order to run the command, and whether that is a relay.
func relay(path string, argv []string, always bool) (string, []string, bool) {
	var caught []byte
	for _, s := range ignoredAtStart {
		if !signal.Ignored(s) {
			caught = append(caught, byte(s))
		}
	}
	if caught == nil && !always {
		return path, argv, false
	}
	return "/proc/self/exe", append([]string{relayName, string(caught), path}, argv...), true
}
