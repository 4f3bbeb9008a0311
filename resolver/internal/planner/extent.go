package planner

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// Heuristic: the extent of a call. A thread, or in Go a goroutine, has one slot that holds the level of its outermost call of a
// function, and is unset between calls. A level is the CFA, counted in Go from the top of the stack, less a little for each
// inlined call around the code. Only a call at a higher level can be around another. So an exit or a landing clears the slot
// unless that is higher than its own level. No exit needs to know its entry, so recursion and tail calls take nothing more, and
// the child of a fork leaves the call as its parent does.

// inlineLevels is the number of levels in one byte of the stack.
const inlineLevels = 256

// The doubts that arise at a hit.
var (
	missedEnd = bound.Bound{Kind: bound.About,
		Why: "a call began outside one that seemed to be in progress, as on another stack, or after an unwinding that was not seen"}
	missedBeginning = bound.Bound{Kind: bound.AtLeast,
		Why: "a call returned that was not known to be in progress"}
	unfollowedEnd = bound.Bound{Kind: bound.AtLeast,
		Why: "a call went on in a tail call that cannot be followed"}
	switchedStacks = bound.Bound{Kind: bound.About,
		Why: "a thread switched stacks, as fibers do, while a call was unfinished"}
	missedUnwinding = bound.Bound{Kind: bound.About,
		Why: "a call was left in a way that was not seen"}
	replacedProgram = bound.Bound{Kind: bound.About,
		Why: "a Go program called exec, and so left its calls unseen"}
	unseenEnds = bound.Bound{Kind: bound.About,
		Why: "it may end in a tail call whose return is not seen"}
)

// extent builds the points that keep that slot. They use the first slot of a thread or of a process, which a trace renumbers.
type extent struct {
	*builder
	// state is the slot, and top is what its levels are counted from.
	state plan.Saved
	top   plan.Expr
}

func newExtent(at sites.Anchor, r Request) (*extent, error) {
	x := &extent{builder: newBuilder(at, r), state: plan.Saved{Slot: plan.FirstThreadSlot, Frame: plan.Const(0)}, top: plan.Const(0)}
	g, hasGoroutine := at.Fn.Goroutine()
	switch {
	case x.img.CPU == arch.ARM:
		return nil, refuse("the ends of calls are not followed in 32-bit ARM code")
	case hasGoroutine:
		word := x.img.CPU.WordSize
		x.state, x.top = plan.Saved{Slot: plan.FirstProcessSlot, Frame: g}, plan.Load{Addr: plan.Plus(g, int64(word)), Size: uint8(word)}
	case at.Fn.IsGo():
		return nil, refuse("where this Go code keeps its goroutine is not known")
	}
	return x, nil
}

func (x *extent) level(cfa plan.Expr, inlined int64) plan.Expr {
	return plan.Plus(plan.Combine(plan.Mul, plan.Combine(plan.Sub, cfa, x.top), plan.Const(inlineLevels)), -inlined)
}

func (x *extent) inCall() plan.Expr { return isSet(x.state.Slot, x.state.Frame) }

// reaches returns the condition that there is a call in progress, and that it is no higher than a level.
func (x *extent) reaches(level plan.Expr) plan.Expr {
	return plan.Both(x.inCall(), plan.Combine(plan.LeS, x.inCall(), level))
}

// update adds a point that sets the slot, or clears it. It counts its hits, since they cost the program time.
func (x *extent) update(at sites.Anchor, when, value plan.Expr) error {
	set := plan.Update{When: plan.Both(at.When, when), Slot: x.state.Slot, Frame: x.state.Frame, Value: value}
	return x.add(x.pointOf(at, &plan.Plan{Updates: []plan.Update{plan.Count(nil), set}}))
}

// doubt adds a point that counts the hits at which the slot proves unreliable.
func (x *extent) doubt(at sites.Anchor, when plan.Expr, why bound.Bound) error {
	point := x.pointOf(at, &plan.Plan{Updates: []plan.Update{plan.Count(plan.Both(at.When, when))}})
	point.Doubt = why
	return x.add(point)
}

// BuildExtent returns a site that makes no events, and keeps track of the calls that begin at an entry. others are as for
// BuildReturn, and reentered is what Reentered gives for all the entries.
func BuildExtent(entry sites.Anchor, r Request, others []*image.Image, reentered func(*image.Func) bool) (Site, error) {
	x, err := newExtent(entry, r)
	if err != nil {
		return Site{}, err
	}
	if entry.Future != nil {
		return Site{}, refuse("it is an async fn, whose call belongs to no one thread")
	}
	cfa, err := scope.New(entry.Position).CFA()
	if err != nil {
		return Site{}, Refusal{err}
	}
	depth := inlineDepth(entry)
	first, highestOver := entry, x.level(cfa, 0)
	if first.Rank = rankSave; entry.IsInlined() || len(entry.Start.Skip) > 0 || reentered(entry.Fn) {
		highestOver = x.level(cfa, inlineLevels)
	}
	if err := x.doubt(first, x.reaches(highestOver), missedEnd); err != nil {
		return Site{}, err
	}
	level := x.level(cfa, depth)
	if err := x.update(entry, plan.If(x.inCall(), x.reaches(level), plan.Const(1)), level); err != nil {
		return Site{}, err
	}
	outlastsFrame := true
	if entry.IsInlined() {
		outlastsFrame, err = x.addInlinedEnds(depth)
	}
	if outlastsFrame && err == nil {
		err = x.addEnds(others)
	}
	return x.Site, err
}

// Reentered returns whether tail calls may lead to a function from one that has one of some entries. Any other function that
// begins in the very frame of an unfinished call shows that to be over.
func Reentered(entries []sites.Anchor, r Request) func(*image.Func) bool {
	reached := map[*image.Func]bool{}
	for _, entry := range entries {
		found, err := scanExits(entry, r)
		if err != nil || found.unknown != "" {
			return func(*image.Func) bool { return true }
		}
		g, _ := entry.Fn.Graph() // it was scanned
		reached[entry.Fn] = reached[entry.Fn] || found.reentered || g.JumpsTo(entry.At) || g.JumpsTo(entry.Fn.Entry) && !entry.Fn.IsGo()
		for _, callee := range found.callees[1:] {
			reached[callee] = true
		}
	}
	return func(fn *image.Func) bool { return reached[fn] }
}

// scanExits finds the rets of an entry's function and of what that tail-calls. The silent points of a return are not needed, so they
// go to a builder of their own.
func scanExits(entry sites.Anchor, r Request) (*exits, error) {
	found := &exits{builder: newBuilder(entry, r), callees: []*image.Func{entry.Fn}, jumps: map[*image.Func]int{}}
	for n := 0; n < len(found.callees); n++ {
		if err := found.scan(found.callees[n]); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// inlineDepth counts the inlined calls that an anchor lies in.
func inlineDepth(a sites.Anchor) (depth int64) {
	if a.GoCall != nil {
		depth = max(int64(a.GoCall.Depth()), 1)
	}
	for d := a.Scope; d.Valid() && d != a.Fn.DIE; d = d.Parent() {
		if d.Tag() == godwarf.TagInlinedSubroutine {
			depth++
		}
	}
	return min(depth, inlineLevels-1)
}

// addEnds adds the points at which the frame of the function is left, by a ret of its own or after tail calls.
func (x *extent) addEnds(others []*image.Image) error {
	found, err := scanExits(x.Anchor, x.Request)
	if err != nil {
		return err
	}
	if found.unknown != "" {
		if err := found.exitAtReturnAddresses(others); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(found.Caveats[len(x.Caveats):], func(c sites.Caveat) bool { return c.Bound == unseenReturns }) {
		x.AddCaveat(sites.Caveat{Bound: unseenEnds})
	}
	for _, end := range found.found {
		at, ends := end.Anchor, x.reaches(x.level(end.cfa, 0))
		var err error
		switch {
		case end.afterCall:
		case end.early:
			at.Rank, err = rankEdge, x.doubt(at, ends, unfollowedEnd)
		case at.Fn == x.Fn && !x.IsInlined() && x.When == nil:
			at.Rank, err = rankEdge, x.doubt(at, plan.Not(x.inCall()), missedBeginning)
		default:
			at.Rank = rankEdge
		}
		if err != nil {
			return err
		}
		if err := x.update(at, ends, nil); err != nil {
			return err
		}
	}
	return nil
}

// addInlinedEnds adds a point at each first instruction from which none of an inlined call's code can be reached. An exception,
// a panic or a longjmp may leave the call for a place in the same frame, so the search starts at those too. It reports whether
// the call can last until its frame is left.
func (x *extent) addInlinedEnds(depth int64) (outlastsFrame bool, err error) {
	g, _ := x.Fn.Graph() // the entry came from it
	entry, _ := g.Index(x.At)
	code := x.Scope.Ranges()
	if x.GoCall != nil {
		code = x.GoCall.Code()
	}
	inside, seen := inlinedBody(g, entry, code), map[int]bool{}
	work := slices.Clone(g.Successors(entry))
	outlastsFrame = leavesFunction(g, entry)
	for i := range g.Insts {
		if i != g.Entry && !g.Insts[i].Nop && slices.Contains(g.Predecessors(i), disasm.Outside) || i > 0 && x.returnsTwice(g.Insts[i-1]) {
			work = append(work, i)
		}
	}
	for ; len(work) > 0; work = work[1:] {
		i := work[0]
		if seen[i] || i == entry || g.Insts[i].Flow == disasm.Stop {
			continue
		}
		if seen[i] = true; inside[i] {
			outlastsFrame = outlastsFrame || leavesFunction(g, i)
			work = append(work, g.Successors(i)...)
			continue
		}
		at := sites.Anchor{Position: scope.Position{Fn: x.Fn, At: g.Insts[i].At}, Rank: rankSave - 2}
		cfa, err := scope.New(at.Position).CFA()
		if err != nil {
			return false, refuse("the frame at %v, where its inlined call ends, is not known", at.At)
		}
		if err := x.update(at, x.reaches(x.level(cfa, depth)), nil); err != nil {
			return false, err
		}
	}
	return outlastsFrame, nil
}

// leavesFunction reports whether an instruction may return, or jump out of its function.
func leavesFunction(g *disasm.Graph, i int) bool {
	switch next := len(g.Successors(i)); g.Insts[i].Flow {
	case disasm.Jump:
		return next == 0
	case disasm.Branch:
		return next < 2
	default:
		return g.Insts[i].Flow == disasm.Return
	}
}

// returnsTwice reports whether an instruction is a call of setjmp.
func (x *extent) returnsTwice(in disasm.Inst) bool {
	if in.Flow != disasm.Call {
		return false
	}
	imported, isImport := x.img.Import(in)
	name := imported.Symbol
	if !isImport {
		symbol, _ := x.img.SymbolAt(in.Target)
		name = symbol.Name
	}
	return slices.Contains([]string{"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp"}, name)
}
