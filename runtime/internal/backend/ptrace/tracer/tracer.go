package tracer

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

// tick is the longest that the tracer blocks in wait4. It then looks for what no stop reports: a thread that died
// unseen, or a child whose parent was killed before it could report the fork.
const tick = 100 * time.Millisecond

// tracer is the state of the tracing process. Only the thread that makes the ptrace requests uses it, apart from the
// atomic fields.
type tracer struct {
	out      *reporter
	requests chan *Request // nil ends the trace

	points map[procfs.FileID]map[addr.Offset][]*Point // at each instruction, in order
	// returnPoints counts the points that are AtReturn.
	returnPoints int
	// originals holds the code that any breakpoint has replaced, also after its point is detached.
	originals map[procfs.FileID]map[addr.Offset]Original
	segments  map[procfs.FileID][]Segment
	// selfChecks has an entry for each file that hashes code in which it has points.
	selfChecks map[procfs.FileID]*SelfCheck

	threads map[int]*thread
	spaces  spaceIndex
	// seizing is the process whose threads are being attached, or 0.
	seizing int
	// earlyStops holds the first stops of new threads whose parents have not reported the clone yet.
	earlyStops map[int]earlyStop
	// backlog holds the stops that wait4 has reported and that have not been handled yet.
	backlog []stop
	// waits counts the calls of wait4 that could block.
	waits int
	// tasks are run by the main loop. They wait for other threads to stop, so they cannot run inside the handler of a
	// stop.
	tasks []func()
	// wakeupPending is set by wakeUp, and cleared when the tracing thread has noticed it.
	wakeupPending atomic.Bool
	// interruptWait makes the tracing thread's wait4 fail with EINTR.
	interruptWait func()
	clocks        schedClocks
	// usesUserfaultfd is set once any process uses userfaultfd, which it may do on behalf of another.
	usesUserfaultfd bool
	// usesFUSE is set once any process has mapped a file on FUSE.
	usesFUSE bool
	// inexact holds the points that have been reported as inexact.
	inexact map[backend.PointID]bool
	// whyUnprobed is the reason why some process runs without probes, or "".
	whyUnprobed string
	// consumerHolds has one entry for each time that the consumer has asked to keep a thread stopped, oldest first.
	consumerHolds []*thread
	// generation counts the tracer's changes to the memory of any process, so that a fork can be ordered among them.
	generation uint64
	// ending is set once the trace has ended.
	ending bool
	// terminated is set once a signal has asked the tracer to exit.
	terminated atomic.Bool
	// background is set while the tracer lingers after probescript has gone. replaced is set once a later tracer waits
	// for this one to exit.
	background, replaced bool
	handover             *handoverFile
	// handedOver holds the calls that an earlier tracer has handed over, by thread id.
	handedOver map[int]handedOverCall
	warned     map[string]bool
	machine    machine
	record     []byte
}

func init() {
	host = findHost()
	if len(os.Args) == 1 && os.Args[0] == Name {
		os.Exit(serve())
	}
}

// serve is the main loop of the tracing process. It returns the exit status.
func serve() (status int) {
	runtime.LockOSThread()
	_ = os.WriteFile("/proc/self/comm", []byte(Name), 0)
	t := &tracer{
		out:      newReporter(os.NewFile(4, "reports"), os.NewFile(5, "receipts")),
		requests: make(chan *Request, 1),
		points:   map[procfs.FileID]map[addr.Offset][]*Point{}, originals: map[procfs.FileID]map[addr.Offset]Original{},
		segments: map[procfs.FileID][]Segment{}, selfChecks: map[procfs.FileID]*SelfCheck{},
		spaces: spaceIndex{compare: compareSpaces}, handedOver: map[int]handedOverCall{},
		clocks: schedClocks{}, inexact: map[backend.PointID]bool{},
		threads: map[int]*thread{}, earlyStops: map[int]earlyStop{}, warned: map[string]bool{},
	}
	t.listen(os.NewFile(3, "requests"))
	defer func() {
		if failure := recover(); failure != nil {
			t.warn("the tracing process failed, which is a bug: %v", failure)
			status = 1
		}
		t.endTrace()
		t.out.flush()
	}()
	for {
		if len(t.requests) == 0 && t.runOnce() {
			continue
		}
		request := <-t.requests
		if request == nil {
			return 0
		}
		done := Report{Done: true}
		if err := t.handleRequest(request); err != nil && !errors.As(err, &done.Errno) {
			done.Refusal = err.Error()
		}
		t.out.send(&done)
	}
}

// runOnce runs one task or handles one stop. It reports false if there is no thread to wait for.
func (t *tracer) runOnce() bool {
	if len(t.tasks) == 0 {
		return t.handleNext()
	}
	task := t.tasks[0]
	t.tasks = t.tasks[1:]
	task()
	return true
}

func (t *tracer) schedule(task func()) { t.tasks = append(t.tasks, task) }

// warn sends a warning to the user. It drops repeats, and stops after a screenful.
func (t *tracer) warn(format string, args ...any) {
	const most = 20
	if text := fmt.Sprintf(format, args...); !t.warned[text] && len(t.warned) < most {
		t.warned[text] = true
		t.out.send(&Report{Warning: text})
	}
}
