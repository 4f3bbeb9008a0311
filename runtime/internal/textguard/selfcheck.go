package textguard

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf"
	"probescript/runtime/internal/backend/bpf/compile"
)

// selfChecks stops processes at the beginning and the end of each plan.SelfCheck, by points of its own: the gates.
type selfChecks struct {
	// gates is nil until there is one, or where unable says why there can be none.
	gates  backend.Backend
	unable error
	stops  bpf.Waiting[compile.Stop]
	// confined says that only the traced processes have them.
	confined bool
	// gated has, for each file that a gate was wanted for, why it has none, or nil.
	gated    map[*file]error
	handlers sync.WaitGroup

	// These are guarded by Guard.mu. A check's gates have the ids 2n and 2n+1.
	all []selfCheck
	// lifted has the breakpoints of the processes that are in a check.
	lifted map[int][]*breakpoint
}

type selfCheck struct {
	*plan.SelfCheck
	file *file
}

// gate places the gates of a point's check, unless they are in place.
func (g *Guard) gate(f *file, p backend.Point) error {
	s, check := &g.checks, p.UserCode().SelfCheck
	if s.gated == nil {
		s.gated, s.lifted = map[*file]error{}, map[int][]*breakpoint{}
		s.unable = g.openGates()
	}
	if _, tried := s.gated[f]; !tried && s.unable == nil {
		g.mu.Lock()
		first := backend.PointID(2 * len(s.all))
		s.all = append(s.all, selfCheck{check, f})
		f.add(check.Begin, true)
		g.mu.Unlock()
		s.gated[f] = s.gates.Attach(gatesOf(p, first, s.confined))
	}
	if err := errors.Join(s.unable, s.gated[f]); err != nil {
		return fmt.Errorf("in FIPS mode the program hashes that code as it starts, and would abort at a breakpoint; use --backend ptrace (%w)", err)
	}
	return nil
}

func (g *Guard) openGates() (err error) {
	if os.Geteuid() != 0 {
		return errors.New("to lift one meanwhile takes root")
	}
	s := &g.checks
	s.confined = g.config.Confined()
	if s.gates, err = g.config.Gates.Open(backend.Config{Everyone: !s.confined, Deliver: g.passGate, Explain: func(string) {}}); err != nil {
		return err
	}
	if s.stops, err = bpf.StopsOf(s.gates); err != nil {
		return err
	}
	g.startWatchdog()
	g.watchdog.tell(gatesSubject, s.stops.FD())
	for _, pid := range g.config.Traced() {
		err = errors.Join(err, s.gates.Follow(pid))
	}
	return err
}

// gatesOf returns the points that stop a process at the beginning of a point's check, and at the end of one that has begun.
// Their records hold the program counter.
func gatesOf(p backend.Point, first backend.PointID, confined bool) []backend.Point {
	gate := func(id backend.PointID, at plan.Instruction, guard, begun plan.Expr) backend.Point {
		return backend.Point{ID: id, Site: first, MustConfine: confined, Point: plan.Point{
			Source: &plan.UserCode{File: p.UserCode().File, Offset: at.Offset}, CPU: p.CPU, Address: at.Address,
			Plan: &plan.Plan{
				Emit: true, Stops: true, Guard: guard, Captures: []plan.Capture{{From: plan.Reg(p.CPU.PC)}},
				Updates: []plan.Update{{Frame: plan.Const(0), Value: begun}},
			},
		}}
	}
	check := p.UserCode().SelfCheck
	return []backend.Point{
		gate(first, check.Begin, nil, plan.Const(1)),
		gate(first+1, check.End, plan.Saved{Frame: plan.Const(0)}, nil),
	}
}

// passGate takes the hit of a gate, which has stopped its process.
func (g *Guard) passGate(hit *backend.Hit) {
	pc, _ := plan.Record{Captures: 1, Data: hit.Data}.Word(0)
	pid, id, stop := int(hit.PID), hit.Point, compile.Stop{Point: uint32(hit.Point), CPU: hit.CPU, PID: hit.PID}
	g.checks.handlers.Go(func() {
		defer g.checks.stops.Remove(stop)
		traced := g.config.IsTraced(pid)
		g.whileStopped(pid, func(m memory) error {
			check := g.checks.all[id/2]
			if id%2 == 1 {
				return g.rearm(m, check.file, addr.Runtime(pc)-addr.Runtime(check.End.Address))
			}
			err := g.liftChecked(m, check.file, addr.Runtime(pc)-addr.Runtime(check.Begin.Address))
			if traced {
				g.giveBound(g.checks.lifted[pid], atLeast("a process hashed this code as it started, in FIPS mode, and its calls meanwhile were not seen"))
			}
			return err
		})
	})
}

// liftChecked lifts the breakpoints in the checked code of a file that is loaded with a bias.
func (g *Guard) liftChecked(m memory, f *file, bias addr.Runtime) error {
	g.checks.lifted[m.pid] = nil
	for _, b := range f.breakpoints {
		if !b.checked {
			continue
		}
		lifted, err := m.lift(f, b, bias+addr.Runtime(b.Address))
		if err != nil {
			return err
		}
		if lifted {
			g.checks.lifted[m.pid] = append(g.checks.lifted[m.pid], b)
		}
	}
	return nil
}

// rearm puts back the traps that were lifted, where the kernel still has a uprobe to answer for them.
func (g *Guard) rearm(m memory, f *file, bias addr.Runtime) (err error) {
	for _, b := range g.checks.lifted[m.pid] {
		for _, id := range b.points {
			if g.live[id] {
				err = errors.Join(err, m.write(bias+addr.Runtime(b.Address), f.trap))
				break
			}
		}
	}
	delete(g.checks.lifted, m.pid)
	return err
}

func (s *selfChecks) close() error {
	if s.gates == nil {
		return nil
	}
	var ids []backend.PointID
	for id := range backend.PointID(2 * len(s.all)) {
		ids = append(ids, id)
	}
	err := errors.Join(s.gates.Detach(ids), s.gates.Sync())
	s.handlers.Wait()
	return errors.Join(err, s.gates.Close())
}
