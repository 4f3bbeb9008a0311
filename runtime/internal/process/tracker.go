// Package process knows which processes are traced, and what each had mapped at each moment.
//
// A [Tracker] starts from /proc, and then learns of forks, execs and executable mappings from the kernel's perf
// side-band records, and of exits from a pidfd for each process. Without the privilege to hear the records it polls
// /proc, unless it is given [Tracker.Notice].
//
// The mappings outlast their process (history.go), so that [Tracker.SpaceAt] can place an address late. After records
// were lost, no earlier mapping is known to be there until /proc has shown it again (maps.go). A child may then have been
// orphaned unseen, and is waited for all the same (orphans.go). What /proc can show of descendants is in descendants.go.
package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/perf"
	"probescript/runtime/internal/procfs"
)

// Config has a tracker's callbacks. They run on any goroutine, and must neither block nor call the tracker.
type Config struct {
	// Changed is told of a traced process that is new, or has mapped a file.
	Changed func(pid int)
	// Emptied is told when the last traced process has exited.
	Emptied func()
	// Escaped, if set, is told of a traced process whose exec has made it undumpable, as that of a setuid program does.
	// The kernel has then taken its perf events, so that those it forks inherit none either.
	Escaped func(pid int)
	// Lost, if set, is told that records were lost, so that a file may have been mapped unseen. Unless watched, a
	// descendant may also outlive the processes that are known.
	Lost func(watched bool)
	Warn func(string)
}

// Process is a traced process, as it was when asked for.
type Process struct {
	PID int
	// Image numbers its address space. Each fork and exec gets a higher number.
	Image uint64
	// Forked is when that was copied from the parent's, on the clock of perf.Now; or 0 if it came from an exec.
	Forked uint64
	// Covered says that it was given to Cover, or forked by a process that was Covered by then.
	Covered bool
}

type process struct {
	pid     int
	key     int32 // in the epoll set
	pidfd   int
	command int    // the pid of the started command that it is, or descends from; else 0
	learned uint64 // records of a fork from before this time are not news
	image   *image
	// loading says that the last record about it was of an exec, or of the exit that comes within one, which sets stripped.
	loading, stripped bool
	// escaped says that it, or an ancestor before its fork, has lost its perf events since the last TakeEscaped.
	escaped bool
	// watched says that it was given a watch of its own by Follow.
	watched bool
	// covered is since when it has been Covered, or 0.
	covered uint64
}

// Tracker follows a set of processes and their descendants. Any goroutine may call it.
type Tracker struct {
	config  Config
	stream  *perf.Stream // nil without the privilege
	epoll   int
	stop    int // an eventfd, with the key 0
	stopped sync.WaitGroup

	mu          sync.Mutex
	everyone    bool
	stale       bool // records were lost since /proc was read
	live        map[int]*process
	byKey       map[int32]*process
	lastKey     int32
	history     history
	orphans     orphans
	descendants descendants
	// nextPoll is when the mappings of the covered processes are due to be read.
	nextPoll time.Time
}

// New returns a tracker of no process. The caller closes it.
func New(config Config) (*Tracker, error) {
	t := &Tracker{config: config, live: map[int]*process{}, byKey: map[int32]*process{}, history: newHistory()}
	var err error
	if t.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if t.stop, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err == nil {
		err = t.await(t.stop, 0)
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(t.epoll))
	}
	// Whatever keeps the stream from opening, polling is what is left.
	t.stream, _ = perf.NewStream(perf.Config{Mappings: true, Handle: t.handle, Warn: config.Warn})
	t.stopped.Go(t.watch)
	return t, nil
}

// Close releases the tracker. Only CatchUp and SpaceAt may be running, or follow.
func (t *Tracker) Close() error {
	_, err := unix.Write(t.stop, []byte{0: 1, 7: 0})
	t.stopped.Wait()
	if t.stream != nil {
		t.stream.Sync()
		err = errors.Join(err, t.stream.Close())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.everyone = false
	for _, p := range t.live {
		t.retire(p)
	}
	t.orphans.close()
	t.history.close()
	return errors.Join(err, unix.Close(t.stop), unix.Close(t.epoll))
}

// current calls f, locked, when all that has happened so far is known.
func (t *Tracker) current(f func()) { t.caughtUp(true, f) }

// caughtUp is current, but unless fresh is set, mappings that are polled may be out of date.
func (t *Tracker) caughtUp(fresh bool, f func()) {
	locked := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.stale || t.stream == nil {
			t.rescan(fresh)
		}
		f()
	}
	if t.stream == nil {
		locked()
		return
	}
	t.stream.Between(locked)
}

// Follow traces a running process and its descendants.
func (t *Tracker) Follow(pid int) (err error) {
	t.current(func() {
		if t.descendants.noteAncestors(pid); t.live[pid] == nil {
			err = t.discover(pid, 0)
		}
		t.descendants.unsettled = !t.discoverDescendants() || t.descendants.unsettled
		t.watchJoined()
	})
	t.completeAll()
	return err
}

// Own calls start, and traces the process that it returns and that one's descendants, as those that Terminate ends.
// However soon the process forks, the child is not missed.
func (t *Tracker) Own(start func() (pid int, err error)) (err error) {
	t.current(func() {
		var pid int
		if pid, err = start(); err == nil {
			t.descendants.noteAncestors(os.Getpid())
			t.descendants.ancestors[os.Getpid()] = true
			t.orphans.watchExits(pid, pid)
			err = t.discover(pid, pid)
		}
	})
	return err
}

// FollowEveryone traces every process but this one, until Narrow.
func (t *Tracker) FollowEveryone() {
	t.current(func() {
		if !t.everyone {
			t.everyone = true
			t.discoverDescendants()
		}
	})
	t.completeAll()
}

// Narrow undoes FollowEveryone, and leaves no process traced.
func (t *Tracker) Narrow() {
	t.current(func() {
		t.everyone = false
		for _, p := range t.live {
			t.retire(p)
		}
	})
}

// Live returns the traced processes that are not known to have exited, oldest image first.
func (t *Tracker) Live() (live []Process) {
	t.current(func() {
		for _, p := range t.live {
			live = append(live, p.describe())
		}
	})
	slices.SortFunc(live, func(a, b Process) int { return cmp.Compare(a.Image, b.Image) })
	return live
}

// Has reports whether Lookup knows a process.
func (t *Tracker) Has(pid int) bool {
	_, known := t.Lookup(pid)
	return known
}

// EverHad reports whether a process is traced, or was so when it exited.
func (t *Tracker) EverHad(pid int) (had bool) {
	t.current(func() { had = t.history.images[pid] != nil })
	return had
}

// Cover notes that a back end follows a process from now on, and so all that it forks.
func (t *Tracker) Cover(pid int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.live[pid]; p != nil && p.covered == 0 {
		p.covered = perf.Now()
	}
}

// Lookup returns one of the processes of Live.
func (t *Tracker) Lookup(pid int) (found Process, ok bool) {
	t.current(func() {
		if p := t.live[pid]; p != nil {
			found, ok = p.describe(), true
		}
	})
	return found, ok
}

// Empty reports whether all the traced processes have exited. It is cheap.
func (t *Tracker) Empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.live) == 0 && !t.hasOrphans(everyProcess)
}

func (p *process) describe() Process {
	return Process{p.pid, p.image.number, p.image.forked, p.covered != 0}
}

// handle takes a side-band record about any task of the machine.
func (t *Tracker) handle(r *perf.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	pid := int(r.PID)
	p := t.live[pid]
	// The kernel's pages for uprobes come with a process's first hit, and replace nothing.
	mapped := r.Kind == perf.Mmap && !strings.HasPrefix(r.Mapping.Path, "[uprobes")
	if p == nil && (mapped || r.Kind == perf.Exec || r.Kind == perf.Fork && r.PID != r.Parent) {
		t.history.passOver(pid, r.Time)
	}
	switch {
	case r.Kind == perf.Lost:
		t.stale = true
		t.history.lose(gap{r.Time, r.Until})
		if t.config.Lost != nil && (t.everyone || len(t.live) > 0) {
			t.config.Lost(t.everyone || !t.orphans.unwatched)
		}
	case r.Kind == perf.Fork && r.PID != r.Parent && (p == nil || r.Time > p.learned):
		if p != nil {
			t.retire(p) // Its pid has a new bearer.
		}
		t.forked(pid, t.live[int(r.Parent)], r.Time)
	case p == nil:
	case r.Kind == perf.Exec:
		p.image, p.loading, p.stripped = t.history.exec(p.image, r.Time), true, false
	case r.Kind == perf.Exit:
		p.stripped = p.loading && r.TID == r.PID
	case r.Kind == perf.Mmap:
		if p.stripped {
			t.escape(p)
		}
		p.loading, p.stripped = false, false
		m := r.Mapping
		t.history.add(p.image, r.Time, procfs.Region{
			Start: m.Start, End: m.End, Offset: m.Offset, Executable: true,
			File: procfs.FileID{Device: m.Device, Inode: m.Inode}, Name: procfs.TrimDeleted(m.Path),
		})
		if m.Inode != 0 {
			t.config.Changed(pid)
		}
	}
}

// escape takes a process that has lost its perf events.
func (t *Tracker) escape(p *process) {
	if p.image.secure = true; t.everyone {
		return
	}
	p.escaped, p.covered = true, 0
	t.orphans.watchExits(p.command, p.pid)
	if t.config.Escaped != nil {
		t.config.Escaped(p.pid)
	}
}

// TakeEscaped returns the processes that Config.Escaped was told of since the last call, and all they have forked since.
func (t *Tracker) TakeEscaped() (pids []int) {
	t.current(func() {
		for _, p := range t.live {
			if p.escaped {
				pids, p.escaped = append(pids, p.pid), false
			}
		}
	})
	return pids
}

// Notice takes the place of the side-band records, where there are none, for a process that is stopped: it was just
// forked by parent, if that is not 0, or has called exec, or else has mapped or unmapped code.
func (t *Tracker) Notice(pid, parent int, exec bool) {
	if t.stream != nil {
		if parent == 0 && !exec { // There are no records of munmap and mremap.
			t.current(func() {
				if p := t.live[pid]; p != nil {
					t.poll(p)
				}
			})
		}
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch p, now := t.live[pid], perf.Now(); {
	case p == nil:
		if t.forked(pid, t.live[parent], now); t.live[pid] != nil {
			t.live[pid].covered = now
		}
	case parent == 0:
		if exec {
			p.image = t.history.exec(p.image, now)
		}
		t.poll(p)
	default: // /proc has shown it first.
		p.covered = now
	}
}

func (t *Tracker) forked(pid int, parent *process, at uint64) {
	if pid == 0 || parent == nil && !t.everyone {
		return
	}
	if parent == nil {
		parent = &process{}
	}
	p, err := t.add(pid, parent.command, at)
	if err != nil {
		t.config.Warn(err.Error())
		return
	}
	p.image, p.escaped = t.history.fork(pid, parent.image, at), parent.escaped
	if parent.covered != 0 && parent.covered < at {
		p.covered = at
	}
	t.config.Changed(pid)
}

// discover adds a process whose fork was not heard. Where there are records, its mappings are yet to be read.
func (t *Tracker) discover(pid, command int) error {
	p, err := t.add(pid, command, perf.Now())
	if err != nil {
		return err
	}
	if p.image = t.history.begin(pid, t.history.unchangedSince(pid, p.learned)); t.stream == nil {
		t.poll(p)
	}
	return nil
}

// rescan catches up from /proc.
func (t *Tracker) rescan(fresh bool) {
	t.stale = false
	if t.stream == nil {
		t.pollAll(fresh)
	}
	for _, p := range t.live {
		if t.stream != nil && beganAfter(p.pid, p.learned) {
			t.retire(p) // Its pid has a new bearer, whom its pidfd may name too.
		}
	}
	if (len(t.live) > 0 || t.everyone) && !t.discoverDescendants() && !t.everyone {
		t.descendants.unsettled = true
	}
}

// beganAfter reports whether the process that has a pid now is sure to have begun after a time.
func beganAfter(pid int, at uint64) bool {
	return procfs.IsYounger(pid, time.Duration(perf.Now()-at))
}

func (t *Tracker) add(pid, command int, learned uint64) (*process, error) {
	t.lastKey = t.lastKey%(1<<30) + 1
	fd, err := t.awaitExit(pid, t.lastKey)
	if err != nil {
		return nil, fmt.Errorf("cannot watch process %d for its exit: %w", pid, err)
	}
	p := &process{pid: pid, key: t.lastKey, pidfd: fd, command: command, learned: learned}
	t.live[pid], t.byKey[p.key] = p, p
	return p, nil
}

func (t *Tracker) retire(p *process) {
	// A child between its fork and exec may hold a copy, so closing alone would leave it in the set.
	_ = unix.EpollCtl(t.epoll, unix.EPOLL_CTL_DEL, p.pidfd, nil)
	_ = unix.Close(p.pidfd)
	delete(t.live, p.pid)
	delete(t.byKey, p.key)
	t.history.end(p.image)
	if len(t.live) == 0 {
		t.config.Emptied()
	}
}
