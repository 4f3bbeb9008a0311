package runtime

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/textguard"
)

// lockedBackend is the trace's back end, if it has one, with the guard of its uprobes. The lock lets Halt and the watcher
// of files reach it between the trace's own calls. Only the trace's goroutine sets driver, open and text, so it may read
// those without the lock.
type lockedBackend struct {
	mu sync.Mutex
	// driver is that of the last back end that was opened, and has no name before that.
	driver *backend.Driver
	// open is nil until a probe is placed, and after Stop. placed has its points.
	open   backend.Backend
	placed map[backend.PointID]bool
	// text is set while the back end is one whose breakpoints are uprobes.
	text *textguard.Guard
	// refused has the points that were left out during the call of attach in progress.
	refused map[backend.PointID]error
	halted  bool
	// failure is that of halt, and is returned when the back end is closed.
	failure error
}

func (l *lockedBackend) isOpen() bool { return l.open != nil }

// adopt takes a back end that has just been opened. Text may be nil.
func (l *lockedBackend) adopt(driver *backend.Driver, opened backend.Backend, text *textguard.Guard) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.driver, l.open, l.text, l.placed = driver, opened, text, map[backend.PointID]bool{}
}

// confines reports whether only the traced processes get breakpoints of uprobes. The guard asks that during attach.
func (l *lockedBackend) confines() bool {
	confiner, ok := l.open.(backend.Confiner)
	return ok && confiner.Confines()
}

// watchMoves has the guard, if it can, report each mremap of code, even if no probe is in a program.
func (l *lockedBackend) watchMoves() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text != nil {
		_ = l.text.Unwatched() // it explains why
	}
}

func (l *lockedBackend) follow(pid int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.open.Follow(pid)
	if l.text != nil && err == nil {
		err = l.text.Follow(pid)
	}
	return err
}

// attach places points, and enters in refused those that the guard or the back end leaves out.
func (l *lockedBackend) attach(points []backend.Point, refused map[backend.PointID]error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.halted {
		return errStopped
	}
	l.refused = refused
	if l.text != nil {
		points, err = l.text.Attach(points)
	}
	if err == nil {
		err = l.open.Attach(points)
	}
	for _, p := range points {
		if err == nil {
			l.placed[p.ID] = true
		} else if l.text != nil {
			l.text.Detach([]backend.PointID{p.ID})
		}
	}
	return err
}

// refuse is backend.Config.Refused.
func (l *lockedBackend) refuse(id backend.PointID, cause error) { l.refused[id] = cause }

// detach removes those of some points that are placed. Any goroutine may call it.
func (l *lockedBackend) detach(ids []backend.PointID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.detachLocked(slices.DeleteFunc(slices.Clone(ids), func(id backend.PointID) bool { return !l.placed[id] }))
}

func (l *lockedBackend) detachLocked(ids []backend.PointID) error {
	if len(ids) == 0 {
		return nil
	}
	for _, id := range ids {
		delete(l.placed, id)
	}
	if l.text == nil {
		return l.open.Detach(ids)
	}
	err := l.text.Sync()
	l.text.Detach(ids)
	return errors.Join(err, l.open.Detach(ids), l.text.Detached())
}

// halt removes all points, and admits no more. Any goroutine may call it.
func (l *lockedBackend) halt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.halted = true
	l.failure = errors.Join(l.failure, l.detachLocked(slices.Sorted(maps.Keys(l.placed))))
}

// sync returns once every hit so far has been delivered, and the guard has given its bounds.
func (l *lockedBackend) sync() error {
	l.mu.Lock()
	err := l.open.Sync()
	l.mu.Unlock()
	return errors.Join(err, l.syncText())
}

// syncText is the guard's part of sync. Any goroutine may call it.
func (l *lockedBackend) syncText() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text == nil {
		return nil
	}
	return l.text.Sync()
}

func (l *lockedBackend) lost(id backend.PointID) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open.Lost(id)
}

func (l *lockedBackend) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.failure
	// A program that runs on needs the guard for as long as it has breakpoints.
	if lingerer, ok := l.open.(backend.Lingerer); ok && l.text != nil && l.text.HasSurvivors() {
		err = errors.Join(err, lingerer.AwaitRemoval())
	}
	err = errors.Join(err, l.open.Close())
	if l.text != nil {
		err = errors.Join(err, l.text.Close())
	}
	l.open, l.text, l.placed, l.failure = nil, nil, nil, nil
	return err
}

// offers reports whether the back end is open, and implements one of the optional interfaces.
func offers[Optional any](l *lockedBackend) bool {
	_, ok := l.open.(Optional)
	return ok
}

// using calls use under the lock, if the back end offers the interface that it takes.
func using[Optional any](l *lockedBackend, use func(Optional)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if optional, ok := l.open.(Optional); ok {
		use(optional)
	}
}
