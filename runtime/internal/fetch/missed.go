package fetch

import (
	"slices"
	"time"
)

// countMissed notes the hits that the kernel has passed over at each kprobe. Unless fresh is set, a recent look will do,
// since one look reads the counts of every kprobe on the machine.
func (b *tracer) countMissed(fresh bool) {
	if !fresh && time.Since(b.missedAt) < time.Second {
		return
	}
	fired, missed := b.group.Fired(), b.group.Missed()
	for _, ba := range b.batches {
		for _, src := range ba.sources {
			if missed[ba.event] == nil {
				continue
			}
			count := missed[ba.event][src.number]
			if src.mayOverflow() {
				count += uint64(max(0, int64(fired[ba.event][src.number]-src.reached()-src.early)))
			}
			if count > src.counted {
				src.missed, src.counted = src.missed+count-src.counted, count
			}
		}
	}
	b.missedAt = time.Now()
}

// mayOverflow reports whether a kprobe's strings may be too much for an entry. That has 8 KiB, and each takes up to half.
// The kernel drops such a hit without counting it, but it has fired the probe and reached no sampler.
func (s *source) mayOverflow() bool {
	texts := 0
	for _, p := range s.layout.pieces {
		if p.size == 0 {
			texts++
		}
	}
	return s.Kernel != nil && texts > 1
}

func (s *source) reached() (hits uint64) {
	for _, sampler := range s.samplers {
		if sampler.Tag == s {
			hits += sampler.Count()
		}
	}
	return hits
}

// noteEarly notes the hits that fired before the batch had a sampler on their CPU. Here the samplers are read first, and
// in countMissed last, so that hits in between never count as lost.
func (b *tracer) noteEarly(ba *batch) {
	if !slices.ContainsFunc(ba.sources, (*source).mayOverflow) {
		return
	}
	for _, src := range ba.sources {
		src.early = src.reached()
	}
	fired := b.group.Fired()[ba.event]
	for _, src := range ba.sources {
		src.early = fired[src.number] - src.early
	}
}
