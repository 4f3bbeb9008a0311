// Package filewatch tells when a file is overwritten in place, if possible before the first byte changes.
//
// A read lease (lease.go) makes a writer wait until the watcher's user has been told. It takes the file's owner or
// CAP_LEASE, a local file system, and that no one is writing already. Of any other file, inotify tells afterwards. What
// counts as a change there is a new [Content], so that touch, chmod and link are none.
package filewatch

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/fdpath"
	"probescript/internal/perf"
)

// Config has a watcher's callbacks. They run on any goroutine, one at a time, and must not call the watcher.
type Config struct {
	// Ending is told that a version is over. A writer that is held waits until it returns, and unseen is then 0. Otherwise
	// the file may have differed from that time on, on the clock of perf.Now.
	Ending func(v *Version, unseen uint64)
	// Settled is told that the file of a version that is over has been left alone again.
	Settled func(v *Version)
}

// Version is a file from one change to the next. Only its identity matters.
type Version struct{ Info os.FileInfo }

// file is a watched file.
type file struct {
	lease
	leased  bool
	version *Version
	content Content
	// changed is its ctime when it was last looked at, at the time checked.
	changed time.Time
	checked uint64
	// ended says that its version is over, and the next has yet to begin.
	ended bool
	// wasLeased says that it had no writer during that version, so that the present one can be waited for.
	wasLeased bool
}

const (
	// settleEvery is how often a file that is being written is looked at. Without a lease, it must rest for so long.
	settleEvery = 10 * time.Millisecond
	// trustLeases is how long leases are taken to hold without a look. They lapse only if this process is stopped.
	trustLeases = time.Second
)

// Watcher watches files until Close. Any goroutine may call it.
type Watcher struct {
	config Config
	// wake receives SIGIO, from the kernel or in the name of inotify.
	wake    chan os.Signal
	stop    chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	files   []*file
	inotify *os.File // nil until a file has no lease
}

// New returns a watcher of no file. The caller closes it.
func New(config Config) *Watcher {
	w := &Watcher{config: config, wake: make(chan os.Signal, 1), stop: make(chan struct{})}
	signal.Notify(w.wake, unix.SIGIO)
	w.running.Go(w.run)
	return w
}

// Watch returns the version of the file at a path. If that is being written, it is one that is over.
func (w *Watcher) Watch(path string) (v *Version, err error) {
	opened, err := Open(path)
	if err != nil {
		return nil, err
	}
	info, err := opened.Stat()
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.files {
		if os.SameFile(f.version.Info, info) {
			return f.version, opened.Close()
		}
	}
	f := &file{lease: lease{opened}, version: &Version{info}}
	f.leased = f.take() == nil
	w.begin(f)
	w.files = append(w.files, f)
	return f.version, nil
}

// Sync tells of the changes so far. It returns a time, on the clock of perf.Now, before which there is no other.
func (w *Watcher) Sync() (until uint64) {
	until, _ = w.look()
	return until
}

// Close lets go of the files.
func (w *Watcher) Close() (err error) {
	signal.Stop(w.wake)
	close(w.stop)
	w.mu.Lock()
	for _, f := range w.files {
		f.release() // a child that has yet to exec shares the descriptor
		err = errors.Join(err, f.file.Close())
	}
	if w.files = nil; w.inotify != nil {
		err = errors.Join(err, w.inotify.Close())
	}
	w.mu.Unlock()
	w.running.Wait()
	return err
}

func (w *Watcher) run() {
	for {
		var again <-chan time.Time
		if _, writing := w.look(); writing {
			again = time.After(settleEvery)
		}
		select {
		case <-w.stop:
			return
		case <-w.wake:
		case <-again:
		}
	}
}

func (w *Watcher) nudge() {
	select {
	case w.wake <- unix.SIGIO:
	default:
	}
}

// look is Sync, and also reports whether some file is being written.
func (w *Watcher) look() (until uint64, writing bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := perf.Now()
	until = now + uint64(trustLeases)
	for _, f := range w.files {
		if f.ended {
			w.settle(f)
		} else {
			w.check(f)
		}
		if writing = writing || f.ended; !f.leased {
			until = now
		}
	}
	return until, writing
}

// begin takes a file as it is now for its version.
func (w *Watcher) begin(f *file) {
	if !f.leased {
		w.notify(f)
	}
	f.checked, f.changed, f.content, f.ended = perf.Now(), ChangeTime(f.file), ContentOf(f.file), false
}

// check ends the version of a file that has changed, or is about to.
func (w *Watcher) check(f *file) {
	now := perf.Now()
	if f.leased && f.isIntact() {
		f.checked = now
		return
	}
	hasWriter := f.leased && !f.renew()
	var unseen uint64
	if changed := ChangeTime(f.file); !changed.Equal(f.changed) {
		if f.changed = changed; !f.content.Same(ContentOf(f.file)) {
			unseen = f.checked
		}
	}
	if !hasWriter && unseen == 0 {
		f.checked = now
		return
	}
	w.config.Ending(f.version, unseen)
	f.release()
	f.leased, f.wasLeased, f.ended, f.checked = false, f.leased, true, perf.Now()
	w.nudge()
}

// settle begins the next version of a file that has no writer any more or, where that cannot be told, has come to rest.
func (w *Watcher) settle(f *file) {
	err := f.take()
	if changed := ChangeTime(f.file); !changed.Equal(f.changed) {
		f.changed, f.checked = changed, perf.Now()
	}
	if f.wasLeased && errors.Is(err, unix.EAGAIN) || err != nil && perf.Now()-f.checked < uint64(settleEvery) {
		return
	}
	old := f.version
	f.leased, f.version = err == nil, &Version{old.Info}
	w.begin(f)
	w.config.Settled(old)
}

// notify has inotify wake the watcher when a file is written. If it cannot, Sync still finds the change.
func (w *Watcher) notify(f *file) {
	if w.inotify == nil {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return
		}
		events := os.NewFile(uintptr(fd), "inotify")
		w.inotify = events
		w.running.Go(func() {
			for buffer := make([]byte, 4096); ; w.nudge() {
				if _, err := events.Read(buffer); err != nil {
					return
				}
			}
		})
	}
	if raw, err := w.inotify.SyscallConn(); err == nil { // Fd would make a Read outlast Close
		_ = raw.Control(func(fd uintptr) {
			_, _ = unix.InotifyAddWatch(int(fd), fdpath.Of(f.file), unix.IN_MODIFY|unix.IN_CLOSE_WRITE)
		})
	}
}
