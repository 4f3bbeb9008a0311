package guest

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// cpio writes an initramfs (the kernel's Documentation/driver-api/early-userspace/buffer-format.rst). Everything in it
// is root's, and everyone may read it. It keeps its first error for close.
type cpio struct {
	out     *bufio.Writer
	folders map[string]bool
	size    int64
	err     error
}

func newCpio(out io.Writer) *cpio {
	return &cpio{out: bufio.NewWriterSize(out, 1<<20), folders: map[string]bool{"/": true, ".": true}}
}

func (c *cpio) copy(from io.Reader) {
	n, err := io.Copy(c.out, from)
	c.fail(err)
	padding := -n & 3
	_, _ = c.out.Write(make([]byte, padding)) // Flush reports its error.
	c.size += n + padding
}

func (c *cpio) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *cpio) entry(name string, mode uint32, size int64, data io.Reader) {
	c.folder(path.Dir(name), 0o755)
	c.copy(strings.NewReader(fmt.Sprintf("070701%08x%08x%016x%08x%08x%08x%032x%08x%08x%s\x00",
		0, mode, 0, 1, 0, size, 0, len(name)+1, 0, name)))
	c.copy(data)
}

// folder adds a folder, unless it is there.
func (c *cpio) folder(name string, permissions uint32) {
	if !c.folders[name] {
		c.folders[name] = true
		c.text(name, unix.S_IFDIR|permissions, "")
	}
}

func (c *cpio) text(name string, mode uint32, text string) {
	c.entry(name, mode, int64(len(text)), strings.NewReader(text))
}

// tree adds the host's file or folder under a name. If that is a symbolic link, it is followed; those below it are kept.
func (c *cpio) tree(name, host string) {
	host, err := filepath.EvalSymlinks(host)
	if err != nil {
		c.fail(err)
		return
	}
	c.fail(filepath.Walk(host, func(from string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		below, err := filepath.Rel(host, from)
		if err != nil {
			return err
		}
		switch to := path.Join(name, below); info.Mode().Type() {
		case fs.ModeDir:
			c.folder(to, 0o777)
		case fs.ModeSymlink:
			target, err := os.Readlink(from)
			c.text(to, unix.S_IFLNK|0o777, target)
			return err
		case 0:
			file, err := os.Open(from)
			if err != nil {
				return err
			}
			defer file.Close()
			mode := uint32(unix.S_IFREG | 0o644)
			if info.Mode()&0o100 != 0 {
				mode |= 0o111
			}
			c.entry(to, mode, info.Size(), file)
		default:
			return fmt.Errorf("%s is not a file, a folder or a link, so a guest cannot have it", from)
		}
		return nil
	}))
}

func (c *cpio) close() error {
	c.text("TRAILER!!!", 0, "")
	c.fail(c.out.Flush())
	return c.err
}
