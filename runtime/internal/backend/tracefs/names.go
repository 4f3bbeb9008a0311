package tracefs

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"probescript/internal/perf"
	"probescript/runtime/internal/procfs"
)

// names is the names of threads, as of the record that is being handled. A tracepoint's record does not have them.
// The zero value keeps none, until learn is called.
type names struct {
	byTID map[int32]name
	// exits are the threads that have begun to exit, oldest first. They still make hits for a while.
	exits []exit
}

type name struct {
	text   string
	exited bool
}

type exit struct {
	tid  int32
	time uint64
}

// learn reads the present names of the threads of processes.
func (ns *names) learn(pids []int) {
	if ns.byTID == nil {
		ns.byTID = map[int32]name{}
	}
	_ = perf.EachThread(func() []int { return pids }, func(tid int) error { // a thread that is missed is read at its hit
		ns.of(int32(tid), 0)
		return nil
	})
}

// of returns the name of a thread that runs on a CPU, or "" if it was gone before it was known.
func (ns *names) of(tid int32, cpu uint32) string {
	if tid == 0 {
		return fmt.Sprint("swapper/", cpu)
	}
	n, known := ns.byTID[tid]
	if !known {
		if text, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", tid)); err == nil {
			const longest = 15 // a kernel thread shows more there than it has in the kernel
			n.text = string(text[:min(len(text)-1, longest)])
			ns.byTID[tid] = n
		}
	}
	return n.text
}

// note takes in what a task did.
func (ns *names) note(r *perf.Record) {
	if ns.byTID == nil {
		return
	}
	switch n, known := ns.byTID[r.TID]; r.Kind {
	case perf.Fork:
		delete(ns.byTID, r.TID)
		if parent, known := ns.byTID[r.ParentTID]; known {
			ns.byTID[r.TID] = name{text: parent.text}
		}
	case perf.Exec, perf.Rename:
		ns.byTID[r.TID] = name{text: r.Comm}
	case perf.Exit:
		if known {
			ns.byTID[r.TID], ns.exits = name{n.text, true}, append(ns.exits, exit{r.TID, r.Time})
		}
	case perf.Lost:
		clear(ns.byTID)
	}
	for ; len(ns.exits) > 0 && ns.exits[0].time+uint64(10*time.Second) < r.Time; ns.exits = ns.exits[1:] {
		if tid := ns.exits[0].tid; ns.byTID[tid].exited {
			delete(ns.byTID, tid)
		}
	}
}

// learnNames starts to keep the names of the traced threads.
func (b *tracer) learnNames() {
	b.stream.Between(func() {
		switch {
		case b.names.byTID != nil:
		case b.config.Everyone:
			b.names.learn(slices.Collect(maps.Keys(procfs.Parents())))
		default:
			b.names.learn(b.processes.pids())
		}
	})
}
