// Package rooted opens files as a process with another root folder would, such as one in a container.
//
// A [Root] names that folder, and [Use] runs any function of a path inside it. The kernel resolves each path with
// RESOLVE_IN_ROOT (openat2(2), Linux 5.6), so neither a link nor ".." leads out.
package rooted

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/internal/fdpath"
	"probescript/resolver/internal/format/elffile"
)

// Root is a path that opens a root folder. The zero value is this process's own.
type Root string

// Hold returns a descriptor of the file, with O_PATH. The caller closes it.
func (r Root) Hold(path string) (*os.File, error) {
	if r == "" {
		return os.OpenFile(path, unix.O_PATH, 0)
	}
	root, err := os.OpenFile(string(r), unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(int(root.Fd()), path, &how)
	for tries := 0; errors.Is(err, unix.EAGAIN) && tries < 100; tries++ { // a rename or a mount raced with ".."
		fd, err = unix.Openat2(int(root.Fd()), path, &how)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Use calls a function such as os.Stat on a file of a root.
func Use[T any](r Root, path string, use func(string) (T, error)) (result T, err error) {
	if r == "" {
		return use(path)
	}
	held, err := r.Hold(path)
	if err != nil {
		return result, err
	}
	defer held.Close()
	return use(fdpath.Of(held))
}

// Object opens an ELF file. Its Path and its Name are the path given, which is one in the root.
func (r Root) Object(path string) (*elffile.File, error) {
	f, err := Use(r, path, func(held string) (*elffile.File, error) { return elffile.OpenAs(held, path) })
	if err == nil {
		f.Path = path
	}
	return f, err
}

// ReadFile is elffile.ReadFile for a file of a root.
func (r Root) ReadFile(path string, limit int64) ([]byte, error) {
	return Use(r, path, func(held string) ([]byte, error) { return elffile.ReadFileAs(held, path, limit) })
}

// Real makes a path absolute and follows its links, as far as that can be done.
func (r Root) Real(path string) string {
	if r == "" {
		path, _ = filepath.Abs(path)
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
		return path
	}
	// The kernel spells both from the top of their mount namespace, which is above the root after a chroot.
	top, errTop := Use(r, "/", os.Readlink)
	resolved, err := Use(r, path, os.Readlink)
	if errTop != nil || err != nil {
		return filepath.Join("/", path)
	}
	return filepath.Join("/", strings.TrimPrefix(resolved, top))
}
