// Package tracer is the process that traces for the ptrace back end. Any program that imports it becomes one when it
// is run under [Name].
//
// It is a process of its own because a tracer that is killed leaves breakpoints that kill the program. This one
// outlives its parent to take them out (leave.go), and to see restarted calls to their end (linger.go, handover.go).
//
// One thread makes every ptrace call. It seizes processes (seize.go), waits for stops (stops.go), and between them
// obeys requests. Each address space has its breakpoints and semaphores (space.go), which follow its mappings
// (regions.go, update.go, moved.go). At a hit the plans are interpreted (hit.go), and the thread is moved past the instruction, if
// need be through a copy of it (detour.go) or in place (inplace.go).
//
// Threads also stop at each system call (syscall.go), so that the program can be kept from noticing. What a hit does to
// its SIGTRAP is undone (trap.go), calls that were interrupted go on (restart.go), and none is injected that a seccomp
// filter forbids (seccomp.go). Where breakpoints would do harm they are lifted (lift.go), or the process is let go
// (debugger.go, privileges.go), and the points are reported as inexact (inexact.go). What depends on the CPU is in the
// tables of kernel.go, calls.go, x86.go and arm.go, and in package step.
//
// A ptrace request on a stopped thread fails only if the thread was killed meanwhile, which the next wait reports
// (ptrace(2), "Death under ptrace"). So most errors need no handling.
package tracer

import (
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

// tick bounds each wait, so that what sends no report is noticed: a thread that died unseen, or an unclaimed child.
const tick = 100 * time.Millisecond

type tracer struct {
	out      *reporter
	requests chan *Request // nil asks it to leave

	points map[procfs.FileID]map[addr.Offset][]*Point // at each instruction, in order
	// atReturn counts those of them that are AtReturn.
	atReturn int
	// originals are what breakpoints have ever replaced.
	originals map[procfs.FileID]map[addr.Offset]Original
	segments  map[procfs.FileID][]Segment
	// selfChecks are those of the files that have points in checked code.
	selfChecks map[procfs.FileID]*SelfCheck

	threads map[int]*thread
	spaces  spaceIndex
	// seizing is the process whose threads are being seized, or 0.
	seizing int
	// unclaimed are new threads that have stopped before the thread that made them did.
	unclaimed map[int]arrival
	backlog   []stop
	// waits counts the waits that blocked.
	waits int
	// chores must not be done while the handling of some stop awaits others.
	chores []func()
	// rung says that ring was called, and wake interrupts the tracer's wait.
	rung   atomic.Bool
	wake   func()
	clocks schedClocks
	// paging says that some process uses userfaultfd, perhaps for another.
	paging bool
	// fuse says that some process has ever mapped a file on FUSE.
	fuse bool
	// inexact are the points that have been reported so, and unseen is why some process is not probed at all.
	inexact map[backend.PointID]bool
	unseen  string
	// holding are the threads that wait for the consumer, oldest first, once for each hold.
	holding []*thread
	// clock counts the changes to any memory, so that a fork can be placed among them.
	clock   uint64
	leaving bool
	// ended says that a signal has asked it to exit.
	ended atomic.Bool
	// background says that it lingers after the trace, and replaced that an heir waits for it to exit.
	background, replaced bool
	mailbox              *mailbox
	// legacies are by thread.
	legacies map[int]legacy
	warned   map[string]bool
	machine  machine
	record   []byte
}

func init() {
	host = findHost()
	if len(os.Args) == 1 && os.Args[0] == Name {
		os.Exit(serve())
	}
}

func serve() (status int) {
	runtime.LockOSThread()
	_ = os.WriteFile("/proc/self/comm", []byte("ptrace-backend"), 0) // so that a kill by name spares it
	t := &tracer{
		out:      newReporter(os.NewFile(4, "reports"), os.NewFile(5, "receipts")),
		requests: make(chan *Request, 1),
		points:   map[procfs.FileID]map[addr.Offset][]*Point{}, originals: map[procfs.FileID]map[addr.Offset]Original{},
		segments: map[procfs.FileID][]Segment{}, selfChecks: map[procfs.FileID]*SelfCheck{},
		spaces: spaceIndex{compare: compareSpaces}, legacies: map[int]legacy{},
		clocks: schedClocks{}, inexact: map[backend.PointID]bool{},
		threads: map[int]*thread{}, unclaimed: map[int]arrival{}, warned: map[string]bool{},
	}
	t.listen(os.NewFile(3, "requests"))
	defer func() {
		if failure := recover(); failure != nil {
			t.warn("the tracing process failed, which is a bug: %v", failure)
			status = 1
		}
		t.leave()
		t.out.flush()
	}()
	for {
		if len(t.requests) == 0 && t.turn() {
			continue
		}
		request := <-t.requests
		if request == nil {
			return 0
		}
		done := Report{Done: true}
		if err := t.obey(request); err != nil && !errors.As(err, &done.Errno) {
			done.Refusal = err.Error()
		}
		t.out.send(&done)
	}
}

// turn does a chore or handles a stop. It reports false if there is nothing to wait for.
func (t *tracer) turn() bool {
	if len(t.chores) == 0 {
		return t.handleNext()
	}
	chore := t.chores[0]
	t.chores = t.chores[1:]
	chore()
	return true
}

func (t *tracer) schedule(chore func()) { t.chores = append(t.chores, chore) }

// meanwhile handles stops while another goroutine does work for a parked thread. The work may thus wait for a traced
// process, as any use of a FUSE file system may. It reports false if the thread has gone first.
func (t *tracer) meanwhile(th *thread, work func()) bool {
	var done atomic.Bool
	go func() {
		work()
		done.Store(true)
		t.ring()
	}()
	t.await(func(other *thread) bool { return other == th && !done.Load() })
	return done.Load() && th.tid != nobody && !th.exiting
}

// ring ends the tracer's wait from another goroutine, as when an alarm is due.
func (t *tracer) ring() {
	began := time.Now()
	for t.rung.Store(true); t.rung.Load() && time.Since(began) < tick; time.Sleep(200 * time.Microsecond) {
		t.wake()
	}
}

// listen starts the goroutines that interrupt the calling thread's wait: for a request, a signal to end, or a tick.
func (t *tracer) listen(requests *os.File) {
	// Go's handler of SIGURG does no harm, but it is installed with SA_RESTART.
	var action struct{ handler, flags, restorer, mask uint64 }
	const restart = 0x10000000
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGURG), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	action.flags &^= restart
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGURG), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
	pid, tid := os.Getpid(), unix.Gettid()
	interrupt := func() { _ = unix.Tgkill(pid, tid, unix.SIGURG) }
	t.wake = interrupt
	post := func(r *Request) {
		// An interrupt that comes just before the wait begins is lost.
		for t.requests <- r; len(t.requests) > 0; time.Sleep(200 * time.Microsecond) {
			interrupt()
		}
	}
	go func() {
		for decoder := gob.NewDecoder(requests); ; {
			r := new(Request)
			if decoder.Decode(r) != nil {
				post(nil)
				return
			}
			post(r)
		}
	}()
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	go func() {
		<-ended
		t.ended.Store(true)
		post(nil)
	}()
	go func() {
		for range time.Tick(tick) {
			interrupt()
		}
	}()
}

func (t *tracer) obey(r *Request) error {
	if r.Follow != 0 {
		return t.follow(r.Follow)
	}
	t.release(r.Release)
	t.auditAll()
	maps.Copy(t.segments, r.Segments)
	for i := range r.Attach {
		p := &r.Attach[i]
		if t.points[p.File] == nil {
			t.points[p.File] = map[addr.Offset][]*Point{}
		}
		t.points[p.File][p.Offset] = append(t.points[p.File][p.Offset], p)
		t.noteOriginal(p.File, p.Offset, p.Original)
		if p.AtReturn {
			t.atReturn++
		}
		if t.unseen != "" {
			t.doubt(p.ID, t.unseen)
		}
	}
	if r.Detach != nil {
		t.detach(r.Detach)
	}
	if r.Attach != nil || r.Detach != nil {
		t.findSelfChecks()
		t.updateAll()
	}
	return nil
}

func (t *tracer) noteOriginal(file procfs.FileID, offset addr.Offset, o Original) {
	if t.originals[file] == nil {
		t.originals[file] = map[addr.Offset]Original{}
	}
	t.originals[file][offset] = o
}

func (t *tracer) detach(ids []backend.PointID) {
	gone := map[backend.PointID]bool{}
	for _, id := range ids {
		gone[id] = true
	}
	goes := func(p *Point) bool {
		if gone[p.ID] && p.AtReturn {
			t.atReturn--
		}
		return gone[p.ID]
	}
	for _, inFile := range t.points {
		for offset, points := range inFile {
			if inFile[offset] = slices.DeleteFunc(points, goes); len(inFile[offset]) == 0 {
				delete(inFile, offset)
			}
		}
	}
	for _, th := range t.threads {
		maps.DeleteFunc(th.slots, func(site backend.PointID, _ plan.Slots) bool { return gone[site] })
		th.calls = slices.DeleteFunc(th.calls, func(c awaited) bool { return gone[c.point.ID] })
	}
}

// updateAll updates each address space once.
func (t *tracer) updateAll() {
	done := map[*space]bool{}
	for _, th := range t.threads {
		if !done[th.space] && !th.exiting {
			done[th.space] = t.update(th)
		}
	}
}

// warn tells the user, once, and no more than a screenful.
func (t *tracer) warn(format string, args ...any) {
	const most = 20
	if text := fmt.Sprintf(format, args...); !t.warned[text] && len(t.warned) < most {
		t.warned[text] = true
		t.out.send(&Report{Warning: text})
	}
}
