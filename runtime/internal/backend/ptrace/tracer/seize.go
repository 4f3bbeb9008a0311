package tracer

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// PTRACE_SEIZE waits for an exec of the same process, and that waits until the other threads have exited and been
// reaped. So while a process is being seized its threads do not stop at their exit, and another thread reaps them.
const (
	seizeOptions = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE |
		unix.PTRACE_O_TRACEVFORKDONE | unix.PTRACE_O_TRACEEXEC
	options = seizeOptions | unix.PTRACE_O_TRACEEXIT

	// maxRestarts bounds the fresh starts on a process that keeps calling exec.
	maxRestarts = 1000
	// seizePatience bounds the chase after threads that each start another and exit.
	seizePatience = 30 * time.Second
)

// follow traces a running process.
func (t *tracer) follow(pid int) error {
	if t.processOf(pid) != nil {
		return nil
	}
	p, err := t.seizeFamily(pid)
	if p == nil {
		return err
	}
	t.admit(p)
	return nil
}

// admit gives its breakpoints to a process, once all that run in its memory have been seized.
func (t *tracer) admit(p *process) {
	if t.anyThread(func(th *thread) bool { return th.tid == th.pid && (t.fuse || th.space == p.space) && th.mapsFUSE() }) {
		t.letFUSEServersGo()
	}
	p.space.unsafe, p.space.regions = false, nil // so that the update reports them
	for _, th := range t.threads {
		if th.space != p.space || th.exiting {
			continue
		}
		if t.paging = t.paging || hasUserFaults(th.tid); t.update(th) {
			break
		}
	}
}

// seizeFamily seizes a process, and the children that run in its memory while it waits in vfork.
func (t *tracer) seizeFamily(pid int) (*process, error) {
	s := &seizure{pid: pid, dropped: map[int]bool{}, sleepers: map[int]bool{}, blocked: map[int]time.Time{}}
	if err := t.prepare(s); err != nil {
		return nil, err
	}
	t.seizing = pid
	p, err := t.seizeAll(s)
	t.seizing = 0
	if err != nil {
		return nil, err
	}
	t.equipAll(pid)
	for _, child := range s.borrowers {
		if p == nil || t.processOf(child) != nil {
			continue
		}
		borrower, err := t.seizeFamily(child)
		if err != nil && !isDead(child) {
			return nil, err
		}
		if borrower != nil && borrower.space != p.space { // It has called exec since.
			t.admit(borrower)
		}
	}
	return p, nil
}

// prepare deals with what would make PTRACE_SEIZE fail or block.
func (t *tracer) prepare(s *seizure) error {
	for _, seen := range survey(s.pid) {
		if seen.tracer != 0 && seen.tracer != unix.Gettid() && procfs.Status(seen.tid, "TracerPid") != "0" {
			if err := t.takeOver(s.pid, seen.tid, procfs.ProcessOf(seen.tracer)); err != nil {
				return err
			}
		}
		if s.sleepers[seen.tid] = seen.state == 'S' || seen.tracer != 0; seen.state == 'D' {
			if err := awaitSeizable(seen.tid); err != nil {
				return err
			}
			s.blocked[seen.tid] = time.Now()
		}
	}
	return nil
}

// awaitFirstStops waits for each thread that has been seized, unless it is stuck or in a vfork.
func (t *tracer) awaitFirstStops(s *seizure) (err error) {
	p, looked := s.process, time.Now()
	for tid := range s.blocked {
		if th := t.threads[tid]; th != nil {
			t.noteStuck(th)
		}
	}
	t.await(func(th *thread) bool {
		due := func() bool { return th.process == p && !th.vforking && (!th.seen && !th.watched || !th.greeted) }
		if due() && time.Since(looked) > tick/2 {
			if sleepsInClone(th.tid) {
				t.findVforks(s)
			}
			switch since, ok := s.blocked[th.tid]; {
			case th.vforking || !isUninterruptible(th.tid) || t.noteStuck(th):
				delete(s.blocked, th.tid)
			case !ok:
				s.blocked[th.tid] = time.Now()
			case time.Since(since) > stuckPatience:
				err = errUninterruptible(th.tid, "what may be a fork or vfork whose child cannot be traced")
			}
			looked = time.Now()
		}
		return err == nil && due() && !p.space.hasEnded()
	})
	return err
}

// findVforks marks the threads that began to wait in vfork before they were seized. They cannot stop until their
// children let them, but do so before they run any more code.
func (t *tracer) findVforks(s *seizure) {
	var waiting []*thread
	for _, th := range t.threads {
		if th.process == s.process && !th.seen && !th.watched && sleepsInClone(th.tid) {
			waiting = append(waiting, th)
		}
	}
	if len(waiting) == 0 {
		return
	}
	var children []int
	for pid, parent := range procfs.Parents() {
		if parent == s.pid && SharesMemory(pid, waiting[0].tid) && !isOurs(pid) {
			children = append(children, pid)
		}
	}
	if len(children) < len(waiting) { // One has yet to make its child.
		return
	}
	for _, th := range waiting {
		th.vforking = true
	}
	s.borrowers = append(s.borrowers, children...)
}

// seizure is an attempt on all the threads of a process.
type seizure struct {
	pid int
	// process is nil until a thread has been seized.
	process *process
	// dropped are the ids under which an earlier attempt may have left a thread seized.
	dropped map[int]bool
	// borrowers are the untraced children for which its threads wait in vfork.
	borrowers []int
	// sleepers are the threads that were asleep at first.
	sleepers map[int]bool
	// blocked says since when threads have been in uninterruptible waits.
	blocked map[int]time.Time
}

// seizeAll seizes all the threads of a process. A fork or clone that is under way at that moment makes a child that is
// not traced, so each thread must have stopped once before the list is complete and the memory may change.
func (t *tracer) seizeAll(s *seizure) (*process, error) {
	pid := s.pid
	for found, restarts, began := true, 0, time.Now(); found; {
		var err error
		if found, err = t.seizeNew(s); err != nil {
			return nil, err
		}
		p := s.process
		if p == nil {
			break
		}
		if err = t.awaitFirstStops(s); err != nil {
			return nil, err
		}
		for p.space.hasEnded() && len(t.backlog) > 0 { // they are no stops of the next program
			t.handleNext()
		}
		switch now := t.processOf(pid); {
		case now != nil && now != p: // A seized thread has called exec.
			return p, nil
		case now != nil && !p.space.hasEnded() && (t.threads[pid] == nil || isOurs(pid)):
			if found = found || !t.hasSeizedAll(pid); found && time.Since(began) > seizePatience {
				return nil, unix.EAGAIN
			}
		case restarts == maxRestarts:
			return nil, unix.EAGAIN
		default: // It has exited, or a thread that was not seized yet has called exec, which nothing reports.
			t.restart(s)
			found, restarts = true, restarts+1
		}
	}
	if s.process == nil && isDead(pid) {
		return nil, unix.ESRCH
	}
	return s.process, nil
}

// hasSeizedAll reports whether no thread of a process is untraced. A list of the threads cannot show that, since it may
// lack one that was started while it was read. Their number can: one that is traced counts until the tracer reaps it.
func (t *tracer) hasSeizedAll(pid int) bool {
	count := 0
	for tid := range newestFirst(pid) {
		if t.threads[tid] != nil || isOurs(tid) || tid == pid && isDead(pid) {
			count++
		}
	}
	total := procfs.Status(pid, "Threads")
	return total == "" || total == strconv.Itoa(count)
}

// newestFirst lists the threads of a process, with the least delay for those that may not last.
func newestFirst(pid int) iter.Seq[int] {
	return func(yield func(int) bool) {
		dir, err := os.Open(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			return
		}
		defer dir.Close()
		names, _ := dir.Readdirnames(0)
		for _, name := range slices.Backward(names) {
			if tid, _ := strconv.Atoi(name); !yield(tid) {
				return
			}
		}
	}
}

// seizeNew seizes and interrupts the threads that are not known yet, and reports whether there were any.
func (t *tracer) seizeNew(s *seizure) (found bool, err error) {
	var claimed []stop
	// A signal for a stopped thread goes to another, which must be traced by then in case the program ignores it.
	var seized []*thread
	defer func() {
		for _, th := range seized {
			th.peekAgain()
			th.interrupt()
		}
	}()
	var progress atomic.Int64
	finish := t.collectMeanwhile(&progress)
	defer func() { finish(); t.backlog = append(claimed, t.backlog...) }()
	for tid := range newestFirst(s.pid) {
		if progress.Add(1); t.threads[tid] != nil {
			continue
		}
		var early call
		if s.sleepers[tid] {
			early = peekCall(tid)
			t.inherit(tid, &early)
		}
		// One that this thread traces already is a new one, whose parent has yet to report it, unless it was dropped.
		switch err := seize(tid); {
		case err == nil:
		case isDead(tid) || isOurs(tid) && !s.dropped[tid]:
			continue
		case !isOurs(tid):
			return found, err
		}
		if s.process == nil {
			s.process = t.newProcess(s.pid, t.spaceOf(s.pid, tid))
			s.process.space.unsafe = true
			s.process.space.regions = s.process.space.readMaps() // for its first stop
		}
		th := t.add(tid, s.process)
		th.watched, th.call = false, early
		seized = append(seized, th)
		if first, stopped := t.unclaimed[tid]; stopped && s.dropped[tid] {
			delete(t.unclaimed, tid)
			claimed = append(claimed, first.stop)
		}
		found = true
	}
	return found, nil
}

// seize tries more than once, since a leader that an exec has just replaced is refused, and its heir is not.
func seize(tid int) (err error) {
	for range 3 {
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(tid), 0, seizeOptions, 0, 0)
		if errno == 0 {
			return nil
		}
		if err = errno; !errors.Is(err, unix.EPERM) {
			break
		}
	}
	return err
}

// collectMeanwhile fills the backlog from another thread, whenever a count stands still. Nothing else may touch the
// backlog until finish has returned.
func (t *tracer) collectMeanwhile(progress *atomic.Int64) (finish func()) {
	done := make(chan struct{})
	var collector sync.WaitGroup
	collector.Go(func() {
		for seen := int64(-1); ; {
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
				if calls := progress.Load(); calls == seen {
					for progress.Load() == seen && t.collect(-1, unix.WNOHANG) == nil {
						continue
					}
				} else {
					seen = calls
				}
			}
		}
	})
	return func() { close(done); collector.Wait() }
}

// restart forgets the threads of an attempt.
func (t *tracer) restart(s *seizure) {
	for tid, th := range t.threads {
		if th.process == s.process {
			s.dropped[tid] = true
			t.drop(tid)
		}
	}
	s.process, s.dropped[s.pid] = nil, true
}

// equip gives a thread all the options, if it is stopped.
func (th *thread) equip() { th.equipped = request(unix.PTRACE_SETOPTIONS, th.tid, options) == nil }

// mayEquip reports whether no thread of its process is still to be seized.
func (t *tracer) mayEquip(th *thread) bool { return th.pid != t.seizing }

// equipAll gives all the options to the threads of a process. One that is in a system call gets them at its end.
func (t *tracer) equipAll(pid int) {
	lacking := map[*thread]bool{}
	for _, th := range t.threads {
		if th.pid == pid && !th.equipped && !th.inKernel() {
			if th.equip(); !th.equipped {
				lacking[th] = true
				th.interrupt()
			}
		}
	}
	t.await(func(th *thread) bool { return lacking[th] && !th.equipped })
}

// isOurs reports whether the calling thread traces one.
func isOurs(tid int) bool { return procfs.Status(tid, "TracerPid") == strconv.Itoa(unix.Gettid()) }
