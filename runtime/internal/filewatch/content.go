package filewatch

import (
	"bytes"
	"hash/maphash"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Content tells the builds of a program or a library apart. Their times cannot: a writer may set that of modification,
// and chmod moves that of the last change. The zero Content is that of a file that could not be read.
type Content struct {
	size int64
	sum  uint64
}

var seed = maphash.MakeSeed()

// The types and names of the ELF notes that hold a build ID, which linkers put in the first page.
var buildIDs = [][]byte{[]byte("\x03\x00\x00\x00GNU\x00"), []byte("\x04\x00\x00\x00Go\x00\x00")}

// Same reports whether both are known, and equal.
func (c Content) Same(other Content) bool { return c == other && c != Content{} }

// ContentOf reads the first page of a file if that has a build ID, and otherwise all of it.
func ContentOf(file *os.File) Content {
	info, err := file.Stat()
	if err != nil {
		return Content{}
	}
	var hash maphash.Hash
	hash.SetSeed(seed)
	head := make([]byte, min(info.Size(), 4096))
	_, err = file.ReadAt(head, 0)
	if bytes.Contains(head, buildIDs[0]) || bytes.Contains(head, buildIDs[1]) {
		_, _ = hash.Write(head) // it never fails
	} else if err == nil {
		_, err = io.Copy(&hash, io.NewSectionReader(file, 0, info.Size()))
	}
	if err != nil {
		return Content{}
	}
	return Content{info.Size(), hash.Sum64()}
}

// Open opens a file for reading, and does not wait if it has turned into a FIFO.
func Open(path string) (*os.File, error) { return os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) }

// ChangeTime returns when a file's content or attributes last changed. It is zero if that is not known.
func ChangeTime(file *os.File) time.Time {
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil {
		return time.Time{}
	}
	return time.Unix(stat.Ctim.Unix())
}
