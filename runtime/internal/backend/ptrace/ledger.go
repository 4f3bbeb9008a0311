package ptrace

import (
	"os"
	"sync"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend/ptrace/tracer"
	"probescript/runtime/internal/procfs"
)

// ledger lists where a tracer may have breakpoints, so that they can be taken out if it is killed.
type ledger struct {
	mu        sync.Mutex
	processes map[int]bool
	places    map[procfs.FileID][]tracer.Hook
}

func (l *ledger) addProcess(pid int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.processes == nil {
		l.processes = map[int]bool{}
	}
	l.processes[pid] = true
}

func (l *ledger) removeProcess(pid int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.processes, pid)
}

func (l *ledger) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.processes)
}

func (l *ledger) addPlace(p tracer.Placed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.places == nil {
		l.places = map[procfs.FileID][]tracer.Hook{}
	}
	l.places[p.File] = append(l.places[p.File], p.Hook)
}

func (l *ledger) addPoints(points []tracer.Point) {
	for _, p := range points {
		l.addPlace(tracer.Placed{File: p.File, Hook: tracer.Hook{Offset: p.Offset, Original: p.Original}})
		if c := p.SelfCheck; c != nil {
			l.addPlace(tracer.Placed{File: p.File, Hook: c.Begin})
			l.addPlace(tracer.Placed{File: p.File, Hook: c.End})
		}
	}
}

// restore takes the breakpoints out of the processes that are still listed, which are running untraced.
func (l *ledger) restore() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for pid := range l.processes {
		mem, err := os.OpenFile(procfs.Dir(pid)+"/mem", os.O_RDWR, 0)
		if err != nil {
			continue
		}
		regions, _ := procfs.Maps(pid)
		for _, r := range regions {
			for _, place := range l.places[r.File] {
				at, trap := r.Start+addr.Runtime(place.Offset-r.Offset), place.Original.Set.Trap()
				there := make([]byte, len(trap))
				if _, _ = mem.ReadAt(there, int64(at)); r.Executable && r.Contains(at) && string(there) == trap {
					_, _ = mem.WriteAt([]byte(place.Original.Code), int64(at)) // Nothing else is left to try.
				}
			}
		}
		mem.Close()
	}
}
