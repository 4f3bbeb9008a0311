// Package luafile reads Lua source, up to a limit.
package luafile

import (
	"fmt"
	"io"
	"io/fs"
	"os"
)

const limit = 16 << 20

// Read reads a file that is open, which may be a pipe or a device. With an error it returns what came before.
func Read(file *os.File) ([]byte, error) {
	source, err := io.ReadAll(io.LimitReader(file, limit+1))
	if len(source) > limit {
		err = &fs.PathError{Op: "read", Path: file.Name(), Err: fmt.Errorf("it is too large for a script; the limit is %d MiB", limit>>20)}
	}
	return source, err
}

// ReadPath is Read for a file that is not open.
func ReadPath(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file)
}
