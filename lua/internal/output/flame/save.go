package flame

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"probescript/internal/agg"
)

// formats are the writers, by the end of the file's name. They write to memory, which cannot fail.
var formats = map[string]func(io.Writer, *agg.Snapshot) error{".svg": writeSVG, ".pb.gz": writeProfile, ".folded": writeFolded}

// Save writes a file in the format that its name asks for. If it fails, a file of that name is as it was. The error
// names no file. A FIFO blocks it until there is a reader.
func Save(path string, s *agg.Snapshot) error {
	for suffix, write := range formats {
		if !strings.HasSuffix(path, suffix) {
			continue
		}
		var contents bytes.Buffer
		if err := write(&contents, s); err != nil {
			return err
		}
		err := store(path, contents.Bytes())
		return cmp.Or(errors.Unwrap(err), err)
	}
	return errors.New("its name must end in .svg (a flame graph), .pb.gz (pprof) or .folded")
}

// store puts the contents where path leads. It opens that first, so that the kernel decides which links may be
// followed: see protected_symlinks in proc_sys_fs(5).
func store(path string, contents []byte) error {
	_, absent := os.Stat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	if !opened.Mode().IsRegular() {
		_, err = file.Write(contents)
		return err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	if found, err := os.Lstat(path); err != nil || !os.SameFile(found, opened) {
		return errors.New("another process has just moved it")
	}
	if err = replace(path, opened, contents); err != nil && errors.Is(absent, fs.ErrNotExist) {
		_ = os.Remove(path) // at worst an empty file stays
	}
	return err
}

// replace fills a new file beside the old one, and renames it.
func replace(path string, old fs.FileInfo, contents []byte) error {
	draft := filepath.Join(filepath.Dir(path), ".probescript-"+rand.Text())
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	// Only root may give a file away, and some file systems have neither owners nor modes.
	owner := old.Sys().(*syscall.Stat_t)
	_ = file.Chown(int(owner.Uid), int(owner.Gid))
	_ = file.Chmod(old.Mode().Perm())
	_, err = file.Write(contents)
	if err = cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
