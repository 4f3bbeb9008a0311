package runtime

import (
	"cmp"
	"os"

	"probescript/internal/priority"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/queue"
)

// spillLimit bounds the file in which the events of a command wait, compressed.
const spillLimit = 4 << 30

// losesNothing reports whether time and disk may be spent so that no event is lost. That is so for commands, unless a
// small buffer was asked for. A process that was running before the trace must never wait for it.
func (t *Trace) losesNothing() bool {
	return t.scoped && len(t.config.PIDs) == 0 && cmp.Or(t.config.Buffer, defaultBuffer) >= defaultBuffer
}

// keepUp makes room behind the queue, and gives this process the time to empty the kernel's buffers into it.
func (t *Trace) keepUp() {
	t.lowerPriority = priority.Raise()
	t.queue.SpillTo(queue.Spill{
		Dir:   cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), // /tmp is often in memory
		Limit: spillLimit, Warn: t.warn,
		Unreadable: func(err error) {
			t.doubt(backend.EveryPoint, atLeast("events could not be read back from their temporary file: "+err.Error()))
		},
	})
}
