package runtime

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/process"
	"probescript/runtime/internal/textguard"
)

// Halt takes the probes out of the processes, for good, and then terminates the commands as Close does. Unlike the
// other methods it may be called from any goroutine, and so serves when the one that takes the events is blocked.
// That one must still call Close.
func (t *Trace) Halt() {
	t.lock.halt()
	t.terminating.Store(true)
	t.owner.terminate()
}

// commandOwner lets Halt reach the commands between their start and Close.
type commandOwner struct {
	sync.Mutex
	tracker *process.Tracker // nil outside that time
}

// set waits for a termination in progress, so that no command gets SIGTERM twice.
func (o *commandOwner) set(tracker *process.Tracker) {
	o.Lock()
	defer o.Unlock()
	o.tracker = tracker
}

func (o *commandOwner) terminate() {
	o.Lock()
	defer o.Unlock()
	if o.tracker != nil {
		_ = o.tracker.Terminate(grace) // Close names the survivors
	}
}

// backendLock lets Halt reach the back end between the trace's own calls to it.
type backendLock struct {
	sync.Mutex
	// open is nil while there is no back end, and placed has its points.
	open   backend.Backend
	placed map[backend.PointID]bool
	// text is set while the back end is one whose breakpoints are uprobes.
	text   *textguard.Guard
	halted bool
	// failure is Halt's, and is returned when the back end is closed.
	failure error
}

func (l *backendLock) halt() {
	l.Lock()
	defer l.Unlock()
	if l.halted = true; len(l.placed) > 0 {
		l.failure = l.detach(slices.Sorted(maps.Keys(l.placed)))
	}
}

func (l *backendLock) detach(ids []backend.PointID) error {
	for _, id := range ids {
		delete(l.placed, id)
	}
	err := l.syncText()
	if l.text != nil {
		l.text.Detach(ids)
	}
	return errors.Join(err, l.open.Detach(ids))
}

func (l *backendLock) syncText() error {
	if l.text == nil {
		return nil
	}
	return l.text.Sync()
}

// guard returns the back end with each of its methods locked. It is a backend.Tallier or a releaser if that is.
func (l *backendLock) guard(b backend.Backend, text *textguard.Guard) backend.Backend {
	l.Lock()
	defer l.Unlock()
	l.open, l.text, l.placed = b, text, map[backend.PointID]bool{}
	switch b := b.(type) {
	case backend.Tallier:
		return lockedTallier{locked{l}, b}
	case releaser:
		return lockedReleaser{locked{l}, b}
	}
	return locked{l}
}

// releaser is a back end that asks backend.Config.Hold.
type releaser interface{ Release(count int) error }

type locked struct{ *backendLock }

func (l locked) Follow(pid int) error {
	l.Lock()
	defer l.Unlock()
	err := l.open.Follow(pid)
	if l.text != nil && err == nil {
		err = l.text.Follow(pid)
	}
	return err
}

func (l locked) Attach(points []backend.Point) error {
	l.Lock()
	defer l.Unlock()
	if l.halted {
		return errStopped
	}
	var err error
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

func (l locked) Detach(ids []backend.PointID) error {
	l.Lock()
	defer l.Unlock()
	return l.detach(ids)
}

func (l locked) Sync() error {
	l.Lock()
	defer l.Unlock()
	return errors.Join(l.open.Sync(), l.syncText())
}

func (l locked) Lost(id backend.PointID) uint64 {
	l.Lock()
	defer l.Unlock()
	return l.open.Lost(id)
}

func (l locked) Close() error {
	l.Lock()
	defer l.Unlock()
	err := errors.Join(l.failure, l.open.Close())
	if l.text != nil {
		err = errors.Join(err, l.text.Close())
	}
	l.open, l.text, l.placed, l.failure = nil, nil, nil, nil
	return err
}

type lockedTallier struct {
	locked
	tallier backend.Tallier
}

func (l lockedTallier) Collect(each func(backend.Tallied)) error {
	l.Lock()
	defer l.Unlock()
	return l.tallier.Collect(each)
}

func (l lockedTallier) Recall(probe backend.PointID) {
	l.Lock()
	defer l.Unlock()
	l.tallier.Recall(probe)
}

type lockedReleaser struct {
	locked
	releaser releaser
}

func (l lockedReleaser) Release(count int) error {
	l.Lock()
	defer l.Unlock()
	return l.releaser.Release(count)
}
