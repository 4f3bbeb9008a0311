package lua

// phase is how far a session has come in its life. It only moves forward, and may skip a phase.
type phase uint8

const (
	// phaseSetup lasts until the first run() or wait(), or the end of the script's body. Probes are only recorded.
	phaseSetup phase = iota
	// phaseWaiting follows a wait() that came before the command was started. Timers run, and the probes still wait.
	phaseWaiting
	// phaseLive has the probes in place, and places a new one at once.
	phaseLive
	// phaseCancelled is the end of a trace that never went live.
	phaseCancelled
	// phaseStopped is the end of a trace that did. The probes are gone, though their last events may still be handled.
	phaseStopped
)

// advance moves to a later phase. It does nothing if that has been reached or passed.
func (p *phase) advance(to phase) { *p = max(*p, to) }

// end moves to the last phase, which depends on whether the trace went live.
func (p *phase) end() {
	if p.wentLive() {
		p.advance(phaseStopped)
	}
	p.advance(phaseCancelled)
}

func (p phase) wentLive() bool { return p == phaseLive || p == phaseStopped }

func (p phase) ended() bool { return p >= phaseCancelled }
