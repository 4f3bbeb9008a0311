package planner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/types"
)

// Heuristic: following a future. The call of a Rust async fn begins at the poll that finds its future Unresumed, and ends
// at the ret that leaves it Returned. A future is pinned from its first poll on, so its address is the call's key, on
// whatever thread. Slots belong to one site, so a nested future at the same address has others. A future that is dropped
// unfinished leaves its slots behind, and the first poll of the next one at that address overwrites them.

// The further slots of an async fn. They lie among those for entry values, which its site does not use.
const (
	slotFuture = firstKept - 1 - iota // by the frame of a poll: the future's address
	slotPolls                         // by future: its polls so far
	slotOutput                        // by future: where the current poll is to put its result
)

// buildAsyncReturn returns the site that fires when a future completes. The anchor is the entry of its poll function.
func (b *builder) buildAsyncReturn() (Site, error) {
	if b.Uretprobe {
		return Site{}, refuse("the kernel's return probe is not used for an async fn; leave out the option uretprobe")
	}
	future := plan.Expr(plan.Reg(b.Future.Register))
	last := newCompletionScope(b.Anchor)
	first := last.first
	arguments := b.newValues(first.Frame)
	if err := b.collect(arguments, first, first, isAtEntry); err != nil {
		return Site{}, err
	}
	begin := b.point(b.img, b.At, b.Rank, &plan.Plan{Emit: true, Guard: b.isInState(future, sites.Unresumed), Captures: arguments.Captures})
	begin.Fields = arguments.fields

	end := b.newValues(first.Frame)
	last.carry(end, &begin, future, false)
	ofEntry := carried{len(end.fields), len(end.Captures)}
	if err := b.returned(end, first, last, &last.entrySaver); err != nil {
		return Site{}, err
	}
	frame, _ := first.Key() // this cannot fail at an entry
	eachPoll := []plan.Update{{Slot: slotFuture, Frame: frame, Value: future}}
	if last.countsPolls {
		polls := plan.If(begin.Plan.Guard, plan.Const(1), plan.Plus(plan.Saved{Slot: slotPolls, Frame: future}, 1))
		eachPoll = append(eachPoll, plan.Update{Slot: slotPolls, Frame: future, Value: polls})
	}
	if last.output != nil {
		eachPoll = append(eachPoll, plan.Update{Slot: slotOutput, Frame: future, Value: last.output})
	}
	if err := b.addCompletions(end, ofEntry, len(last.saves), eachPoll[1:], begin.Role == plan.Begins); err != nil {
		return Site{}, err
	}
	last.saveAtEntry(begin, future)
	begin.Plan.Updates = append(begin.Plan.Updates, eachPoll...)
	b.Why = "the completions of the futures that are polled at " + b.At.String()
	err := b.add(begin)
	return b.Site, err
}

// isInState returns the condition that the future at an address is in a state.
func (b *builder) isInState(future plan.Expr, state plan.Const) plan.Expr {
	tag := b.Future.State
	return plan.Combine(plan.Eq, plan.Load{Addr: plan.Plus(future, tag.Bit/8), Size: uint8(tag.Type.Size)}, state)
}

// addCompletions adds a point at each instruction that leaves the poll function. A tail call does so too, since the
// state is stored before it. byFuture are the updates of each poll whose slots a completion must clear.
func (b *builder) addCompletions(end *values, ofEntry carried, kept int, byFuture []plan.Update, joins bool) error {
	g, _ := b.Fn.Graph() // the future's register came from it
	x := &exits{builder: b}
	frame := x.keyAtRet()
	future := plan.Saved{Slot: slotFuture, Frame: frame}
	completed := b.isInState(future, sites.Returned)
	for i, in := range g.Insts {
		jumps := (in.Flow == disasm.Jump || in.Flow == disasm.Branch) && !b.Fn.Contains(in.Target) && (in.Target != 0 || !g.HasTable(i) && x.isFrameless(b.Fn, in.At))
		if in.Flow != disasm.Return && !jumps {
			continue
		}
		point := b.point(b.img, b.At, rankReturn, exitPlan(end, future, x.cfaAtRet(), kept))
		moveTo(&point, in.At, func(e plan.Expr) plan.Expr { return e }) // its addresses are relative to the entry
		p := point.Plan
		for _, u := range byFuture {
			p.Updates = append(p.Updates, plan.Update{Slot: u.Slot, Frame: future})
		}
		onlyIf(p, completed)
		p.Updates = append(p.Updates, plan.Update{Slot: slotFuture, Frame: frame})
		fields := end.fields
		if jumps {
			fields = ofEntry.only(p, fields, len(fields), "its last poll ends by a tail call, which is not followed")
		}
		if in.Flow == disasm.Branch {
			taken, known := g.Takes(in, in.Target)
			if !known {
				return refuse("it may end by the jump at %v, whose condition is not known", in.At)
			}
			onlyIf(p, taken)
		}
		if point.Fields = fields; joins {
			point.Role = plan.Ends
		}
		if err := b.add(point); err != nil {
			return err
		}
	}
	if len(b.Points) == 0 {
		return refuse("it never returns")
	}
	return nil
}

// AsyncScope returns the names at the return of an async fn, for completion, and the fields that its arguments have.
func AsyncScope(entry sites.Anchor) (capture.Scope, []scope.Name) {
	last := newCompletionScope(entry)
	return last, last.first.Params()
}

// futureScope resolves names at the first poll of an async fn, when its arguments lie in the future.
type futureScope struct {
	*scope.Frame
	*sites.Future
	name string
}

func (f *futureScope) Register(r arch.Reg) capture.Operand { return f.Frame.Register(r) }

func (f *futureScope) argument(m types.Member) capture.Operand {
	return lang.InMemory(m.Type, plan.Plus(plan.Reg(f.Future.Register), m.Bit/8))
}

// Params lists an argument that is a pattern, which rustc names _ or __N, as argN counted from 1.
func (f *futureScope) Params() (list []scope.Name) {
	for i, m := range f.Arguments {
		name := m.Name
		if name == "_" || strings.HasPrefix(name, "__") {
			name = fmt.Sprint("arg", i+1)
		}
		list = append(list, scope.Name{Field: name, Value: func() (capture.Operand, error) { return f.argument(m), nil }})
	}
	return list
}

func (f *futureScope) Vars() []scope.Name { return f.Params() }

// find returns the argument of a name.
func (f *futureScope) find(name string) (capture.Operand, bool) {
	i := slices.IndexFunc(f.Params(), func(n scope.Name) bool { return n.Field == name })
	if i < 0 {
		return capture.Operand{}, false
	}
	return f.argument(f.Arguments[i]), true
}

func (f *futureScope) Variable(name string) (capture.Operand, error) {
	if x, ok := f.find(name); ok {
		return x, nil
	}
	if x, err := f.Frame.Variable(name); err == nil {
		return x, nil
	}
	var known []string
	for _, n := range f.Params() {
		known = append(known, n.Field)
	}
	return capture.Operand{}, &capture.Unknown{Message: fmt.Sprintf("no argument or global %q in %s%s", name, f.name, suggest.Among(name, known))}
}

func (f *futureScope) Special(name string) (capture.Operand, error) {
	digits, isArgument := strings.CutPrefix(name, "arg")
	switch n, err := strconv.Atoi(digits); {
	case !isArgument || err != nil || n < 1:
		return f.Frame.Special(name)
	case n > len(f.Arguments):
		return capture.Operand{}, &capture.Unknown{Message: fmt.Sprintf("%s has %d parameters, so no $%s", f.name, len(f.Arguments), name)}
	default:
		return f.argument(f.Arguments[n-1]), nil
	}
}

// completionScope resolves names as an async fn completes. Arguments have their values from the first poll, since the
// future reuses their room.
type completionScope struct {
	returnScope
	first *futureScope
	// countsPolls says that $polls was asked for. output, unless it is nil, is what each poll must store in slotOutput.
	countsPolls bool
	output      plan.Expr
}

func newCompletionScope(entry sites.Anchor) *completionScope {
	first := &futureScope{Frame: scope.New(entry.Position), Future: entry.Future, name: entry.Func}
	return &completionScope{returnScope: returnScope{Frame: first.Frame}, first: first}
}

func (c *completionScope) Variable(name string) (capture.Operand, error) {
	if x, ok := c.first.find(name); ok {
		x.Loc = inWords(x)
		return c.keep(x, nil)
	}
	return c.keep(c.first.Variable(name))
}

func (c *completionScope) Special(name string) (capture.Operand, error) {
	switch name {
	case "retval":
		return c.result()
	case "polls":
		if c.first.PolledElsewhere {
			return lang.Computed(types.Integer(8, true), nil, loc.Unsupported("other copies of the code of %s may have polled it too", c.first.name)), nil
		}
		c.countsPolls = true
		return lang.Computed(types.Integer(8, true), plan.Saved{Slot: slotPolls, Frame: keyPlaceholder}, nil), nil
	}
	x, err := c.first.Special(name)
	if _, inMemory := x.Loc.Address(); err == nil && inMemory {
		x.Loc = inWords(x)
	}
	return c.keep(x, err)
}

func (c *completionScope) Register(r arch.Reg) capture.Operand {
	x := c.returnScope.Register(r)
	if r == c.CPU().PC {
		x.Loc = loc.Nowhere(loc.Unsupported("the program counter is not captured as an async fn completes"))
	}
	return x
}

// result returns the output of the future: what Poll::Ready holds.
func (c *completionScope) result() (capture.Operand, error) {
	poll := capture.Operand{Type: c.Fn.Image.Types().Of(c.Fn.DIE)}
	variants := poll.Type.Layout().Variants
	i := slices.IndexFunc(variants, func(v types.Variant) bool { return v.Name == "Ready" && len(v.Type.Fields()) == 1 })
	if i < 0 {
		return lang.Computed(types.Raw(8), nil, loc.Unsupported("the debug information does not describe its output")), nil
	}
	ready := variants[i]
	output := ready.Type.Fields()[0]
	if output.Type.Size == 0 {
		return capture.Operand{}, &capture.Unknown{Message: c.first.name + " returns nothing, so it has no $retval"}
	}
	poll.Loc = c.locatePoll(poll.Type)
	return poll.Field(ready.Member).Field(output), nil
}

// locatePoll locates the result of the poll function. That is never extern "C", and on x86-64 it has a hidden result
// pointer exactly if the future is its second argument.
func (c *completionScope) locatePoll(t *types.Type) loc.Location {
	cpu := c.CPU()
	atEntry := func(e plan.Expr) plan.Expr {
		c.output = e
		return plan.Saved{Slot: slotOutput, Frame: keyPlaceholder}
	}
	candidates := abi.RustOf(c.Fn.Compiler()).Results(cpu, t, atEntry)
	candidates = candidates[:max(1, len(candidates)-1)] // the last is C's
	if cpu == arch.AMD64 {
		takesPointer := c.first.Future.Register == cpu.Args[1]
		candidates = slices.DeleteFunc(candidates, func(l loc.Location) bool { return isInMemory(l) != takesPointer })
	}
	l := c.agreedResult(t, candidates, loc.Unsupported("the code of %s does not show how it returns its output", c.first.name))
	if !isInMemory(l) {
		c.output = nil
	}
	if c.LacksVectors(l) {
		return loc.Nowhere(loc.Unsupported("the code of %s does not show that it returns floats in vector registers", c.first.name))
	}
	return l
}
