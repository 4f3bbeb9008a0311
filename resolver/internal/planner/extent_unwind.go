package planner

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// Heuristic: fibers. To a landing, a switch to a stack at a higher address looks like a longjmp, and ends the extent of the call that
// was left. But no longjmp goes down its own stack, and a fiber can be resumed only by a switch that does go down. So such a switch
// casts doubt if it comes during a call, or in a process where a landing has ended one.

// everLanded is the slot of a process that says so. Outside Go, extents have no other use for the slots of a process.
var everLanded = plan.Saved{Slot: plan.FirstProcessSlot, Frame: plan.Const(0)}

// departures collects the sites at which the code of one file leaves calls without their rets.
type departures struct {
	Request
	sites []Site
	err   error
}

// add builds the site at an anchor.
func (d *departures) add(at sites.Anchor, build func(*extent) error) {
	x, err := newExtent(at, d.Request)
	if err == nil {
		err = build(x)
	}
	if err == nil {
		d.sites = append(d.sites, x.Site)
	} else if d.err == nil {
		d.err = err
	}
}

// BuildLandings returns the sites that end the extents of the calls which a file's code unwinds, and those that notice when that
// cannot be told. With an error it returns those that can be probed.
func BuildLandings(f *sites.Finder, r Request) ([]Site, error) {
	d, landings := &departures{Request: r}, f.Landings()
	if len(landings) == 0 {
		return nil, nil
	}
	for _, at := range landings {
		d.add(at, (*extent).addLanding)
	}
	// Generated code, or a signal handler that rewrites its context, can leave a call with no landing. Its slot is then still set
	// when the thread ends, further up the stack.
	for _, fn := range sites.FuncsNamed(f.Image, "exit", "__call_tls_dtors") {
		at := sites.Entry(fn, fn.Symbol)
		at.Rank = rankSave
		d.add(at, func(x *extent) error {
			cfa := plan.Plus(plan.Reg(x.img.CPU.SP), int64(x.img.CPU.ReturnAddressSize))
			return x.doubt(at, x.reaches(x.level(cfa, 0)), missedUnwinding)
		})
	}
	d.addGoExits(f.Image)
	return d.sites, d.err
}

// addLanding ends the extents of the calls that are over at the anchor.
func (x *extent) addLanding() error {
	at := x.Anchor
	if at.Landing == nil { // Go's deferreturn
		cfa, err := scope.New(at.Position).CFA()
		if err != nil {
			return Refusal{err}
		}
		at.Rank = rankEdge
		return x.update(at, x.reaches(x.level(cfa, 0)), nil)
	}
	down := plan.Combine(plan.LtU, at.Landing, plan.Reg(x.img.CPU.SP))
	if err := x.doubt(at, plan.Both(down, plan.If(x.inCall(), plan.Const(1), isSet(everLanded.Slot, everLanded.Frame))), switchedStacks); err != nil {
		return err
	}
	// This has a point of its own, since a back end enables the points that only clear shared slots before those that set them.
	ends := x.reaches(x.level(at.Landing, 0))
	note := plan.Update{When: ends, Slot: everLanded.Slot, Frame: everLanded.Frame, Value: plan.Const(1)}
	if err := x.add(x.pointOf(at, &plan.Plan{Updates: []plan.Update{note}})); err != nil {
		return err
	}
	at.Rank = rankEdge
	return x.update(at, ends, nil)
}

// addGoExits adds the sites at which Go leaves calls without a landing: a goroutine exits, and its successor will have the same
// address; or the program is replaced.
func (d *departures) addGoExits(img *image.Image) {
	for _, fn := range sites.FuncsNamed(img, "syscall.Exec") {
		d.add(sites.Entry(fn, fn.Symbol), func(x *extent) error { return x.doubt(x.Anchor, nil, replacedProgram) })
	}
	exit := sites.FuncsNamed(img, "runtime.goexit1")
	for _, fn := range sites.FuncsNamed(img, "runtime.Goexit") {
		g, err := fn.Graph()
		if err != nil {
			d.err = err
			return
		}
		before := len(d.sites)
		for _, in := range g.Insts {
			if len(exit) > 0 && in.Flow == disasm.Call && in.Target == exit[0].Entry {
				at := sites.Anchor{Position: scope.Position{Fn: fn, At: in.At, Scope: fn.DIE}, Func: fn.Symbol, Rank: rankEdge, Why: "where a goroutine exits"}
				d.add(at, func(x *extent) error { return x.update(at, nil, nil) })
			}
		}
		if len(d.sites) == before {
			d.err = refuse("it is not known where runtime.Goexit ends its goroutine")
		}
	}
}
