package planner

import (
	"fmt"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// Heuristic: following a future. The call of a Rust async fn begins at the poll that finds its future Unresumed, and ends
// at the ret that leaves it Returned. A future is pinned from its first poll on, so its address is the call's key, on
// whatever thread. Slots belong to one site, so a nested future at the same address has others. A future that is dropped
// unfinished leaves its slots behind, and the first poll of the next one at that address overwrites them.

// The further slots of an async fn. They lie among those for entry values, which its site does not use.
const (
	slotFuture  = firstKept - 1 - iota // by the frame of a poll: the future's address
	slotInlined                        // by the frame of an inlined poll: the future's address, unless it must wait
	slotPolls                          // by future: its polls so far
	slotOutput                         // by future: where the current poll is to put its result
)

// pollStart is the plans for one instruction at which polls start.
type pollStart struct {
	sites.PollStart
	begin plan.Point
	// end is what a completion captures, as seen from this instruction.
	end     *values
	ofEntry carried
	last    *completionScope
}

// buildAsyncReturn returns the site that fires when a future completes.
func (b *builder) buildAsyncReturn() (Site, error) {
	if b.Uretprobe {
		return Site{}, refuse("the kernel's return probe is not used for an async fn; leave out the option uretprobe")
	}
	var all []sites.PollStart
	for _, poll := range b.Future.Polls {
		all = append(all, poll.Starts...)
	}
	starts, err := b.planStarts(all)
	if err != nil {
		return Site{}, err
	}
	rest := starts
	for _, poll := range b.Future.Polls {
		if rest[0].IsInlined() {
			err = b.addInlinedCompletions(poll, rest[0])
		} else {
			err = b.addCompletions(rest[0], rest[0].Fn)
		}
		if err != nil {
			return Site{}, err
		}
		rest = rest[len(poll.Starts):]
	}
	if len(b.Points) == 0 {
		return Site{}, refuse("it never returns")
	}
	for _, s := range starts {
		if err := b.addStart(s); err != nil {
			return Site{}, err
		}
	}
	for _, store := range b.Future.Abandons {
		forget := plan.Update{When: leavesUnfinished(store), Slot: slotEntered, Frame: store.Future}
		if err := b.add(b.point(b.img, store.At, rankEdge, &plan.Plan{Updates: []plan.Update{forget}})); err != nil {
			return Site{}, err
		}
	}
	b.Why = "the completions of the futures that are polled at " + all[0].At.String()
	if len(all) > 1 {
		b.Why += fmt.Sprintf(" and %d other places", len(all)-1)
	}
	return b.Site, nil
}

// planStarts plans the captures of each start. A call may begin at one and complete in the copy of another. So if there are
// several, the record of a first poll begins with the index of its start, which chooses the shapes of its values.
func (b *builder) planStarts(all []sites.PollStart) ([]*pollStart, error) {
	anchor, indexed := b.Position, len(all) > 1 && slices.ContainsFunc(b.Items, isAtEntry)
	var starts []*pollStart
	var vars []Var
	for i, at := range all {
		b.Position = at.Position
		s := &pollStart{PollStart: at, last: newCompletionScope(b.Anchor, at)}
		first := s.last.first
		arguments := b.newValues(first.Frame)
		if indexed {
			arguments.Append(plan.Capture{From: plan.Const(i)})
		}
		if err := b.collect(arguments, first, first, isAtEntry); err != nil {
			return nil, err
		}
		s.begin = b.point(b.img, at.At, sites.RankEntry, &plan.Plan{Emit: true, Captures: arguments.Captures})
		if !at.IsFirst {
			s.begin.Plan.Guard = b.isInState(at.Future, sites.Unresumed)
		}
		s.begin.Fields, s.end = arguments.fields, b.newValues(first.Frame)
		s.last.carry(s.end, &s.begin, at.Future, indexed)
		s.ofEntry = carried{len(s.end.fields), len(s.end.Captures)}
		if err := b.returned(s.end, first, s.last, &s.last.entrySaver); err != nil {
			return nil, err
		}
		if starts = append(starts, s); i == 0 {
			vars = b.Vars
		} else if len(s.last.saves) != len(starts[0].last.saves) {
			return nil, refuse("the values for $exit are not found alike in all the copies of its code")
		}
	}
	b.Position, b.Vars = anchor, vars
	for _, s := range starts {
		for n := 0; indexed && n < s.ofEntry.fields; n++ {
			s.end.fields[n].Shape = plan.FromEntry{Shape: plan.Choice{Case: func(i uint64) plan.Shape { return starts[i].begin.Fields[n].Shape }}}
		}
	}
	return starts, nil
}

// addStart adds the point that begins a call at its first poll, and notes each poll.
func (b *builder) addStart(s *pollStart) error {
	frame, err := s.last.Key()
	if err != nil {
		return Refusal{err}
	}
	eachPoll := []plan.Update{{Slot: slotFuture, Frame: frame, Value: s.Future}}
	if s.IsInlined() {
		eachPoll[0].Slot, s.begin.Rank = slotInlined, sites.RankInstruction
	}
	if s.last.countsPolls {
		polls := plan.Expr(plan.Const(1))
		if !s.IsFirst {
			polls = plan.If(s.begin.Plan.Guard, polls, plan.Plus(plan.Saved{Slot: slotPolls, Frame: s.Future}, 1))
		}
		eachPoll = append(eachPoll, plan.Update{Slot: slotPolls, Frame: s.Future, Value: polls})
	}
	if s.last.output != nil {
		eachPoll = append(eachPoll, plan.Update{Slot: slotOutput, Frame: s.Future, Value: s.last.output})
	}
	s.last.saveAtEntry(s.begin, s.Future)
	s.begin.Plan.Updates = append(s.begin.Plan.Updates, eachPoll...)
	return b.add(s.begin)
}

// isInState returns the condition that the future at an address is in a state.
func (b *builder) isInState(future plan.Expr, state plan.Const) plan.Expr {
	tag := b.Future.State
	return plan.Combine(plan.Eq, plan.Load{Addr: plan.Plus(future, tag.Bit/8), Size: uint8(tag.Type.Size)}, state)
}

// leavesUnfinished returns the condition that a store says that its future waits, or has panicked.
func leavesUnfinished(store sites.StateStore) plan.Expr {
	return plan.Combine(plan.LeU, plan.Const(sites.Panicked), store.State)
}

// completion returns the point that ends, at an instruction, the call of the future at an address.
func (b *builder) completion(s *pollStart, at addr.Link, future, cfa plan.Expr) plan.Point {
	point := b.point(b.img, s.At, rankReturn, exitPlan(s.end, future, cfa, len(s.last.saves)))
	moveTo(&point, at, func(e plan.Expr) plan.Expr { return e }) // its addresses are relative to the start
	if s.last.countsPolls {
		point.Plan.Updates = append(point.Plan.Updates, plan.Update{Slot: slotPolls, Frame: future})
	}
	if s.last.output != nil {
		point.Plan.Updates = append(point.Plan.Updates, plan.Update{Slot: slotOutput, Frame: future})
	}
	if point.Fields = s.end.fields; s.begin.Role == plan.Begins {
		point.Role = plan.Ends
	}
	return point
}

// addCompletions adds a point at each instruction that leaves a poll function. A tail call does so too, since the
// state is stored before it. Fn is that function, or an end of it that LLVM's machine outliner has moved out.
func (b *builder) addCompletions(s *pollStart, fn *image.Func) error {
	g, err := fn.Graph()
	if err != nil {
		return Refusal{err}
	}
	x := &exits{builder: b}
	frame := x.keyAtRet()
	future := plan.Saved{Slot: slotFuture, Frame: frame}
	for i, in := range g.Insts {
		jumps := (in.Flow == disasm.Jump || in.Flow == disasm.Branch) && !fn.Contains(in.Target) && (in.Target != 0 || !g.HasTable(i) && x.isFrameless(fn, in.At))
		if in.Flow != disasm.Return && !jumps {
			continue
		}
		if end := b.img.FuncAt(in.Target); jumps && fn == s.Fn && end != nil && strings.HasPrefix(end.Symbol, "OUTLINED_FUNCTION_") {
			if err := b.addCompletions(s, end); err != nil {
				return err
			}
			continue
		}
		point := b.completion(s, in.At, future, x.cfaAtRet())
		p := point.Plan
		onlyIf(p, b.isInState(future, sites.Returned))
		p.Updates = append(p.Updates, plan.Update{Slot: slotFuture, Frame: frame})
		if jumps {
			point.Fields = s.ofEntry.only(p, point.Fields, len(point.Fields), "its last poll ends by a tail call, which is not followed")
		}
		if in.Flow == disasm.Branch {
			taken, known := g.Takes(in, in.Target)
			if !known {
				return refuse("it may end by the jump at %v, whose condition is not known", in.At)
			}
			onlyIf(p, taken)
		}
		if err := b.add(point); err != nil {
			return err
		}
	}
	return nil
}

// addInlinedCompletions adds the points at the ends of an inlined poll, and those that see its future left unfinished.
func (b *builder) addInlinedCompletions(poll sites.Poll, s *pollStart) error {
	rank := sites.RankEntry // before the lines at its instruction, and before the ends of the polls around it
	for d := s.Scope; d != s.Fn.DIE && d.Valid(); d = image.Caller(d) {
		rank--
	}
	for _, at := range poll.Ends {
		frame, err := scope.New(at).CFA()
		if err != nil {
			return Refusal{err}
		}
		future := plan.Saved{Slot: slotInlined, Frame: frame}
		point := b.completion(s, at.At, future, frame)
		for _, state := range poll.Unfinished {
			onlyIf(point.Plan, plan.Not(b.isInState(future, state)))
		}
		point.Rank, point.Plan.Updates = rank, append(point.Plan.Updates, plan.Update{Slot: slotInlined, Frame: frame})
		if err := b.add(point); err != nil {
			return err
		}
	}
	if poll.SharesEnds { // a poll that panicked in an earlier call may have left its slot set
		entry := plan.Update{Slot: slotInlined, Frame: (&exits{builder: b}).cfaAtRet()}
		if err := b.add(b.point(b.img, s.Fn.Entry, rankSave, &plan.Plan{Updates: []plan.Update{entry}})); err != nil {
			return err
		}
	}
	for _, store := range poll.Stores {
		frame, err := scope.New(store.Position).CFA()
		if err != nil {
			return Refusal{err}
		}
		isOwn := plan.Combine(plan.Eq, store.Future, plan.Saved{Slot: slotInlined, Frame: frame})
		unfinished := plan.Update{When: plan.Both(leavesUnfinished(store), isOwn), Slot: slotInlined, Frame: frame}
		if err := b.add(b.point(b.img, store.At, rankEdge, &plan.Plan{Updates: []plan.Update{unfinished}})); err != nil {
			return err
		}
	}
	return nil
}
