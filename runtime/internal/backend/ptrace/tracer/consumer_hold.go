package tracer

import "probescript/runtime/internal/backend"

// reportChange tells the consumer that a thread's process has changed its code. If the consumer asks for a hold, the
// thread is parked in place of its next resumption, until releaseHolds.
func (t *tracer) reportChange(th *thread, exec bool) {
	if t.out.changed(backend.Change{PID: th.pid, Exec: exec}) {
		th.holds++
		t.consumerHolds = append(t.consumerHolds, th)
	}
}

// releaseHolds ends the oldest holds of the consumer.
func (t *tracer) releaseHolds(count int) {
	for _, th := range t.consumerHolds[:count] {
		th.holds--
		if th.holds == 0 && th.onHold && t.threads[th.tid] == th {
			th.parked, th.onHold = false, false
			t.resume(th, 0)
		}
	}
	t.consumerHolds = t.consumerHolds[count:]
}
