package process

import (
	"os"
	"syscall"
	"time"

	"probescript/runtime/internal/filewatch"
)

// version is what a file held from one time at which it was changed until at least another.
type version struct {
	content      filewatch.Content
	since, until time.Time
}

// Remember notes what the file holds now, so that PathAsOf can later tell a change of its attributes from one of its content.
func (f *File) Remember() {
	if f.Name == vdsoName {
		return
	}
	if changed, ok := f.changeTime(f.Path()); ok {
		f.heldSince(changed)
	}
}

// PathAsOf returns Path, or "" if that may have been replaced or written to since a moment.
func (f *File) PathAsOf(moment time.Time) string {
	path := f.Path()
	if f.Name == vdsoName {
		return path
	}
	if changed, ok := f.changeTime(path); !ok || f.heldSince(changed).After(moment) {
		return ""
	}
	return path
}

// IsOverwritten reports whether the file itself, and not another at its path, may have been written to since a moment.
func (f *File) IsOverwritten(moment time.Time) bool {
	changed, ok := f.changeTime(f.Path())
	return ok && changed.After(moment) && f.heldSince(changed).After(moment)
}

// changeTime returns the file's ctime, which no writer can set back, if a path leads to it.
func (f *File) changeTime(path string) (time.Time, bool) {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}, false
	}
	stat := info.Sys().(*syscall.Stat_t)
	return time.Unix(stat.Ctim.Unix()), stat.Ino == f.inode
}

// heldSince returns since when the file is known to have had its content, given its ctime.
func (f *File) heldSince(changed time.Time) time.Time {
	f.mu.Lock()
	last := f.version
	f.mu.Unlock()
	if last.until.Equal(changed) {
		return last.since
	}
	file, err := filewatch.Open(f.Path())
	if err != nil {
		return changed
	}
	defer file.Close()
	now := version{content: filewatch.ContentOf(file)}
	if now.until = filewatch.ChangeTime(file); !now.until.Equal(changed) { // it is changing, or is another file by now
		return time.Now()
	}
	if now.since = changed; now.content.Same(last.content) {
		now.since = last.since
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.version = now
	return now.since
}
