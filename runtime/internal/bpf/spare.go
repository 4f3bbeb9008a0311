package bpf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"probescript/internal/perf"
	"probescript/runtime/internal/procfs"
	"probescript/tracefs"
)

const (
	// maxSpared bounds the spared instructions of a trace. Each takes tens of milliseconds to remove, one at a time.
	maxSpared = 24
	// maxHolds bounds the threads that one of them is held in. Each takes a descriptor.
	maxHolds = 1024
)

// sparer places probes in libraries so that only traced processes trap there.
//
// A link's own filter cannot do that, since it misses children. So the uprobe is a tracefs event. Inherited perf events
// on the traced threads hold its breakpoint in their processes, and do nothing else. The program hangs on one more
// perf event, which is not inherited; the kernel runs it wherever the tracefs event fires.
type sparer struct {
	scope     *scope
	openGroup func() (*tracefs.Group, error)
	explain   func(string)
	// unable is why this kernel or this user cannot do it, once that is known.
	unable error

	// mu guards the rest, since probes are closed concurrently.
	mu    sync.Mutex
	group *tracefs.Group
	live  map[*spared]bool
}

// spared is the probe of one instruction.
type spared struct {
	owner *sparer
	in    *instruction
	event *tracefs.Event
	// carriers are the descriptors that the program hangs on, in the order to close them.
	carriers []io.Closer
	holds    uint64
	// widened says that every process has the breakpoint after all.
	widened bool
}

// ready returns why count more instructions cannot be spared, or nil.
func (s *sparer) ready(count int) error {
	if len(s.live)+count > maxSpared {
		return fmt.Errorf("more than %d instructions in shared files are probed", maxSpared)
	}
	if s.group != nil || s.unable != nil {
		return s.unable
	}
	if !procfs.IsOurs() {
		s.unable = errors.New("/proc is not that of this PID namespace")
	} else {
		s.group, s.unable = s.openGroup()
	}
	return s.unable
}

// place runs the program at the instruction, in the processes of the scope.
func (s *sparer) place(program *ebpf.Program, in *instruction) (*spared, error) {
	unmap, err := expose(in)
	if err != nil {
		return nil, err
	}
	defer unmap()
	event, err := s.group.Add(tracefs.Probe{Path: in.path(), Offset: in.offset(), Semaphore: in.semaphore, AtReturn: in.atReturn()})
	if err != nil {
		return nil, err
	}
	p := &spared{owner: s, in: in, event: event}
	s.live[p] = true
	if err = p.carry(program); err == nil {
		err = p.holdScope()
	}
	if errors.Is(err, errors.ErrUnsupported) {
		s.unable = errors.New("to spare them needs Linux 6.12")
		err = s.unable
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *spared) open(tid, cpu int) (perf.Event, error) {
	event, err := perf.Open(unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: p.event.ID}, tid, cpu)
	if err == nil {
		p.carriers = append(p.carriers, event)
	}
	return event, err
}

// carry hangs the program on the event.
func (p *spared) carry(program *ebpf.Program) error {
	event, err := p.open(os.Getpid(), perf.AllCPUs)
	if err != nil {
		return err
	}
	link, err := linkEvent(program, event, p.in.row)
	if err == nil {
		p.carriers = append([]io.Closer{link}, p.carriers...)
	}
	return err
}

// holdScope holds every process of the scope. It looks again for those that were forked before their parent's turn.
func (p *spared) holdScope() error {
	const rounds = 4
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

func (p *spared) hold(pid int) error {
	var tasks unix.Stat_t
	if unix.Stat(fmt.Sprintf("/proc/%d/task", pid), &tasks) == nil {
		p.holds += uint64(tasks.Nlink) - 2 //nolint:unconvert // it has 32 bits on arm64
	}
	if p.holds > maxHolds {
		return fmt.Errorf("more than %d threads are traced", maxHolds)
	}
	return p.event.Hold(pid)
}

// follow gives the breakpoints to a process that has joined the scope. Where it cannot, it gives them to everyone.
func (s *sparer) follow(pid int) error {
	for p := range s.live {
		if p.widened {
			continue
		}
		if cause := p.hold(pid); cause != nil {
			if _, err := p.open(perf.AllTasks, 0); err != nil {
				return fmt.Errorf("following process %d into %v: %w", pid, p.in, errors.Join(cause, err))
			}
			p.widened = true
			s.explainTraps(p.in, cause)
		}
	}
	return nil
}

func (s *sparer) explainTraps(in *instruction, cause error) {
	s.explain(fmt.Sprintf("other processes that use %s trap at its probes too, unreported: %v", in.path(), cause))
}

// Close removes the probe.
func (p *spared) Close() (err error) {
	for _, carrier := range p.carriers {
		err = errors.Join(err, carrier.Close())
	}
	p.owner.mu.Lock()
	defer p.owner.mu.Unlock()
	delete(p.owner.live, p)
	return errors.Join(err, p.event.Remove())
}

func (s *sparer) close() error {
	if s.group == nil {
		return nil
	}
	return s.group.Close()
}

// spare places the instructions of libraries and installed programs that it can, and returns the rest.
func (t *tracer) spare(all []*instruction, rows *ebpf.Map) (probes []*probe, rest []*instruction, err error) {
	var libraries []*instruction
	shared := map[inode]bool{}
	for _, in := range all {
		if _, known := shared[in.file]; !known {
			shared[in.file] = in.points[0].Shared()
			if !shared[in.file] {
				t.sparer.explainTraps(in, errors.New("only libraries and installed programs are spared"))
			}
		}
		if shared[in.file] {
			libraries = append(libraries, in)
		} else {
			rest = append(rest, in)
		}
	}
	if len(libraries) == 0 {
		return nil, rest, nil
	}
	cause := t.sparer.ready(len(libraries))
	var trapping []*instruction
	for _, group := range byCode(libraries) {
		if cause != nil {
			trapping = append(trapping, group...)
			continue
		}
		program, err := t.program(group, rows, false)
		if err != nil {
			return probes, nil, err
		}
		defer program.Close()
		for _, in := range group {
			var p *spared
			if cause == nil {
				p, cause = t.sparer.place(program, in)
			}
			if cause == nil {
				probes = append(probes, &probe{Closer: p, instructions: []*instruction{in}})
			} else {
				trapping = append(trapping, in)
			}
		}
	}
	for _, file := range groupBy(trapping, func(in *instruction) inode { return in.file }) {
		t.sparer.explainTraps(file[0], cause)
	}
	return probes, append(rest, trapping...), nil
}
