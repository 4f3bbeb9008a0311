package tracefs

import "time"

// countMissed notes the hits that the kernel has passed over at each kprobe. Unless fresh is set, a recent look will do,
// since one look reads the counts of every kprobe on the machine.
func (b *tracer) countMissed(fresh bool) {
	if !fresh && time.Since(b.missedAt) < time.Second {
		return
	}
	missed := b.group.Missed()
	for _, ba := range b.batches {
		for _, src := range ba.sources {
			if missed[ba.event] == nil {
				continue
			}
			count := missed[ba.event][src.number]
			if count > src.counted {
				src.missed, src.counted = src.missed+count-src.counted, count
			}
		}
	}
	b.missedAt = time.Now()
}
