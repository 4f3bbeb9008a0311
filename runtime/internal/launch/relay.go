package launch

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Nothing can run between Go's fork and exec. So where something must, the child is first a copy of this program, a relay,
// that does it and execs the command: it changes its user, ignores signals, and lets its parent's other children trace it.

// relayName is argv[0] of a relay. There follow the signals to ignore, in hexadecimal, the ids to take, the path, and the
// command's argv. The ids are those of the user, its group and its other groups, with spaces between, or none.
const relayName = "probescript (starting a command)"

// A relay runs during initialization, when Go is on the main thread, which is the one that ptrace follows.
// If its exec fails, its exit status is the errno.
func init() {
	if len(os.Args) < 5 || os.Args[0] != relayName {
		return
	}
	err := become(os.Args[2])
	if err == nil {
		ignored, _ := strconv.ParseUint(os.Args[1], 16, 64)
		signalSet(ignored).ignore()
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0) // It fails where there is no Yama.
		err = syscall.Exec(os.Args[3], os.Args[4:], os.Environ())
	}
	errno := syscall.EINVAL
	errors.As(err, &errno)
	os.Exit(int(errno))
}

// become takes a relay's ids. That must follow PTRACE_TRACEME: the kernel honours a setuid bit or a file's capabilities only if
// the credentials of that moment may trace anyone (ptracer_capable).
func become(list string) error {
	var ids []int
	for text := range strings.FieldsSeq(list) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return err
		}
		ids = append(ids, int(id))
	}
	if len(ids) < 2 {
		return nil
	}
	if err := syscall.Setgroups(ids[2:]); err != nil {
		return err
	}
	if err := syscall.Setgid(ids[1]); err != nil {
		return err
	}
	if err := syscall.Setuid(ids[0]); err != nil {
		return err
	}
	// Ambient capabilities outlast a change between users other than root (capabilities(7)).
	return unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
}

// relay returns what to exec in order to run the command, and whether that is a relay.
func relay(c Command) (string, []string, bool) {
	ignored := inherited().ignored
	var ids string
	if user := c.Credential; user != nil {
		ids = strings.Trim(fmt.Sprint(append([]uint32{user.Uid, user.Gid}, user.Groups...)), "[]")
	} else if ignored&^ignoredNow() == 0 && (!c.Traceable || !tracedOnlyByAncestors()) {
		return c.Path, c.Argv, false
	}
	return "/proc/self/exe", append([]string{relayName, strconv.FormatUint(uint64(ignored), 16), ids, c.Path}, c.Argv...), true
}
