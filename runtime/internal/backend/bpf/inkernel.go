package bpf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"probescript/internal/bound"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/tracefs"
)

// hooks are the kprobes and tracepoints of a trace.
//
// A kprobe is a tracefs event, since only there does the kernel count the hits that it skips, say why it refuses a
// place, and let a return probe follow many calls at once.
type hooks struct {
	// warn is told of the first skipped hit, and is nil after that.
	warn func(string)

	// mu guards the rest, since probes are closed concurrently.
	mu    sync.Mutex
	group *tracefs.Group
	live  map[*hooked]bool
	// counted is when the skipped hits were last counted.
	counted time.Time
}

// hooked is the probe of one instruction of the kernel, or of one tracepoint.
type hooked struct {
	owner *hooks
	in    *instruction
	// event is never nil, since Close removes it.
	event *tracefs.Event
	// carriers are the descriptors that the program hangs on, in the order to close them.
	carriers []io.Closer
	// program is set in one of the probes that share it, which is charged with all the runs that the kernel skipped.
	program *ebpf.Program
	rows    []compile.Row
	// skipped is how many such hits the rows have been told of.
	skipped uint64
}

// hook places the instructions that are in the kernel. With an error, it returns the probes that it placed before.
func (t *tracer) hook(all []*instruction, rows *shared[compile.Row]) (probes []*probe, err error) {
	if len(all) == 0 {
		return nil, nil
	}
	if t.hooks.group == nil {
		if t.hooks.group, err = t.openGroup(); err != nil {
			return nil, fmt.Errorf("cannot probe %v: %w", all[0], err)
		}
		t.hooks.live = map[*hooked]bool{}
	}
	groups := byCode(all)
	if len(all) <= fewInstructions {
		groups = groupBy(all, func(in *instruction) *instruction { return in })
	}
	for _, group := range groups {
		program, err := t.program(bundle{group}, rows, perfEvent)
		if err != nil {
			return probes, err
		}
		var keeper *hooked
		for _, in := range group {
			var h *hooked
			if h, err = t.hooks.place(program, in); err == nil {
				t.boundSkipped(in)
				h.rows, keeper = rows.items[in.row:][:len(in.Points)], h
				probes = append(probes, &probe{Closer: h, instructions: []*instruction{in}})
			} else if err = t.leaveOut(in, err); err != nil {
				break
			}
		}
		if keeper != nil {
			keeper.program = program
		} else {
			err = errors.Join(err, program.Close())
		}
		if err != nil {
			return probes, err
		}
	}
	return probes, nil
}

// boundSkipped gives a bound to the points whose program the kernel may skip without counting that. A system call's own
// tracepoint never fires inside another program.
func (t *tracer) boundSkipped(in *instruction) {
	if t.kernel.countsSkips || t.inexact == nil || in.atSyscall() {
		return
	}
	for _, p := range in.Points {
		t.inexact(p.ID, bound.Bound{
			Kind: bound.AtLeast,
			Why:  "before Linux 6.7 the kernel does not count the hits that it skips during another BPF program; --backend tracefs has no such gap",
		})
	}
}

// leaveOut reports the points of an instruction as refused, or returns the cause if no one takes such reports.
func (t *tracer) leaveOut(in *instruction, cause error) error {
	if t.refused == nil {
		return cause
	}
	for _, p := range in.Points {
		t.refused(p.ID, cause)
	}
	return nil
}

// place finds or defines the tracefs event of a source, and hangs the program on it. It takes any source but a
// tracepoint for a kprobe.
func (s *hooks) place(program *ebpf.Program, in *instruction) (*hooked, error) {
	h := &hooked{owner: s, in: in}
	var err error
	if name, ok := in.Source.(plan.Tracepoint); ok {
		h.event, err = s.group.Tracepoint(string(name))
	} else {
		h.event, err = s.group.Add(in.Probe())
	}
	if err != nil {
		return nil, err
	}
	if err := h.carry(program); err != nil {
		return nil, errors.Join(hookRefusal(in, err), h.Close())
	}
	s.live[h] = true
	return h, nil
}

// carry hangs the program on a perf event that counts nothing. The kernel runs it at every hit, on any CPU.
func (h *hooked) carry(program *ebpf.Program) error {
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: h.event.ID, Bits: unix.PerfBitDisabled}
	event, err := perf.Open(attr, os.Getpid(), perf.AllCPUs)
	if err != nil {
		return err
	}
	h.carriers = []io.Closer{event}
	link, err := linkEvent(program, event, h.in.row)
	if err == nil {
		h.carriers = []io.Closer{link, event}
	}
	return err
}

// hookRefusal explains an error of perf_event_open, or of perf_event_attach_bpf_prog in kernel/trace/bpf_trace.c.
func hookRefusal(in *instruction, err error) error {
	var errno unix.Errno
	errors.As(err, &errno)
	cause := ""
	switch errno {
	case unix.E2BIG:
		cause = "it has as many BPF programs as the kernel allows; end another trace"
	case unix.EMFILE:
		cause = "too many files are open; raise ulimit -n, or probe fewer places"
	case unix.EPERM, unix.EACCES:
		cause = "permission was denied; run as root"
	case unix.EINVAL:
		cause = "the kernel runs no BPF program there; try --backend tracefs"
	default:
		return fmt.Errorf("cannot probe %v: %w", in, err)
	}
	return fmt.Errorf("cannot probe %v: %s", in, cause)
}

// Close removes the probe.
func (h *hooked) Close() (err error) {
	for _, carrier := range h.carriers {
		err = errors.Join(err, carrier.Close())
	}
	if h.program != nil {
		err = errors.Join(err, h.program.Close())
	}
	h.owner.mu.Lock()
	defer h.owner.mu.Unlock()
	delete(h.owner.live, h)
	return errors.Join(err, h.event.Remove())
}

// countSkipped adds to the losses of the enabled points the hits for which the kernel did not run their program, unless
// it has done so within maxAge. The kernel does not say whose they were. Only from Linux 6.7 does it count those that
// came while another program ran on their CPU.
func (s *hooks) countSkipped(maxAge time.Duration) {
	if len(s.live) == 0 || time.Since(s.counted) < maxAge {
		return
	}
	missed := s.group.Missed()
	for h := range s.live {
		var total uint64
		for _, n := range missed[h.event] {
			total += n
		}
		if h.program != nil {
			if stats, err := h.program.Stats(); err == nil {
				total += stats.RecursionMisses
			}
		}
		if total <= h.skipped {
			continue
		}
		for i := range h.rows {
			if row := &h.rows[i]; atomic.LoadUint32(&row.Enabled) == 1 {
				atomic.AddUint64(&row.Failed, total-h.skipped)
			}
		}
		if h.skipped = total; s.warn != nil {
			s.warn(fmt.Sprintf("the kernel skipped hits of %v, which are counted as lost though they may be of any process: "+
				"it does so within another probe's handler, and for a return when too many calls are under way", h.in))
			s.warn = nil
		}
	}
	s.counted = time.Now()
}

func (s *hooks) close() error {
	if s.group == nil {
		return nil
	}
	return s.group.Close()
}
