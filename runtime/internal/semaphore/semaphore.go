// Package semaphore raises the semaphores of markers where the kernel would raise the wrong word (see
// plan.Semaphore), by writing to the memory of each traced process that maps the file.
//
// A forked child inherits the raised word, and an exec or a new load of the library loses it. Whether a child was
// forked just before or just after its parent's word changed cannot be told by the time, so the word itself decides:
// one that is 0 is never ours, and one that is not, in a child forked while the semaphore was wanted, is.
//
// Only a process that is held gets its word before it can pass the marker; late.go tells of the others. helper.go lowers
// the words if the tracer is killed.
package semaphore

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"probescript/internal/addr"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/process"
	"probescript/runtime/internal/procfs"
)

// A process that has mapped a file's code, and not yet its data, is looked at again this often, for this long.
// The kernel reports only executable mappings.
const (
	loadingPause = time.Millisecond
	loadingTime  = 5 * time.Second
)

// wanted is a semaphore that some points need raised.
type wanted struct {
	target
	marker  anchor
	library bool
	users   map[*func()]bool // each by what it is told when the word was raised late
	since   uint64
	raised  map[word]bool
	// timely has the times at which the file was mapped by a process that was held.
	timely map[uint64]bool
}

type word struct {
	pid   int
	image uint64
	at    addr.Runtime
}

// Set keeps semaphores raised in the processes of a tracker. Any goroutine may call it.
type Set struct {
	tracker *process.Tracker
	changes *Changes
	warn    func(string)
	stop    chan struct{}
	stopped sync.WaitGroup

	mu     sync.Mutex
	helper *helper // nil until the first Raise
	wanted map[target]*wanted
	sweep  int // the number of raised words at which those of dead images are next dropped
}

// New returns an empty set. The tracker must tell changes what has changed. Warn runs on any goroutine.
func New(tracker *process.Tracker, changes *Changes, warn func(string)) *Set {
	s := &Set{tracker: tracker, changes: changes, warn: warn, stop: make(chan struct{}), wanted: map[target]*wanted{}}
	s.stopped.Go(s.run)
	return s
}

// Close lowers what is still raised. It must be called before the tracker's.
func (s *Set) Close() error {
	close(s.stop)
	s.stopped.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	for _, w := range s.wanted {
		err = errors.Join(err, s.drop(w))
	}
	if s.helper != nil {
		err = errors.Join(err, s.helper.pipe.Close())
	}
	return err
}

// Raise raises a point's semaphore, now and in the processes that map its file later, until lower is called, once.
// However many points share a semaphore, it is raised by one. Late is called, on any goroutine, if a process may have passed
// the marker before its word was raised; see Judge.
func (s *Set) Raise(p plan.Point, late func()) (lower func() error, err error) {
	code := p.UserCode()
	t, err := targetOf(code)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.helper == nil {
		if s.helper, err = startHelper(); err != nil {
			return nil, err
		}
	}
	w := s.wanted[t]
	if w == nil {
		w = &wanted{
			target: t, marker: anchor{p.Address, code.Offset}, library: code.File.Library, since: perf.Now(),
			users: map[*func()]bool{&late: true}, raised: map[word]bool{}, timely: map[uint64]bool{},
		}
		s.wanted[t] = w
		s.changes.listen(true)
		for _, process := range s.tracker.Live() {
			if _, loading := s.raiseIn(process, w); loading {
				s.changes.Add(process.PID)
			}
		}
	}
	w.users[&late] = true
	return func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tracker.CatchUp()
		s.judge(true)
		if delete(w.users, &late); len(w.users) > 0 || s.wanted[t] != w {
			return nil
		}
		return s.drop(w)
	}, nil
}

// Visit raises the semaphores in a process that is held. It reports whether some lie in libraries that it has not loaded.
func (s *Set) Visit(pid int) (unloaded bool) {
	unloaded, _ = s.visit(pid, true)
	return unloaded
}

func (s *Set) visit(pid int, held bool) (unloaded, loading bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.wanted {
		if process, ok := s.tracker.Lookup(pid); ok {
			found, partly := s.raiseIn(process, w)
			unloaded, loading = unloaded || w.library && !found, loading || partly
			if held && found {
				for _, at := range s.tracker.TimesMapped(pid, w.file.Inode) {
					w.timely[at] = true
				}
			}
		}
	}
	return unloaded, loading
}

// run visits the processes that have changed.
func (s *Set) run() {
	due := map[int]time.Time{} // when to give up on each
	for {
		var again <-chan time.Time
		if len(due) > 0 {
			again = time.After(loadingPause)
		}
		select {
		case <-s.stop:
			return
		case <-s.changes.ready:
		case <-again:
		}
		for pid := range s.changes.take() {
			due[pid] = time.Now().Add(loadingTime)
		}
		for _, pid := range slices.Sorted(maps.Keys(due)) {
			if _, loading := s.visit(pid, false); !loading || time.Now().After(due[pid]) {
				delete(due, pid)
			}
		}
		s.forgetDead()
	}
}

// forgetDead bounds the memory of a long trace with many processes.
func (s *Set) forgetDead() {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := func() (n int) {
		for _, w := range s.wanted {
			n += len(w.raised)
		}
		return n
	}
	if count() <= s.sweep {
		return
	}
	live := map[uint64]bool{}
	for _, process := range s.tracker.Live() {
		live[process.Image] = true
	}
	for _, w := range s.wanted {
		for k := range w.raised {
			s.mark(w, k, live[k.image])
		}
	}
	s.sweep = 2*count() + 1024
}

func (s *Set) raiseIn(process process.Process, w *wanted) (found, loading bool) {
	loading, err := s.change(process, w, func(k word, value uint16) uint16 {
		ours := value != 0 && (w.raised[k] || process.Forked > w.since)
		found = true
		s.mark(w, k, true)
		if ours {
			return value
		}
		return value + 1
	})
	if err != nil {
		for late := range w.users {
			(*late)()
		}
		s.warn(fmt.Sprintf("a marker stays silent in process %d, since its semaphore cannot be raised: %v", process.PID, err))
	}
	return found, loading
}

// drop lowers a semaphore everywhere. The second round finds the children that were forked during the first.
func (s *Set) drop(w *wanted) (err error) {
	delete(s.wanted, w.target)
	s.changes.listen(len(s.wanted) > 0)
	done := map[uint64]bool{}
	for range 2 {
		for _, process := range s.tracker.Live() {
			if done[process.Image] {
				continue
			}
			done[process.Image] = true
			_, failure := s.change(process, w, func(k word, value uint16) uint16 {
				if value != 0 && (w.raised[k] || process.Forked > w.since) {
					s.mark(w, k, false)
					return value - 1
				}
				return value
			})
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("cannot lower a marker's semaphore in process %d: %w", process.PID, failure))
			}
		}
	}
	for k := range w.raised {
		s.mark(w, k, false)
	}
	return err
}

// change applies f to each instance of a semaphore in a process, unless that has gone.
func (s *Set) change(process process.Process, w *wanted, f func(word, uint16) uint16) (loading bool, err error) {
	sp := &space{dir: procfs.Dir(process.PID)}
	sp.regions, _ = procfs.Maps(process.PID)
	words, loading := sp.find(w.target, w.marker)
	if len(words) == 0 {
		return loading, nil
	}
	if sp.mem, err = os.OpenFile(sp.dir+"/mem", os.O_RDWR, 0); err == nil {
		defer sp.mem.Close()
		// The descriptor is bound to one address space. If no exec has come between, it is the one of the regions.
		if now, _ := s.tracker.Lookup(process.PID); now != process {
			return true, nil
		}
		for _, at := range words {
			err = errors.Join(err, sp.change(at, func(value uint16) uint16 { return f(word{process.PID, process.Image, at}, value) }))
		}
	}
	if gone(err) {
		err = nil
	}
	return loading, err
}
