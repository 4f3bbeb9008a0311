package bpf

import (
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"probescript/runtime/internal/backend/bpf/compile"
)

// followThreads attaches the programs that keep a map of compile.ThreadSlots in step with forks, execs and exits. There are
// several copies of those that must not be skipped; see forkWatchers. A missed exit only leaves an entry behind.
func (t *tracer) followThreads(slots *ebpf.Map) error {
	for _, hook := range []struct {
		tracepoint string
		code       asm.Instructions
		copies     int
	}{
		{"sched_process_fork", compile.InheritThreadSlots(t.kernel.tasks, slots), forkWatchers},
		{"sched_process_exec", compile.DropThreadSlots(slots), forkWatchers},
		{"sched_process_exit", compile.DropThreadSlots(slots), 1},
	} {
		for range hook.copies {
			watcher, err := hookRaw(hook.tracepoint, "ps_thread_slots", hook.code)
			if err != nil {
				return fmt.Errorf("watching %s: %w", hook.tracepoint, err)
			}
			t.threadWatchers = append(t.threadWatchers, watcher)
		}
	}
	return nil
}
