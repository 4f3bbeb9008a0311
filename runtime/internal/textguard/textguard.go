// Package textguard keeps a program alive that reads its own code, and so finds the breakpoints of uprobes there.
//
// One that moves its code to huge pages copies them, and the kernel takes a trap in the copy for the program's own
// (moved.go). One that hashes its code aborts (selfcheck.go). In both cases a BPF program stops the process at the last
// moment, the guard puts the instructions back in its memory (memory.go) and lets it go on, and the points that it then
// misses get a bound. A copy at another address is mended when a thread traps there (copied.go, sigtrap.go), or else when the trace
// ends (sweep.go). What else a program can do to its code is answered in code_changes.go. If the tracer is killed while a
// process waits, a helper takes over (watchdog.go).
package textguard

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/runtime/internal/codecopy"
	"probescript/runtime/internal/procfs"
)

// Config is what a guard needs of its trace. The callbacks are as in backend.Config.
type Config struct {
	// Gates is the back end for the guard's own points, which stop a process.
	Gates *backend.Driver
	// Confined reports whether only the traced processes get breakpoints, and Traced returns those, or else all.
	Confined func() bool
	Traced   func() []int
	// IsTraced also holds for a process that has exited. It may be called on any goroutine.
	IsTraced func(pid int) bool
	// Moved is told, on any goroutine, of each mremap of code, of which the kernel makes no perf record.
	Moved         func(pid int, at uint64)
	Explain, Warn func(string)
	Refused       func(backend.PointID, error)
	Inexact       func(backend.PointID, bound.Bound)
}

// Guard watches the points that pass through Attach. One goroutine at a time may call it.
type Guard struct {
	config Config
	// remaps is nil until it is needed, or where unwatched says why there can be none.
	remaps    *bpf.RemapWatcher
	unwatched error
	checks    selfChecks
	// watchdog is started before anything can stop a process.
	watchdog      *watchdog
	watchdogTried bool

	// mu guards the rest, and is held while a process's memory is changed.
	mu    sync.Mutex
	files []*file
	live  map[backend.PointID]bool
	// search is nil until it is needed, and after the breakpoints have changed.
	search *codecopy.Search
}

// New returns a guard of no points. The caller closes it, after the back end.
func New(config Config) *Guard {
	return &Guard{config: config, live: map[backend.PointID]bool{}}
}

// Unwatched returns why a process that moves its code would not be stopped, or nil. It starts the watch.
func (g *Guard) Unwatched() error {
	if g.remaps != nil || g.unwatched != nil {
		return g.unwatched
	}
	var starting sync.WaitGroup
	starting.Go(g.startWatchdog) // which waits for an exec
	remaps, err := bpf.WatchRemaps(g.handle, g.rescue)
	starting.Wait()
	if g.remaps = remaps; err != nil {
		g.unwatched = errors.New("to watch for that takes BPF and Linux 6.1")
		g.config.Explain("a program that moves its own code cannot be watched for: " + err.Error())
		return g.unwatched
	}
	g.watchdog.tell(remapsSubject, g.remaps.Unanswered().FD())
	return nil
}

// Attach is called before the back end's. It returns the points that may be placed, and tells Refused of the others.
func (g *Guard) Attach(points []backend.Point) (admitted []backend.Point, err error) {
	files := map[string]*file{}
	for _, p := range points {
		code := p.UserCode()
		if code == nil {
			admitted = append(admitted, p)
			continue
		}
		if files[code.File.Path] == nil {
			if files[code.File.Path], err = g.open(p); err != nil {
				return nil, fmt.Errorf("cannot probe a file: %w", err)
			}
		}
		if code.SelfCheck != nil {
			if err := g.gate(files[code.File.Path], p); err != nil {
				g.config.Refused(p.ID, err)
				continue
			}
			p.MustConfine = p.MustConfine || g.checks.confined
		}
		g.mu.Lock()
		b := files[code.File.Path].add(plan.Instruction{Address: p.Address, Offset: code.Offset}, code.SelfCheck != nil)
		g.search = nil
		b.points, b.noted, g.live[p.ID], admitted = append(b.points, p.ID), 0, true, append(admitted, p)
		g.mu.Unlock()
	}
	for _, f := range files {
		if len(f.breakpoints) > 0 && g.Unwatched() == nil {
			err = errors.Join(err, g.watch(f))
		}
	}
	if len(files) > 0 {
		err = errors.Join(err, g.watchdog.name(g.config.Traced()))
	}
	return admitted, err
}

// watch tells the watcher where a file has breakpoints.
func (g *Guard) watch(f *file) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(f.inodes) == 1 {
		err = f.learnInodes(g.remaps)
	}
	err = errors.Join(err, g.watchdog.describe(slices.Index(g.files, f), f))
	for _, inode := range slices.Compact(slices.Clone(f.inodes)) {
		span := compile.Span{First: math.MaxUint64, Image: f.layout.Size}
		for _, twin := range g.numbered(inode) {
			if all := twin.breakpoints; len(all) > 0 {
				span.First, span.Last = min(span.First, uint64(all[0].Offset)), max(span.Last, uint64(all[len(all)-1].Offset))
			}
		}
		err = errors.Join(err, g.remaps.Watch(inode, span))
	}
	return err
}

// numbered returns the files that have an inode number. A mapping's device may not be the one that stat gives.
func (g *Guard) numbered(inode uint64) []*file {
	return slices.DeleteFunc(slices.Clone(g.files), func(f *file) bool { return !f.has(inode) })
}

// isProbed reports whether a region maps one of the files.
func (g *Guard) isProbed(r procfs.Region) bool {
	return slices.ContainsFunc(g.files, func(f *file) bool { return f.has(r.File.Inode) })
}

// open returns the file of a point.
func (g *Guard) open(p backend.Point) (*file, error) {
	named := p.UserCode().File
	content, err := named.Open()
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(content.Fd()), &stat)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil {
		return nil, errors.Join(err, content.Close())
	}
	for _, f := range g.files {
		if f.device == stat.Dev && f.inodes[0] == stat.Ino {
			if f.changed != stat.Ctim && !f.hasLive(g.live) { // it may have been overwritten
				g.search = nil
				f.changed, f.breakpoints, f.layout = stat.Ctim, nil, resolver.File{Path: named.Path}.Layout()
			}
			return f, content.Close()
		}
	}
	f := &file{
		content: content, name: named.String(), device: stat.Dev, changed: stat.Ctim, inodes: []uint64{stat.Ino},
		layout: resolver.File{Path: named.Path}.Layout(), trap: trapOf(p.CPU),
	}
	g.files = append(g.files, f)
	return f, nil
}

// Sync returns once the points have the bounds for all that processes have done to their code so far.
func (g *Guard) Sync() error {
	if g.remaps == nil {
		return nil
	}
	return g.remaps.Sync()
}

// Detach is called before the back end's, and after an Attach of the back end that failed.
func (g *Guard) Detach(ids []backend.PointID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, id := range ids {
		delete(g.live, id)
	}
}

// Detached is called after the back end's Detach. It removes the guard's own uprobes from the files that have no points
// left, and so may be about to be overwritten.
func (g *Guard) Detached() error {
	g.mu.Lock()
	var idle []backend.PointID
	for i, check := range g.checks.all {
		if _, gated := g.checks.gated[check.file]; gated && !check.file.hasLive(g.live) {
			idle = append(idle, backend.PointID(2*i), backend.PointID(2*i+1))
		}
	}
	for _, id := range idle {
		delete(g.checks.gated, g.checks.all[id/2].file)
	}
	g.mu.Unlock()
	if idle == nil {
		return nil
	}
	return g.checks.gates.Detach(idle)
}

// Follow is called with the back end's.
func (g *Guard) Follow(pid int) (err error) {
	if g.watchdog != nil && !slices.Contains(g.watchdog.traced, pid) {
		err = g.watchdog.name(append(g.config.Traced(), pid))
	}
	if g.checks.gates == nil {
		return err
	}
	return errors.Join(err, g.checks.gates.Follow(pid))
}

// Close returns once no process that the guard has stopped is still so, and the copies that it can find are mended.
func (g *Guard) Close() (err error) {
	g.sweepCopies()
	if g.remaps != nil {
		err = g.remaps.Close()
	}
	err = errors.Join(err, g.checks.close(), g.watchdog.close())
	for _, f := range g.files {
		err = errors.Join(err, f.content.Close())
	}
	return err
}

// giveBound gives a bound to the live points of some breakpoints, and reports whether there are any. The lock is held.
func (g *Guard) giveBound(breakpoints []*breakpoint, how bound.Bound) (some bool) {
	for _, b := range breakpoints {
		for _, id := range b.points {
			if g.live[id] {
				g.config.Inexact(id, how)
				some = true
			}
		}
	}
	return some
}
