// Package history keeps the lines that were typed at the prompt, in a file that only their user can read.
//
// Each line is saved as it is entered, so a crash loses none. The file is replaced whole, under a lock on its folder,
// so it is never seen half written, and prompts that are open at once keep each other's lines.
package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// The limits of the file. Older lines are dropped, and a longer one is not saved.
const (
	maxLines  = 1000
	maxLength = 4096
)

// File is the path of a history.
type File string

// Open returns the user's history and its lines, oldest first. It makes the folder that the XDG Base Directory
// Specification 0.8 gives for state.
func Open() (File, []string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", nil, err
		}
		state = filepath.Join(home, ".local", "state")
	}
	dir := filepath.Join(state, "probescript")
	if err := checkOwner(dir); err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	f := File(filepath.Join(dir, "history"))
	lines, err := f.read()
	return f, lines, err
}

// checkOwner refuses a folder that is, or would be made in, another user's. Under sudo -E, root would otherwise leave
// files in a home that its owner cannot use, and recall lines that root never typed.
func checkOwner(dir string) error {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		return checkOwner(filepath.Dir(dir))
	} else if err != nil {
		return err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != 0 && owner != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user", dir)
	}
	return nil
}

func (f File) read() ([]string, error) {
	text, err := os.ReadFile(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return !isKept(line) }), nil
}

// isKept reports whether a line is worth recalling, and safe to write to a terminal.
func isKept(line string) bool {
	return strings.TrimSpace(line) != "" && len(line) <= maxLength && utf8.ValidString(line) && !strings.ContainsFunc(line, unicode.IsControl)
}

// Add saves a line, unless it repeats the last. It blocks while another process does the same.
func (f File) Add(line string) error {
	if !isKept(line) {
		return nil
	}
	dir, err := os.Open(filepath.Dir(string(f)))
	if err != nil {
		return err
	}
	defer dir.Close() // and so unlock it
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX); err != nil {
		return &fs.PathError{Op: "lock", Path: dir.Name(), Err: err}
	}
	lines, err := f.read()
	if err != nil {
		return err
	}
	lines = slices.Compact(append(lines, line))
	text := strings.Join(lines[max(0, len(lines)-maxLines):], "\n") + "\n"
	next := string(f) + ".new"
	if err := os.WriteFile(next, []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(next, string(f))
}
