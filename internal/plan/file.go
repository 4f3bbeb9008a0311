package plan

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// File is a program or a library that has points.
type File struct {
	// Path opens the file. It may lead through a descriptor in /proc, which would mean nothing to a user.
	Path string
	// Name is the path by which the user knows the file. If it is empty, that is Path.
	Name string
	// Library says that it is a shared library, which processes outside the trace are likely to use.
	Library bool
}

// String returns the name for messages.
func (f File) String() string { return cmp.Or(f.Name, f.Path) }

// Open opens the file for reading, without waiting if it has been replaced by a FIFO.
func (f File) Open() (*os.File, error) {
	file, err := os.OpenFile(f.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return file, f.named(err)
}

// Bytes returns so many bytes from a position in the file, or nil.
func (f File) Bytes(at int64, size int) []byte {
	file, err := f.Open()
	if err != nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, size)
	if _, err := file.ReadAt(data, at); err != nil {
		return nil
	}
	return data
}

// Inode identifies a file as uprobes do, whatever its path.
type Inode struct{ Device, Number uint64 }

// Inode returns the file's inode as stat(2) gives it.
func (f File) Inode() (Inode, error) {
	info, err := os.Stat(f.Path)
	if err != nil {
		return Inode{}, f.named(err)
	}
	stat := info.Sys().(*syscall.Stat_t)
	return Inode{stat.Dev, stat.Ino}, nil
}

func (f File) named(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Path = f.String()
	}
	return err
}
