package runtime

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"probescript/internal/perf"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf"
	"probescript/runtime/internal/backend/ptrace"
	"probescript/runtime/internal/backend/tracefs"
	"probescript/runtime/internal/cleanup"
	"probescript/runtime/internal/hitcost"
	"probescript/runtime/internal/textguard"
)

const (
	auto = "auto"
	// byPtrace is the back end that stops the program: it loses no hits, and raises every semaphore itself.
	byPtrace = "ptrace"
)

// backends are in the order that auto tries them.
var backends = []struct {
	name string
	open func(backend.Config) (backend.Backend, error)
}{
	{"bpf", bpf.Open},
	{"tracefs", tracefs.Open},
	{byPtrace, ptrace.Open},
}

func checkBackend(name string) error {
	names := []string{auto}
	for _, b := range backends {
		names = append(names, b.name)
	}
	if slices.Contains(names, name) {
		return nil
	}
	return fmt.Errorf("%w: there is no back end %q; choose one of %s", ErrConfig, name, strings.Join(names, ", "))
}

var errNeedsRoot = errors.New("a probe in the kernel needs root, and the bpf or tracefs back end")

// checkPtrace refuses a probe in the kernel if the back end is ptrace, or is to be.
func (t *Trace) checkPtrace(probes []*Probe) error {
	i := slices.IndexFunc(probes, (*Probe).inKernel)
	if i < 0 || t.config.Backend != byPtrace && (t.backend == nil || t.backendName != byPtrace) {
		return nil
	}
	return &ProbeError{probes[i], fmt.Errorf("%w; this trace uses ptrace, which sees only programs", errNeedsRoot)}
}

// openBackend opens the back end that was asked for, or the first that this kernel and this user allow, with buffers
// that suit the first probes.
func (t *Trace) openBackend(probes []*Probe) error {
	if t.backend != nil {
		return nil
	}
	var causes error
	wanted, why := t.config.Backend, "bpf is far faster, and needs root"
	if wanted == auto && slices.ContainsFunc(probes, t.inARM) && !slices.ContainsFunc(probes, (*Probe).inKernel) {
		wanted, why = byPtrace, noUprobes
	}
	for _, b := range backends {
		if wanted != auto && wanted != b.name {
			continue
		}
		if i := slices.IndexFunc(probes, (*Probe).inKernel); i >= 0 && b.name == byPtrace {
			return &ProbeError{probes[i], errors.Join(errNeedsRoot, causes)}
		}
		deliver := t.queue.Push
		if b.name == byPtrace {
			deliver = t.queue.Force
		}
		opened, err := b.open(backend.Config{
			Everyone: !t.scoped, Buffer: t.config.Buffer,
			Bulky:    slices.ContainsFunc(probes, (*Probe).copiesStacks) || t.losesNothing() && slices.ContainsFunc(probes, (*Probe).inKernel),
			Lossless: t.losesNothing(),
			Deliver:  deliver, Explain: t.explain, Warn: t.warn, Refused: t.refuse, Inexact: t.doubt,
			Full:    func() bool { return t.queue.Full() && !t.terminating.Load() },
			Changed: func(c backend.Change) { t.tracker.Notice(c.PID, c.Parent, c.Exec) },
			Hold:    t.hold,
		})
		if err == nil {
			t.confines = func() bool { return false }
			if confiner, ok := opened.(backend.Confiner); ok {
				t.confines = confiner.Confines
			}
			var text *textguard.Guard
			if b.name != byPtrace {
				text = t.newTextGuard()
			}
			t.backend, t.backendName = t.lock.guard(opened, text), b.name
			t.meter.measure = func() (hitcost.Costs, error) { return hitcost.Measure(b.open) }
			t.sweeper.Go(cleanup.Sweep)
			if t.losesNothing() && b.name != byPtrace {
				t.keepUp()
			}
			if t.config.Backend == auto && b.name == byPtrace {
				t.warn("using ptrace, which stops the program at each hit and system call; " + why)
			}
			return nil
		}
		if wanted != auto {
			return err
		}
		causes = errors.Join(causes, fmt.Errorf("  %w", err))
		t.explain(fmt.Sprintf("not using %s: %v", b.name, err))
	}
	remedy := "run as root, for instance with sudo"
	if os.Geteuid() == 0 {
		remedy = "it takes a kernel with uprobes and, in a container, CAP_SYS_ADMIN"
	}
	return errors.Join(errors.New("no back end can place probes here; "+remedy), causes)
}

// newTextGuard returns the guard for the back end that has just been opened.
func (t *Trace) newTextGuard() *textguard.Guard {
	config := textguard.Config{
		Confined: t.confines, Explain: t.explain, Warn: t.warn, Refused: t.refuse, Inexact: t.doubt,
		Traced: t.tracedPIDs, IsTraced: func(int) bool { return true }, Moved: t.noteMove,
	}
	if t.scoped {
		config.IsTraced = t.tracker.EverHad
	}
	return textguard.New(config)
}

// closeBackend takes all the probes out of the kernel, and keeps what they captured.
func (t *Trace) closeBackend() error {
	if t.backend == nil {
		return nil
	}
	err := errors.Join(t.remove(t.probes), t.backend.Close())
	t.backend, t.following = nil, false
	t.changes.take()
	return err
}

// sync brings every hit so far into the queue.
func (t *Trace) sync() {
	if t.backend == nil {
		return
	}
	if err := t.gather(); err != nil {
		t.doubt(backend.EveryPoint, atLeast("some events may be missing: "+err.Error()))
	}
}

func (t *Trace) gather() error {
	now := perf.Now()
	return errors.Join(t.backend.Sync(), t.collect(now))
}
