package queue

import (
	"errors"
	"fmt"
	"os"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sys/unix"
)

// Spill says where hits wait that the queue's memory has no room for.
type Spill struct {
	// Dir is the folder for a temporary file, which is made when it is first needed and has no name.
	Dir string
	// Limit bounds the file's bytes. It also takes no more than half of the space that was free then.
	Limit int64
	// Warn is told, once, why hits could not be kept there, and Unreadable of those that could not be read back, which no count
	// includes. Neither may call the queue.
	Warn       func(string)
	Unreadable func(error)
}

// spillFile holds compressed chunks. They are read in the order of their writing.
type spillFile struct {
	Spill
	file *os.File
	// The bytes from start to end take up space.
	start, end int64
	packed     []byte
	warned     bool
}

// extent is where a chunk lies in the file.
type extent struct {
	at   int64
	size int
}

// crowded reports whether so much waits that the producer should slow down.
func (s *spillFile) crowded() bool { return s.end-s.start > s.Limit/4 }

// write reports false if the chunk could not be kept.
func (s *spillFile) write(chunk []byte) (extent, bool) {
	if s.warned && (s.file == nil || s.end-s.start+chunkSize > s.Limit) {
		return extent{}, false
	}
	at := s.end
	err := s.append(chunk)
	if err != nil && !s.warned {
		s.warned = true
		s.Warn(fmt.Sprintf("events are being lost, since they cannot wait in %s: %v; TMPDIR names another folder", s.Dir, err))
	}
	return extent{at, int(s.end - at)}, err == nil
}

func (s *spillFile) append(chunk []byte) error {
	if s.file == nil {
		if err := s.create(); err != nil {
			return err
		}
	}
	s.packed = s2.Encode(s.packed[:cap(s.packed)], chunk)
	if s.end-s.start+int64(len(s.packed)) > s.Limit {
		return fmt.Errorf("they may take %d MiB there", s.Limit>>20)
	}
	if _, err := s.file.WriteAt(s.packed, s.end); err != nil {
		s.Limit = s.end - s.start
		return err
	}
	s.end += int64(len(s.packed))
	return nil
}

func (s *spillFile) create() error {
	file, err := os.CreateTemp(s.Dir, "probescript-events-")
	if err != nil {
		return err
	}
	var fs unix.Statfs_t
	if err := errors.Join(os.Remove(file.Name()), unix.Fstatfs(int(file.Fd()), &fs)); err != nil {
		return errors.Join(err, file.Close())
	}
	s.file, s.Limit = file, min(s.Limit, int64(fs.Bavail)*fs.Bsize/2)
	return nil
}

// read returns the oldest chunk, in the memory of into, and gives its space back.
func (s *spillFile) read(e extent, into []byte) ([]byte, error) {
	packed := s.packed[:e.size]
	if _, err := s.file.ReadAt(packed, e.at); err != nil {
		return nil, err
	}
	const block = 1 << 20 // a hole frees only whole blocks
	done := e.at + int64(e.size)
	switch whole := done &^ (block - 1); {
	case done == s.end && s.file.Truncate(0) == nil:
		s.start, s.end = 0, 0
	case whole > s.start && unix.Fallocate(int(s.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, s.start, whole-s.start) == nil:
		s.start = whole
	}
	return s2.Decode(into[:chunkSize], packed)
}

func (s *spillFile) close() error {
	if s == nil || s.file == nil {
		return nil
	}
	return s.file.Close()
}
