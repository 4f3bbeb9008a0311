package runtime

import (
	"cmp"
	"slices"
	"sync"

	"probescript/resolver"
	"probescript/runtime/internal/process"
)

// mappings collects, from any goroutine, which processes have changed their mappings since they were last looked at.
type mappings struct {
	notes *notes

	mu   sync.Mutex
	pids map[int]bool
	// wanted says that some probe has kept its query.
	wanted bool
	// awaited are the queries of the pending probes, and met the mapped files that those have been checked against.
	awaited []resolver.Query
	met     map[*process.File]bool
	// held are the processes in which a thread waits for its probes, once for each hold.
	held []int
	// moves has the time of the first mremap of code in each process, of those that the tracker has yet to hear of.
	moves map[int]uint64
}

// expect notes the query of a probe that is to gain the sites of files which are mapped later.
func (m *mappings) expect(q resolver.Query, pending bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wanted = true
	if pending {
		m.awaited, m.met = append(m.awaited, q), nil
	}
}

// noteChange is told of a process that is new, or has mapped a file.
func (m *mappings) noteChange(pid int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pids == nil {
		m.pids = map[int]bool{}
	}
	m.pids[pid] = true
	if m.wanted {
		m.notes.wake()
	}
}

// hold reports whether a stopped process has mapped a file that a pending probe names, and so is to wait until that is placed.
func (m *mappings) hold(tracker *process.Tracker, pid int) bool {
	m.mu.Lock()
	awaited := m.awaited
	m.mu.Unlock()
	if awaited == nil {
		return false
	}
	tracker.CatchUpNoticed()
	named := slices.DeleteFunc(tracker.EverMapped(pid), func(f *process.File) bool {
		return !slices.ContainsFunc(awaited, func(q resolver.Query) bool { return q.Names(fileAt(f, f.Path())) })
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.ContainsFunc(named, func(f *process.File) bool { return !m.met[f] }) {
		return false
	}
	m.held = append(m.held, pid)
	m.notes.wake()
	return true
}

// meet notes that the probes have been checked against some files.
func (m *mappings) meet(files []*process.File) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.met == nil {
		m.met = map[*process.File]bool{}
	}
	for _, f := range files {
		m.met[f] = true
	}
}

// takeChanges returns the processes that have changed, and those that are held, and forgets them.
func (m *mappings) takeChanges() (pids map[int]bool, held []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	pids, held, m.pids, m.held = m.pids, m.held, nil, nil
	return pids, held
}

// noteMove is textguard.Config.Moved.
func (m *mappings) noteMove(pid int, at uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.moves == nil {
		m.moves = map[int]uint64{}
	}
	m.moves[pid] = cmp.Or(m.moves[pid], at)
}

func (m *mappings) takeMoves() (moves map[int]uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	moves, m.moves = m.moves, nil
	return moves
}
