package tracefs

import (
	"probescript/internal/bound"
	"probescript/runtime/internal/backend"
)

// The ways in which this back end may be off without a count to show it.
var (
	guessedScope = bound.Bound{Kind: bound.About,
		Why: "the kernel dropped records of new processes, so it is not known whose hits these were"}
	unseenOrphans = bound.Bound{Kind: bound.AtLeast,
		Why: "the kernel had dropped records of new processes, so an orphaned one may not have been probed"}
	pooledLosses = bound.Bound{Kind: bound.AtLeast,
		Why: "the kernel dropped hits, and there are too many probes and threads to count those of each"}
	looseLosses = bound.Bound{Kind: bound.About,
		Why: "hits were lost, and the kernel's count of them may include some that would not have been events"}
	forgottenSlot = bound.Bound{Kind: bound.About,
		Why: "hits were lost that tell a new call or pass from one that goes on"}
)

func (b *tracer) inexact(id backend.PointID, how bound.Bound) {
	if b.config.Inexact != nil {
		b.config.Inexact(id, how)
	}
}

// judgeScope takes a loss of the records of forks, or probes that are new since one. It runs in the stream's handler.
func (b *tracer) judgeScope(pr *probe, isNew bool) {
	for _, p := range pr.points {
		if pr.guessed {
			b.inexact(p.ID, guessedScope)
		} else if isNew && !b.config.Everyone {
			b.inexact(p.ID, unseenOrphans)
		}
	}
}

// judgeLosses says whether the count of a point's lost hits is not exact. The kernel counts by instruction.
func (b *tracer) judgeLosses(pr *probe, p *point, lost uint64) {
	var loose bool
	b.stream.Between(func() { loose = pr.guessed || pr.doubled })
	if p.calls != nil {
		loose = loose || p.calls.tangled
	} else {
		loose = loose || p.guard != nil
	}
	if lost > 0 && (loose || b.config.Everyone && pr.at.InKernel()) { // the tracer's own hits are no events
		b.inexact(p.ID, looseLosses)
	}
}

// judgePools looks for losses in the pooled batches, if a ring has been full since the last look.
func (b *tracer) judgePools() {
	gapped := false
	b.stream.Between(func() { gapped, b.gapped = b.gapped, false })
	for _, ba := range b.batches {
		if gapped {
			b.judgePool(ba)
		}
	}
}

func (b *tracer) judgePool(ba *batch) {
	if !ba.pooled || !ba.hasLost() {
		return
	}
	for _, pr := range ba.probes {
		for _, p := range pr.points {
			b.inexact(p.ID, pooledLosses)
		}
	}
}
