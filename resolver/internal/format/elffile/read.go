package elffile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ReadFile reads a regular file of 1 to limit bytes, whose path may come from an untrusted file. It never blocks. It
// reads no further than the size that the file states, since endless files such as /proc/kmsg are regular too. Its
// errors are like those of Open.
func ReadFile(path string, limit int64) ([]byte, error) { return ReadFileAs(path, path, limit) }

// ReadFileAs is ReadFile for a file that errors call by another name than the path that opens it.
func ReadFileAs(path, name string, limit int64) ([]byte, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return nil, withName(name, err)
	}
	defer file.Close()
	if size > limit {
		return nil, fmt.Errorf("%s has %d bytes; the limit is %d MiB", name, size, limit>>20)
	}
	data, err := readWhole(file, size)
	if err != nil {
		return nil, withName(name, err)
	}
	return data, nil
}

func readWhole(file *os.File, size int64) ([]byte, error) {
	data := make([]byte, size)
	_, err := io.ReadFull(file, data)
	return data, err
}

// maxCopied is the size up to which a file is read instead of mapped. The kernel can take 100 ms longer to remove the
// uprobes of a file that some process still maps.
const maxCopied = 1 << 20

func load(path string) (image []byte, mapped bool, err error) {
	file, size, err := openRegular(path)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	if size <= maxCopied {
		image, err = readWhole(file, size)
	} else {
		image, err = mapFile(file, size)
	}
	return image, size > maxCopied, err
}

func mapFile(file *os.File, size int64) ([]byte, error) {
	// A huge sparse file is free to make but slow to read, so it is refused. Some file systems report no blocks for any
	// file.
	const alwaysRead, maxRatio, blockSize = 1 << 30, 100, 512
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) == nil && stat.Blocks > 0 && size > max(alwaysRead, maxRatio*blockSize*stat.Blocks) {
		return nil, fmt.Errorf("its %d bytes are nearly all holes; the limit for such a file is 1 GiB", size)
	}
	return unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED) // the kernel would put breakpoints in a private one
}

func openRegular(path string) (file *os.File, size int64, err error) {
	// Opening a device can have side effects, so check the type first. O_NONBLOCK covers a FIFO that replaces the file
	// meanwhile.
	if _, err := regularSize(os.Stat(path)); err != nil {
		return nil, 0, err
	}
	if file, err = os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0); err != nil {
		return nil, 0, err
	}
	if size, err = regularSize(file.Stat()); err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, size, nil
}

func regularSize(info fs.FileInfo, err error) (int64, error) {
	switch {
	case err != nil:
		return 0, err
	case info.IsDir():
		return 0, fmt.Errorf("a directory, %w", errNotELF)
	case !info.Mode().IsRegular():
		return 0, errors.New("not a regular file")
	case info.Size() == 0:
		return 0, fmt.Errorf("empty, %w", errNotELF)
	}
	return info.Size(), nil
}

// withName puts a file's name before an error, instead of the system call and the path that it was given.
func withName(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}
