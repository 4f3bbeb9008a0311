package launch

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Nothing can run between Go's fork and exec. So where something must, the child is first a copy of this program, a relay,
// that does it and execs the command: it ignores signals, and lets its parent's other children trace it.

// relayName is argv[0] of a relay. There follow the signals to ignore, in hexadecimal, the path, and the command's argv.
const relayName = "probescript (starting a command)"

// A relay runs during initialization, when Go is on the main thread, which is the one that ptrace follows.
// If its exec fails, its exit status is the errno.
func init() {
	if len(os.Args) < 4 || os.Args[0] != relayName {
		return
	}
	ignored, _ := strconv.ParseUint(os.Args[1], 16, 64)
	signalSet(ignored).ignore()
	_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0) // It fails where there is no Yama.
	errno := syscall.EINVAL
	errors.As(syscall.Exec(os.Args[2], os.Args[3:], os.Environ()), &errno)
	os.Exit(int(errno))
}

// relay returns what to exec in order to run the command, and whether that is a relay.
func relay(path string, argv []string, always bool) (string, []string, bool) {
	ignored := inherited().ignored
	if ignored&^ignoredNow() == 0 && !always {
		return path, argv, false
	}
	return "/proc/self/exe", append([]string{relayName, strconv.FormatUint(uint64(ignored), 16), path}, argv...), true
}
