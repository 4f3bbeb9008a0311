// Package ptrace is the back end that needs no privileges: it interprets plans at breakpoints, in x86-64, i386,
// arm64, ARM and Thumb code.
//
// The work is done by a process of its own, package tracer. This package starts it, checks points against their files
// (point.go), and passes its reports on. It never loses a hit: while the consumer is behind, the program waits.
package ptrace

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"probescript/internal/arch"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/ptrace/tracer"
	"probescript/runtime/internal/procfs"
)

type ptracer struct {
	config   backend.Config
	process  *exec.Cmd
	requests *os.File
	encoder  *gob.Encoder
	// answers is closed at the end of the reports.
	answers chan tracer.Report
	// calling says that the consumer waits for the tracer, and so cannot make room for hits.
	calling atomic.Bool
	closed  bool
	// lingers says that the tracer stays with some threads after the trace.
	lingers atomic.Bool
	ledger  ledger
	// counts are those of plan.SlotCounter.
	countsMu sync.Mutex
	counts   map[backend.PointID]uint64
}

var errEnded = errors.New("the process that traces with ptrace has ended")

// Driver describes the back end.
var Driver = &backend.Driver{
	Name: "ptrace", Facility: "ptrace", Open: Open,
	Capabilities: backend.Capabilities{Attaches: attaches, Blocks: true, ReportsChanges: true, AllSemaphores: true, Ptraces: true},
	Costs:        backend.Costs{Hit: 40 * time.Microsecond, Drawback: "stops the program at each hit and system call"},
	CheckCommand: checkCommand, CheckProcess: checkSharedMemory, IsTracer: isTracer,
}

func attaches(source plan.Source) bool {
	_, ok := source.(*plan.UserCode)
	return ok
}

// Open starts a tracer.
func Open(config backend.Config) (backend.Backend, error) {
	switch {
	case !tracer.Runs(arch.AMD64) && !tracer.Runs(arch.ARM64):
		return nil, fmt.Errorf("ptrace is %w: that back end runs only on x86-64 and arm64", backend.ErrUnavailable)
	case config.Everyone:
		return nil, fmt.Errorf("ptrace is %w: it cannot trace every process; give a command after --, or -p PID", backend.ErrUnavailable)
	}
	var ours, theirs [3]*os.File // requests, reports, receipts
	var err error
	for i := 0; i < len(ours) && err == nil; i++ {
		if theirs[i], ours[i], err = os.Pipe(); i == 1 {
			ours[i], theirs[i] = theirs[i], ours[i]
		}
		defer theirs[i].Close()
	}
	// In a session of its own, it gets no signal from the terminal, nor one that is sent to this process's group.
	process := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{tracer.Name}, Dir: "/", Stderr: os.Stderr, ExtraFiles: theirs[:],
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		for _, f := range ours {
			f.Close()
		}
		return nil, fmt.Errorf("ptrace is %w: cannot start the tracing process: %w", backend.ErrUnavailable, err)
	}
	p := &ptracer{config: config, process: process, requests: ours[0], encoder: gob.NewEncoder(ours[0]), answers: make(chan tracer.Report)}
	p.counts = map[backend.PointID]uint64{}
	go p.read(ours[1], ours[2])
	return p, nil
}

// isTracer reports whether a process is one that Open has started, for any trace.
func isTracer(pid int) bool {
	arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(arguments) == tracer.Name+"\x00"
}

func (p *ptracer) read(reports io.ReadCloser, receipts io.WriteCloser) {
	defer close(p.answers)
	defer reports.Close()
	defer receipts.Close()
	for decoder := gob.NewDecoder(reports); ; {
		var r tracer.Report
		switch err := decoder.Decode(&r); {
		case err != nil:
			p.ledger.restore()
			if !p.calling.Load() {
				p.config.Warn(errEnded.Error() + ", and no more events will come")
				p.inexact(backend.EveryPoint, errEnded.Error())
			}
			return
		case r.Hit != nil:
			p.config.Deliver(r.Hit)
			for p.config.Full() && !p.calling.Load() {
				time.Sleep(time.Millisecond)
			}
		case r.Counted != nil:
			p.countsMu.Lock()
			p.counts[r.Counted.Point]++
			p.countsMu.Unlock()
		case r.Change != nil:
			p.ledger.addProcess(r.Change.PID)
			p.config.Changed(*r.Change)
			receipt := []byte{0}
			if r.Change.Parent == 0 && p.config.Hold != nil && p.config.Hold(r.Change.PID) {
				receipt[0] = 1
			}
			_, _ = receipts.Write(receipt) // If the tracer has gone, the reports end too.
		case r.Inexact != nil:
			p.inexact(r.Inexact.Point, r.Inexact.Why)
		case r.Placed != nil:
			p.ledger.addPlace(*r.Placed)
		case r.Left != 0:
			p.ledger.removeProcess(r.Left)
		case r.Restored:
			p.ledger.clear()
		case r.Lingers:
			p.lingers.Store(true)
			return
		case r.Done:
			p.answers <- r
		default:
			p.config.Warn(r.Warning)
		}
	}
}

func (p *ptracer) inexact(id backend.PointID, why string) {
	if p.config.Inexact != nil {
		p.config.Inexact(id, bound.Bound{Kind: bound.AtLeast, Why: why})
	}
}

func (p *ptracer) call(r tracer.Request) error {
	p.calling.Store(true)
	defer p.calling.Store(false)
	if err := p.encoder.Encode(r); err != nil {
		return fmt.Errorf("%w: %w", errEnded, err)
	}
	switch answer, ok := <-p.answers; {
	case !ok:
		return errEnded
	case answer.Errno != 0:
		return answer.Errno
	case answer.Refusal != "":
		return errors.New("ptrace: " + answer.Refusal)
	}
	return nil
}

func (p *ptracer) Follow(pid int) error {
	err := p.call(tracer.Request{Follow: pid})
	if errors.Is(err, syscall.EPERM) {
		if other := tracer.HolderOf(pid); other != 0 {
			return fmt.Errorf("ptrace: %w; process %d traces it already, and there can be only one; end that, "+
				"or use bpf or tracefs, which need root", err, other)
		}
		if ban := procfs.YamaBan(); ban != "" {
			return fmt.Errorf("ptrace: %w; %s", err, ban)
		}
		return fmt.Errorf("ptrace: %w; it must be your own process, and Yama's kernel.yama.ptrace_scope "+
			"must be 0 unless probescript starts it; or run as root", err)
	}
	if errors.Is(err, syscall.EAGAIN) {
		return errors.New("ptrace: its threads come and go too fast to catch them all; try again, or use bpf, which needs root")
	}
	return err
}

// checkCommand refuses a program that would run without its privileges under ptrace.
func checkCommand(path string) error {
	if tracer.LosesPrivileges(os.Getpid(), path) {
		return fmt.Errorf("%q is setuid, setgid or has capabilities, and under ptrace it would run without them; trace it as root", path)
	}
	return nil
}

// checkSharedMemory refuses a process that runs in the memory of an untraced parent, which its breakpoints would kill.
func checkSharedMemory(pid int, isTraced func(pid int) bool) error {
	parent, _ := strconv.Atoi(procfs.Status(pid, "PPid"))
	if !isTraced(parent) && tracer.SharesMemory(pid, parent) {
		return fmt.Errorf("ptrace: it runs in the memory of its parent, as after vfork; trace that with -p %d", parent)
	}
	return nil
}

func (p *ptracer) Attach(points []backend.Point) error {
	request, err := check(points)
	if err != nil {
		return err
	}
	p.ledger.addPoints(request.Attach)
	return p.call(request)
}

func (p *ptracer) Detach(ids []backend.PointID) error { return p.call(tracer.Request{Detach: ids}) }

// Release implements backend.Holder.
func (p *ptracer) Release(count int) error { return p.call(tracer.Request{Release: count}) }

func (p *ptracer) Sync() error { return p.call(tracer.Request{}) }

func (p *ptracer) Lost(backend.PointID) uint64 { return 0 }

// Counted implements backend.Counter.
func (p *ptracer) Counted(id backend.PointID) uint64 {
	p.countsMu.Lock()
	defer p.countsMu.Unlock()
	return p.counts[id]
}

func (p *ptracer) Close() error {
	if p.closed {
		return nil
	}
	p.closed = true
	p.calling.Store(true)
	p.requests.Close()
	if <-p.answers; p.lingers.Load() {
		go func() { _ = p.process.Wait() }()
		return nil
	}
	if err := p.process.Wait(); err != nil {
		return fmt.Errorf("%w, and may have left breakpoints: %w", errEnded, err)
	}
	return nil
}
