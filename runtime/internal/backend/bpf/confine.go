package bpf

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"probescript/internal/perf"
	"probescript/runtime/internal/cleanup"
	"probescript/runtime/internal/procfs"
	"probescript/tracefs"
)

// confiner places uprobes so that only the traced processes get their breakpoints. In any other a breakpoint costs time,
// and can kill.
//
// A link's own filter cannot do that, since it misses children. So the uprobes of a bundle are one tracefs event. Inherited
// perf events on the traced threads hold its breakpoints in their processes, and do nothing else. The program hangs on one
// more perf event, which is not inherited; the kernel runs it wherever the tracefs event fires.
type confiner struct {
	scope   *scope
	explain func(string)
	group   *tracefs.Group
	cleanup *cleanup.Helper

	// mu guards the rest, since probes are closed concurrently.
	mu   sync.Mutex
	live map[*confined]bool
	// room is how many more descriptors may be spent on holds.
	room int
}

// confined is the probe of one bundle.
type confined struct {
	owner  *confiner
	bundle bundle
	event  *tracefs.Event
	// carriers are the link and the perf event that the program hangs on. The helper has copies, under the ticket.
	carriers []int
	ticket   cleanup.Ticket
	holds    int
	// everywhere is set once every process has the breakpoints after all.
	everywhere *perf.Event
}

// newConfiner returns a confiner, or why this kernel or this user can have none.
func (t *tracer) newConfiner() (*confiner, error) {
	if !procfs.IsOurs() {
		return nil, errors.New("/proc is not that of this PID namespace")
	}
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY}
	perf.Inherit(&attr)
	trial, err := perf.Open(attr, 0, perf.AllCPUs)
	if err == nil {
		err = trial.Close()
	}
	if err != nil || t.kernel.uprobes == nil {
		return nil, errors.New("to keep them out needs Linux 6.12")
	}
	var files unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &files); err != nil {
		return nil, os.NewSyscallError("getrlimit", err)
	}
	group, err := t.openGroup()
	if err != nil {
		return nil, err
	}
	return &confiner{scope: t.scope, explain: t.explain, group: group, cleanup: t.cleanup, live: map[*confined]bool{}, room: int(files.Cur / 4 * 3)}, nil
}

// place runs the program at the bundle's instructions, in the processes of the scope.
func (c *confiner) place(program *ebpf.Program, b bundle) (*confined, error) {
	unmap, err := expose(b.first())
	if err != nil {
		return nil, err
	}
	defer unmap()
	var definitions []tracefs.Probe
	for _, in := range b.instructions() {
		definitions = append(definitions, in.Probe())
	}
	event, err := c.group.Add(definitions...)
	if err != nil {
		return nil, err
	}
	p := &confined{owner: c, bundle: b, event: event}
	c.live[p] = true
	if err = p.carry(program); err == nil {
		err = p.holdScope()
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *confined) open(tid, cpu int) (perf.Event, error) {
	return perf.Open(unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: p.event.ID}, tid, cpu)
}

// carry hangs the program on the event.
func (p *confined) carry(program *ebpf.Program) error {
	event, err := p.open(os.Getpid(), perf.AllCPUs)
	if err != nil {
		return err
	}
	link, err := linkEvent(program, event, p.bundle.first().row)
	if err != nil {
		return errors.Join(err, event.Close())
	}
	p.carriers = []int{int(link), int(event)}
	p.ticket = p.owner.cleanup.Keep(p.carriers...)
	return nil
}

// holdScope holds every process of the scope. It looks again for those that were forked before their parent's turn.
func (p *confined) holdScope() error {
	const rounds = 8
	held := map[int]bool{}
	for range rounds {
		before := len(held)
		for pid := range p.owner.scope.processes() {
			if held[pid] {
				continue
			}
			held[pid] = true
			if err := p.hold(pid); err != nil {
				return err
			}
		}
		if len(held) == before {
			break
		}
	}
	return nil
}

func (p *confined) hold(pid int) error {
	threads := len(procfs.Threads(pid))
	if threads > p.owner.room {
		return errors.New("the traced threads outnumber the descriptors that may be open; raise ulimit -n")
	}
	p.holds, p.owner.room = p.holds+threads, p.owner.room-threads
	return p.event.Hold(pid)
}

// follow gives the breakpoints to a process that has joined the scope. Where it cannot, it gives them to everyone.
func (c *confiner) follow(pid int) error {
	for p := range c.live {
		if p.everywhere != nil {
			continue
		}
		cause := p.hold(pid)
		if cause == nil {
			continue
		}
		if p.bundle.mustBeConfined() {
			return fmt.Errorf("following it into %v: %w", p.bundle.first(), cause)
		}
		event, err := p.open(perf.AllTasks, 0)
		if err != nil {
			return fmt.Errorf("following it into %v: %w", p.bundle.first(), errors.Join(cause, err))
		}
		p.everywhere = &event
		c.explain(othersTrap(p.bundle.first(), cause))
	}
	return nil
}

func othersTrap(in *instruction, cause error) string {
	return fmt.Sprintf("other processes that use %s trap at its probes too, unreported: %v", in.code().File, cause)
}

// lift takes the breakpoints out of all processes. It is quick unless some event is being taken down meanwhile.
func (p *confined) lift() {
	p.event.Release()
	if p.everywhere != nil {
		p.everywhere.Close()
		p.everywhere = nil
	}
}

// Close lifts the probe, and leaves the slow rest to the helper.
func (p *confined) Close() (err error) {
	p.lift()
	for _, fd := range p.carriers {
		err = errors.Join(err, unix.Close(fd))
	}
	c := p.owner
	c.cleanup.Drop(p.ticket)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.live, p)
	if c.room += p.holds; p.ticket == 0 {
		return errors.Join(err, p.event.Remove())
	}
	p.event.Abandon()
	return err
}

// AwaitRemoval implements backend.Lingerer.
func (t *tracer) AwaitRemoval() error { return t.cleanup.Flush() }
