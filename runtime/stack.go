package runtime

import (
	"slices"
	"sync"
	"time"

	"probescript/internal/addr"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/internal/value"
	"probescript/resolver"
	"probescript/runtime/internal/process"
)

// maxMapped bounds the files of processes that are remembered. Past it they are looked at afresh.
const maxMapped = 1 << 14

// stacks decodes the stacks and the symbols in a trace's events, on any goroutine.
type stacks struct {
	scope    *scope
	mappings *mappings
	backend  *lockedBackend
	resolver *resolver.Resolver

	// wanted says that a probe that captures them has been placed. Only the trace's own goroutine uses it.
	wanted bool

	mu     sync.Mutex
	decode func(*plan.Backtrace, plan.Record, findFunc) value.Value
	symbol func(at, dynamic addr.Runtime, code plan.CodeMap, find findFunc) value.Value
	fileAt func(addr.Runtime, []addr.Runtime, findFunc) (any, addr.Link)
	// mapped is nil for a file that is out of reach. Each mapping has its own entry, since a file may be rebuilt
	// between two of them and keep its inode.
	mapped map[mappedFile]*resolver.File
	// caughtUp is a time up to which the tracker knows the mappings, or that they were lost.
	caughtUp uint64
}

// catchUpMappings returns once the tracker knows all that has been mapped so far, or that it does not.
func (s *stacks) catchUpMappings() {
	_ = s.backend.syncText() // if that fails, so does the trace's own sync, which gives a bound
	moves := s.mappings.takeMoves()
	s.scope.tracker.CatchUp()
	for pid, at := range moves {
		s.scope.tracker.DistrustMappings(pid, at)
	}
}

// rememberFiles notes what mapped files hold, if stacks may lead through them.
func (s *stacks) rememberFiles(files []*process.File) {
	if s.wanted {
		for _, f := range files {
			f.Remember()
		}
	}
}

type mappedFile struct {
	since uint64
	file  *process.File
}

// unwinding is an event as a plan.Unwinder.
type unwinding Event

func (e *unwinding) Unwind(b *plan.Backtrace, r plan.Record) value.Value {
	s := e.point.probe.trace.stacks
	s.mu.Lock()
	defer s.mu.Unlock()
	_, find := s.spaceAt(int(e.PID), e.hit)
	return s.decode(b, r, find)
}

func (e *unwinding) Symbol(at, dynamic addr.Runtime) value.Value {
	s := e.point.probe.trace.stacks
	s.mu.Lock()
	defer s.mu.Unlock()
	space, find := s.spaceAt(int(e.PID), e.hit)
	return s.symbol(at, dynamic, space, find)
}

func (e *unwinding) FileAt(at addr.Runtime) (any, addr.Link) {
	s := e.point.probe.trace.stacks
	s.mu.Lock()
	defer s.mu.Unlock()
	space, find := s.spaceAt(int(e.PID), e.hit)
	return s.fileAt(at, space.Near(at), find)
}

// stackOf returns the stack that an event of the point would have, given its chain and its time.
func (pt *point) stackOf(chain *plan.Chain, hit uint64) (stack value.Value) {
	for _, f := range pt.Fields {
		if shape, ok := f.Shape.(*plan.Backtrace); ok {
			return shape.DecodeChain(chain, &unwinding{PID: chain.PID, hit: hit, point: pt})
		}
	}
	return stack
}

// findFunc returns the file that is mapped at an address, the position in it, and whether that is known.
type findFunc = func(addr.Runtime) (*resolver.File, addr.Offset, bool)

// spaceAt returns what a process had mapped at a time on the clock of perf.Now. The caller holds mu while it uses the function.
func (s *stacks) spaceAt(pid int, at uint64) (process.Space, findFunc) {
	if s.decode == nil {
		s.decode, s.symbol, s.fileAt = (*private.Of(s.resolver))()
		s.mapped = map[mappedFile]*resolver.File{}
	}
	if at >= s.caughtUp {
		s.caughtUp = perf.Now()
		s.catchUpMappings()
	}
	if len(s.mapped) >= maxMapped {
		clear(s.mapped)
	}
	space := s.scope.tracker.SpaceAt(pid, at)
	checked := make([]mappedFile, 0, 8)
	return space, func(a addr.Runtime) (*resolver.File, addr.Offset, bool) {
		location := space.Find(a)
		if location.Unknown {
			return nil, 0, false
		}
		file, key := location.File, mappedFile{location.Since, location.File}
		opened, seen := s.mapped[key]
		if file == nil || seen && (opened == nil || slices.Contains(checked, key)) {
			return opened, location.Offset, true
		}
		checked = append(checked, key)
		mappedAt := time.Now().Add(-time.Duration(perf.Now() - location.Since))
		if !seen {
			if path := file.PathAsOf(mappedAt); path != "" {
				opened = new(fileAt(file, path))
			}
		} else if file.IsOverwritten(mappedAt) { // an open file is read in place, so it would give the new names
			opened = nil
		}
		s.mapped[key] = opened
		return opened, location.Offset, true
	}
}
