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

// Attaching to a running process. The threads are seized one at a time while they create threads, fork, exec and exit.
// A breakpoint would kill any thread that is missed, so none is inserted until all are known to be traced.

// PTRACE_SEIZE blocks during an exec in the same process, and the exec waits until the other threads have been reaped.
// So PTRACE_O_TRACEEXIT is set only after the attach, and during it another goroutine reaps threads.
const (
	seizeOptions = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE |
		unix.PTRACE_O_TRACEVFORKDONE | unix.PTRACE_O_TRACEEXEC
	options = seizeOptions | unix.PTRACE_O_TRACEEXIT

	// maxRestarts bounds the attempts to attach to a process that keeps calling exec.
	maxRestarts = 1000
	// attachTimeout bounds the time spent on a process whose threads each start another and exit.
	attachTimeout = 30 * time.Second
)

// follow attaches to a running process.
func (t *tracer) follow(pid int) error {
	if t.processOf(pid) != nil {
		return nil
	}
	p, err := t.seizeWithVforkChildren(pid)
	if p == nil {
		return err
	}
	t.finishAttach(p)
	return nil
}

// finishAttach inserts the breakpoints of a process, once every thread that runs in its memory has been seized.
func (t *tracer) finishAttach(p *process) {
	if t.anyThread(func(th *thread) bool { return th.tid == th.pid && (t.usesFUSE || th.space == p.space) && th.mapsFUSE() }) {
		t.detachFUSEServers()
	}
	p.space.attaching, p.space.regions = false, nil // The update then reports every mapping as new.
	for _, th := range t.threads {
		if th.space != p.space || th.exiting {
			continue
		}
		t.usesUserfaultfd = t.usesUserfaultfd || procfs.HasRegionWith(th.tid, procfs.UffdMissing, procfs.UffdMinor, procfs.UffdWriteProtect)
		if t.update(th) {
			break
		}
	}
}

// seizeWithVforkChildren seizes a process, and the children that run in its memory while it waits in vfork.
func (t *tracer) seizeWithVforkChildren(pid int) (*process, error) {
	s := &attachment{pid: pid, dropped: map[int]bool{}, sleepers: map[int]bool{}, blocked: map[int]time.Time{}}
	if err := t.prepareAttach(s); err != nil {
		return nil, err
	}
	t.seizing = pid
	p, err := t.seizeAll(s)
	t.seizing = 0
	if err != nil {
		return nil, err
	}
	t.setAllOptions(pid)
	for _, child := range s.vforkChildren {
		if p == nil || t.processOf(child) != nil {
			continue
		}
		vforked, err := t.seizeWithVforkChildren(child)
		if err != nil && !isDead(child) {
			return nil, err
		}
		if vforked != nil && vforked.space != p.space { // It has called exec since.
			t.finishAttach(vforked)
		}
	}
	return p, nil
}

// prepareAttach deals with anything that would make PTRACE_SEIZE fail or block.
func (t *tracer) prepareAttach(s *attachment) error {
	for _, seen := range readTaskStatuses(s.pid) {
		if seen.tracer != 0 && seen.tracer != unix.Gettid() && procfs.Status(seen.tid, "TracerPid") != "0" {
			if err := t.takeOver(s.pid, seen.tid, procfs.ProcessOf(seen.tracer)); err != nil {
				return err
			}
		}
		s.sleepers[seen.tid] = seen.state == 'S' || seen.tracer != 0
		if seen.state == 'D' {
			if err := awaitSeizable(seen.tid); err != nil {
				return err
			}
			s.blocked[seen.tid] = time.Now()
		}
	}
	return nil
}

// awaitFirstStops waits for each seized thread to stop, unless it is in an uninterruptible sleep or in vfork.
func (t *tracer) awaitFirstStops(s *attachment) (err error) {
	p, looked := s.process, time.Now()
	for tid := range s.blocked {
		if th := t.threads[tid]; th != nil {
			t.noteUninterruptible(th)
		}
	}
	t.await(func(th *thread) bool {
		due := func() bool {
			return th.process == p && !th.vforking && (!th.hasStopped && !th.callKnown || !th.initialized)
		}
		if due() && time.Since(looked) > tick/2 {
			if sleepsInClone(th.tid) {
				t.findVforks(s)
			}
			switch since, ok := s.blocked[th.tid]; {
			case th.vforking || !isUninterruptible(th.tid) || t.noteUninterruptible(th):
				delete(s.blocked, th.tid)
			case !ok:
				s.blocked[th.tid] = time.Now()
			case time.Since(since) > uninterruptibleTimeout:
				err = errUninterruptible(th.tid, "what may be a fork or vfork whose child cannot be traced")
			}
			looked = time.Now()
		}
		return err == nil && due() && !p.space.hasEnded()
	})
	return err
}

// findVforks marks the threads that began to wait in vfork before they were seized. They cannot stop until their
// children exec or exit, but they will before they run any more code.
func (t *tracer) findVforks(s *attachment) {
	var waiting []*thread
	for _, th := range t.threads {
		if th.process == s.process && !th.hasStopped && !th.callKnown && sleepsInClone(th.tid) {
			waiting = append(waiting, th)
		}
	}
	if len(waiting) == 0 {
		return
	}
	var children []int
	for pid, parent := range procfs.Parents() {
		if parent == s.pid && SharesMemory(pid, waiting[0].tid) && !isTracee(pid) {
			children = append(children, pid)
		}
	}
	if len(children) < len(waiting) { // Some thread has not created its child yet.
		return
	}
	for _, th := range waiting {
		th.vforking = true
	}
	s.vforkChildren = append(s.vforkChildren, children...)
}

// attachment is the state of an attach to one process.
type attachment struct {
	pid int
	// process is nil until a thread has been seized.
	process *process
	// dropped holds the ids under which an earlier attempt may have left a thread seized.
	dropped map[int]bool
	// vforkChildren are the untraced children for which its threads wait in vfork.
	vforkChildren []int
	// sleepers holds the threads that were asleep when the attach began.
	sleepers map[int]bool
	// blocked records since when each thread has been in an uninterruptible sleep.
	blocked map[int]time.Time
}

// seizeAll seizes all the threads of a process. A fork or clone that is already under way makes a child that is not
// traced. So every thread must have stopped once before the list is complete and the memory may be changed.
func (t *tracer) seizeAll(s *attachment) (*process, error) {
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
		for p.space.hasEnded() && len(t.backlog) > 0 { // These stops belong to the program that has ended.
			t.handleNext()
		}
		switch now := t.processOf(pid); {
		case now != nil && now != p: // A seized thread has called exec.
			return p, nil
		case now != nil && !p.space.hasEnded() && (t.threads[pid] == nil || isTracee(pid)):
			found = found || !t.hasSeizedAll(pid)
			if found && time.Since(began) > attachTimeout {
				return nil, unix.EAGAIN
			}
		case restarts == maxRestarts:
			return nil, unix.EAGAIN
		default: // It has exited, or a thread that was not seized yet has called exec, which nothing reports.
			t.restartAttach(s)
			found, restarts = true, restarts+1
		}
	}
	if s.process == nil && isDead(pid) {
		return nil, unix.ESRCH
	}
	return s.process, nil
}

// hasSeizedAll reports whether every thread of a process is traced. The listing in /proc cannot prove that, since it
// may miss a thread that starts while it is read. The number of threads can, because a traced thread counts until the
// tracer reaps it. A kernel worker is sure to have counted if it was there both before and after.
func (t *tracer) hasSeizedAll(pid int) bool {
	var workers []int
	count := 0
	for tid := range newestFirst(pid) {
		if t.threads[tid] != nil || isTracee(tid) || tid == pid && isDead(pid) {
			count++
		} else if isKernelWorker(tid) {
			workers = append(workers, tid)
		}
	}
	total := procfs.Status(pid, "Threads")
	count += len(slices.DeleteFunc(workers, isDead))
	return total == "" || total == strconv.Itoa(count)
}

// newestFirst lists the threads of a process. The newest come first, since they are the most likely to exit soon.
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
func (t *tracer) seizeNew(s *attachment) (found bool, err error) {
	var claimed []stop
	// All are seized before any is stopped. An ignored signal for a stopped thread wakes another, which must be traced by then.
	var seized []*thread
	defer func() {
		for _, th := range seized {
			th.peekAgain()
			th.interrupt()
		}
	}()
	var progress atomic.Int64
	finish := t.reapInBackground(&progress)
	defer func() { finish(); t.backlog = append(claimed, t.backlog...) }()
	for tid := range newestFirst(s.pid) {
		progress.Add(1)
		if t.threads[tid] != nil || isKernelWorker(tid) {
			continue
		}
		var early call
		if s.sleepers[tid] {
			early = peekCall(tid)
			t.inheritDeadline(tid, &early)
		}
		// A thread that is already a tracee is new, and its parent will report it, unless an earlier attempt has left it seized.
		switch err := seize(tid); {
		case err == nil:
		case isDead(tid) || isTracee(tid) && !s.dropped[tid]:
			continue
		case !isTracee(tid):
			return found, err
		}
		if s.process == nil {
			s.process = t.newProcess(s.pid, t.spaceOf(s.pid, tid))
			s.process.space.attaching = true
			s.process.space.regions = s.process.space.readMaps() // The first stop may need them to inject a call.
		}
		th := t.addThread(tid, s.process)
		th.callKnown, th.call = false, early
		seized = append(seized, th)
		if first, stopped := t.earlyStops[tid]; stopped && s.dropped[tid] {
			delete(t.earlyStops, tid)
			claimed = append(claimed, first.stop)
		}
		found = true
	}
	return found, nil
}

// seize makes PTRACE_SEIZE. It retries after EPERM, which a leader gives that an exec has just replaced; the new leader
// has the same id and accepts.
func seize(tid int) (err error) {
	for range 3 {
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(tid), 0, seizeOptions, 0, 0)
		if errno == 0 {
			return nil
		}
		err = errno
		if !errors.Is(err, unix.EPERM) {
			break
		}
	}
	return err
}

// reapInBackground collects stops on another goroutine whenever progress stands still, which means that a PTRACE_SEIZE
// is blocked. Nothing else may use the backlog until finish has returned.
func (t *tracer) reapInBackground(progress *atomic.Int64) (finish func()) {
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

// restartAttach forgets the threads of a failed attempt.
func (t *tracer) restartAttach(s *attachment) {
	for tid, th := range t.threads {
		if th.process == s.process {
			s.dropped[tid] = true
			t.forgetThread(tid)
		}
	}
	s.process, s.dropped[s.pid] = nil, true
}

// setOptions gives a thread all the ptrace options. That fails unless it is stopped.
func (th *thread) setOptions() {
	th.hasOptions = ptrace(unix.PTRACE_SETOPTIONS, th.tid, options) == nil
}

// maySetOptions reports whether all the threads of a thread's process have been seized.
func (t *tracer) maySetOptions(th *thread) bool { return th.pid != t.seizing }

// setAllOptions gives all the ptrace options to the threads of a process. A thread in a system call gets them when the
// call ends.
func (t *tracer) setAllOptions(pid int) {
	lacking := map[*thread]bool{}
	for _, th := range t.threads {
		if th.pid == pid && !th.hasOptions && !th.inKernel() {
			th.setOptions()
			if !th.hasOptions {
				lacking[th] = true
				th.interrupt()
			}
		}
	}
	t.await(func(th *thread) bool { return lacking[th] && !th.hasOptions })
}

// isTracee reports whether the calling thread traces a thread.
func isTracee(tid int) bool { return procfs.Status(tid, "TracerPid") == strconv.Itoa(unix.Gettid()) }
