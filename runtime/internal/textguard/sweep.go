package textguard

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/runtime/internal/codecopy"
	"probescript/runtime/internal/procfs"
)

// A copy that has not run when the trace ends would trap when no one is there to mend it. So the guard looks for such copies last.

// HasSurvivors reports whether a traced process that maps a probed file is still running.
func (g *Guard) HasSurvivors() bool { return len(g.survivors()) > 0 }

// survivors returns those, each with the regions in which it may have copies.
func (g *Guard) survivors() (all []codecopy.Process) {
	if len(g.files) == 0 {
		return nil
	}
	for _, pid := range g.config.Traced() {
		if regions, _ := procfs.AllMaps(pid); pid != os.Getpid() && slices.ContainsFunc(regions, g.isProbed) {
			isOriginal := func(r procfs.Region) bool {
				return g.isProbed(r) && (r.Executable || !r.Writable) || g.mayBeDebuggers(pid, regions, r.Start)
			}
			all = append(all, codecopy.Process{PID: pid, Regions: slices.DeleteFunc(slices.Clone(regions), isOriginal)})
		}
	}
	return all
}

// sweepCopies takes the breakpoints out of the copies in the memory of the traced processes.
func (g *Guard) sweepCopies() {
	var searched []codecopy.Process
	for _, p := range g.survivors() {
		_ = g.mend(p.PID, func(m memory) error { // most fail because the process has gone
			p.Search, p.Memory = g.copySearch(), m
			return g.liftFound(m, p.InAllCode())
		})
		p.Memory = memoryOf(p.PID)
		searched = append(searched, p)
	}
	g.mu.Lock()
	saved := codecopy.InAllData(searched)
	g.mu.Unlock()
	for i, found := range saved {
		if len(found) > 0 {
			g.liftSaved(searched[i])
		}
	}
}

// memoryOf is that of a process. It holds no descriptor, since there may be thousands.
type memoryOf int

func (pid memoryOf) ReadAt(data []byte, at int64) (int, error) {
	file, err := os.Open(procfs.Dir(int(pid)) + "/mem")
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(data, at)
}

// liftSaved takes the breakpoints out of a process's data. It stops the process, which could otherwise reuse the memory meanwhile.
func (g *Guard) liftSaved(p codecopy.Process) {
	lift := func(m memory) error {
		p.Memory = m
		return g.liftFound(m, codecopy.InAllData([]codecopy.Process{p})[0])
	}
	if isStopped(p.PID) {
		_ = g.mend(p.PID, lift) // nothing else could be done
		return
	}
	if stop := (compile.Remap{PID: int32(p.PID), Act: compile.Traps, Stops: 1}); g.remaps != nil && g.remaps.Unanswered().Add(stop) == nil { // for the watchdog
		defer g.remaps.Unanswered().Remove(stop)
	}
	if unix.Kill(p.PID, unix.SIGSTOP) == nil {
		g.whileStopped(p.PID, lift)
	}
}

// liftFound lifts what a search has found. The lock is held.
func (g *Guard) liftFound(m memory, found codecopy.Found) (err error) {
	for at, position := range found {
		f, offset := probedCode(g.files).split(position)
		_, failure := m.lift(f, f.between(offset, 1)[0], addr.Runtime(at))
		err = errors.Join(err, failure)
	}
	return err
}
