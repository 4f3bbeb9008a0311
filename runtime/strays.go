package runtime

import (
	"fmt"
	"sync"
	"sync/atomic"

	"probescript/internal/bound"
	"probescript/runtime/internal/backend"
)

// strays is what the tracker has said, on any goroutine, of processes that may have slipped out of the trace.
type strays struct {
	// lost says that records of forks and mappings were ever lost.
	lost atomic.Bool
	// claimed is the process of the last hit since then.
	claimed int32
	// judged says that the tracker was asked whether it lacks a descendant, and lacking is why one may run untraced.
	judged  bool
	lacking string

	mu sync.Mutex
	// escaped has the processes that have lost their perf events, and unheard says that records were lost, since the last
	// look.
	escaped []int
	unheard bool
}

// lateSemaphore is the bound of a marker whose semaphore the tracer raises itself.
var lateSemaphore = bound.Bound{Kind: bound.AtLeast,
	Why: "a process ran before the marker's semaphore was raised in it, which the kernel cannot do in a file that lld laid out"}

// noteEscape is procs.Config.Escaped.
func (t *Trace) noteEscape(pid int) {
	t.strays.mu.Lock()
	defer t.strays.mu.Unlock()
	t.strays.escaped = append(t.strays.escaped, pid)
	t.wake()
}

// noteLoss is procs.Config.Lost.
func (t *Trace) noteLoss(tethered bool) {
	t.strays.mu.Lock()
	defer t.strays.mu.Unlock()
	t.strays.lost.Store(true)
	t.strays.unheard = true
	if !tethered {
		t.doubt(backend.EveryPoint, bound.Bound{Kind: bound.AtLeast,
			Why: "the kernel dropped records of new processes, so the trace may have ended before an orphaned one"})
	}
}

// claim tells the tracker of the process of a hit, which it may not have heard of.
func (t *Trace) claim(hit *backend.Hit) {
	if s := &t.strays; s.lost.Load() && hit.PID != s.claimed && t.scoped {
		s.claimed = hit.PID
		t.tracker.Claim(int(hit.PID), hit.Time)
	}
}

// judgeScope bounds the probes if a descendant may have been left out by follow, now or earlier.
func (t *Trace) judgeScope(settled bool) {
	s := &t.strays
	if !s.judged {
		s.judged, s.lacking = true, t.tracker.MayLack()
	}
	if !settled && s.lacking == "" {
		s.lacking = "processes forked and exited too fast to be sure of following every descendant"
	}
	if s.lacking != "" {
		t.doubt(backend.EveryPoint, atLeast(s.lacking))
	}
}

// recoverScope brings back the processes that have escaped, and bounds the probes that may have missed hits meanwhile.
// Under ptrace none can: it hears of each process and mapping itself.
func (t *Trace) recoverScope() {
	s := &t.strays
	s.mu.Lock()
	escaped, unheard := s.escaped, s.unheard
	s.escaped, s.unheard = nil, false
	s.mu.Unlock()
	if t.backendName == byPtrace {
		return
	}
	if t.semaphores != nil {
		t.semaphores.Judge()
	}
	for _, p := range t.probes {
		if unheard && p.later != nil && p.later.pending {
			p.bound = p.bound.Join(bound.Bound{Kind: bound.AtLeast,
				Why: "the kernel dropped records of mappings, so a file may have been loaded unseen"})
		}
	}
	if len(escaped) > 0 {
		t.refollow(escaped)
	}
}

// refollow follows processes again, with those that they may have started since their exec.
func (t *Trace) refollow(escaped []int) {
	t.doubt(backend.EveryPoint, bound.Bound{Kind: bound.AtLeast,
		Why: fmt.Sprintf("the kernel took the probes from process %d for a moment, at the exec of a privileged program", escaped[0])})
	followed := map[int]bool{}
	for _, p := range t.tracker.Live() {
		followed[p.PID] = true
	}
	for _, pid := range t.tracker.TakeEscaped() {
		delete(followed, pid)
	}
	if err := t.follow(followed); err != nil {
		t.warn(err.Error())
	}
}
