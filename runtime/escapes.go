package runtime

import (
	"fmt"
	"sync"
	"sync/atomic"

	"probescript/runtime/internal/backend"
)

// escapes is what the tracker has said, on any goroutine, of processes that may have slipped out of the trace.
type escapes struct {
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

// noteEscape is process.Config.Escaped.
func (s *scope) noteEscape(pid int) {
	s.escapes.mu.Lock()
	defer s.escapes.mu.Unlock()
	s.escapes.escaped = append(s.escapes.escaped, pid)
	s.notes.wake()
}

// noteLoss is process.Config.Lost.
func (s *scope) noteLoss(watched bool) {
	s.escapes.mu.Lock()
	defer s.escapes.mu.Unlock()
	s.escapes.lost.Store(true)
	s.escapes.unheard = true
	if !watched {
		s.table.mayMiss("the kernel dropped records of new processes, so the trace may have ended before an orphaned one")
	}
}

// claim tells the tracker of the process of a hit, which it may not have heard of.
func (s *scope) claim(hit *backend.Hit) {
	if e := &s.escapes; e.lost.Load() && hit.PID != e.claimed && s.limited {
		e.claimed = hit.PID
		s.tracker.Claim(int(hit.PID), hit.Time)
	}
}

// judge bounds the probes if a descendant may have been left out by follow, now or earlier.
func (s *scope) judge(settled bool) {
	e := &s.escapes
	if !e.judged {
		e.judged, e.lacking = true, s.tracker.MayLack()
	}
	if !settled && e.lacking == "" {
		e.lacking = "processes forked and exited too fast to be sure of following every descendant"
	}
	if e.lacking != "" {
		s.table.mayMiss(e.lacking)
	}
	if !s.backend.driver.ReportsChanges {
		s.tracker.RunUnfollowed()
	}
}

// judgeEnd bounds the probes if a descendant may still be running, now that all the known ones have exited.
func (s *scope) judgeEnd() {
	if s.backend.driver.ReportsChanges || !s.backend.isOpen() {
		return
	}
	if pid := s.tracker.MayOutlive(); pid != 0 {
		s.table.mayMiss(fmt.Sprintf("process %d may be an orphaned descendant, which cannot be awaited where perf events are forbidden", pid))
	}
}

// recapture brings back the processes that have escaped, and bounds the probes that may have missed hits meanwhile.
func (s *scope) recapture() {
	e := &s.escapes
	e.mu.Lock()
	escaped, unheard := e.escaped, e.unheard
	e.escaped, e.unheard = nil, false
	e.mu.Unlock()
	if s.backend.driver.ReportsChanges {
		return
	}
	if s.semaphores != nil {
		s.semaphores.Judge()
	}
	for _, p := range s.table.probes {
		if unheard && p.isPending() {
			p.mayMiss("the kernel dropped records of mappings, so a file may have been loaded unseen")
		}
	}
	if len(escaped) > 0 {
		s.refollow(escaped)
	}
}

// refollow follows processes again, with those that they may have started since their exec.
func (s *scope) refollow(escaped []int) {
	s.table.mayMiss(fmt.Sprintf("the kernel took the probes from process %d for a moment, at the exec of a privileged program", escaped[0]))
	followed := map[int]bool{}
	for _, p := range s.tracker.Live() {
		followed[p.PID] = true
	}
	for _, pid := range s.tracker.TakeEscaped() {
		delete(followed, pid)
	}
	if err := s.follow(followed); err != nil {
		s.notes.warn(err.Error())
	}
}
