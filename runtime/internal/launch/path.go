package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// defaultPath is searched when PATH is not set.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// Find returns the file that a shell would run for name (POSIX XCU 2.9.1, "Command Search and Execution").
// Unlike exec.LookPath, it accepts relative folders in PATH, and tells "not executable" from "not found".
func Find(name string) (string, error) {
	if strings.Contains(name, "/") {
		if err := executable(name); err != nil {
			return "", cannotRun(name, err)
		}
		return name, nil
	}
	search, set := os.LookupEnv("PATH")
	if !set {
		search = defaultPath
	}
	var refused error
	for dir := range strings.SplitSeq(search, string(filepath.ListSeparator)) {
		if dir == "" {
			dir = "."
		}
		path := dir + "/" + name
		switch err := executable(path); {
		case err == nil:
			return path, nil
		case errors.Is(err, errNotExecutable) && refused == nil:
			refused = cannotRun(path, err)
		}
	}
	if refused != nil {
		return "", refused
	}
	if executable("./"+name) == nil {
		return "", cannotRun(name, fmt.Errorf("it is not in PATH; for the one in this folder, write %q", "./"+name))
	}
	return "", cannotRun(name, errors.New("it is not in PATH; check the name, or give its path"))
}

var errNotExecutable = errors.New("it is not executable; check its mode, and that its file system is not mounted noexec")

func executable(path string) error {
	var st unix.Stat_t
	switch err := unix.Stat(path, &st); {
	case err != nil:
		return err
	case st.Mode&unix.S_IFMT != unix.S_IFREG:
		return errors.New("it is not a regular file")
	case unix.Access(path, unix.X_OK) != nil:
		return errNotExecutable
	}
	return nil
}

func cannotRun(name string, err error) error { return fmt.Errorf("cannot run %q: %w", name, err) }

// explainExec adds the likely cause to the error of an exec of a file that Find accepted.
func explainExec(err error, traced bool) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("its loader, or the interpreter on its #! line, is missing: %w", err)
	case errors.Is(err, unix.ENOEXEC):
		return fmt.Errorf("it is neither a program for this CPU nor a script with a #! line: %w", err)
	case errors.Is(err, unix.EPERM) && traced:
		if ban := procfs.YamaBan(); ban != "" {
			return fmt.Errorf("ptrace may not hold it until the probes are in place: %w; %s", err, ban)
		}
		return fmt.Errorf("ptrace may not hold it until the probes are in place; start it yourself and use -p: %w", err)
	}
	return err
}
