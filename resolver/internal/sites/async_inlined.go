package sites

import (
	"maps"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// Heuristic: an inlined poll function. It has no entry and no ret, and LLVM may drop the store of the state Returned. But a poll
// starts at the switch on the state, or, if the future has just been built, after the store of Unresumed. And it cannot leave
// a future waiting without storing that state. So a poll that gets past the last call or branch of its code, and has stored
// no such state, has completed the future. A copy is followed only on x86-64, and only if no path reaches its code without
// a start, no such store can be missing, and no call or branch of other code lies within it.

// inlinedPollCode is the code of one inlined copy of a poll function.
type inlinedPollCode struct {
	Copy
	g      *disasm.Graph
	future *Future
	own    map[int]bool
}

// followInlined finds where an inlined copy starts and ends.
func (f *Finder) followInlined(c Copy, future *Future) (poll Poll, ok bool) {
	g, err := c.Fn.Graph()
	if poll.Stores, ok = future.stateStores(c); !ok || err != nil || g.CPU != arch.AMD64 {
		return Poll{}, false
	}
	p := inlinedPollCode{c, g, future, c.instructions(g)}
	for i := range p.own {
		if g.Insts[i].Flow == disasm.Jump && leaves(c.Fn, g, i) {
			return Poll{}, false
		}
	}
	var resumes []int
	loads := map[int]bool{}
	for _, sw := range f.cacheOf(c.Fn).switches[c.Scope] {
		loads[sw.load] = true
		for state := range future.awaits {
			resumes = append(resumes, sw.cases[state].To)
		}
	}
	starts := p.unresumedStores(loads)
	maps.Copy(starts, loads)

	work := slices.DeleteFunc(slices.Collect(maps.Keys(p.own)), func(i int) bool { return !p.isWork(i) })
	running := reach(work, g.Predecessors, func(i int) bool { return !starts[i] && !neverReturns(c.Fn, g, i) })
	goesOn := p.goesOn()
	if running[g.Entry] || slices.ContainsFunc(resumes, func(i int) bool { return !running[i] && goesOn[i] }) { // it may wait again, and store nothing
		return Poll{}, false
	}
	ends := map[int]bool{}
	for _, start := range slices.Sorted(maps.Keys(starts)) {
		within := reach(g.Successors(start), g.Successors, func(i int) bool { return running[i] })
		for i := range within {
			if in := g.Insts[i]; !p.own[i] && (in.Flow == disasm.Call || in.Flow == disasm.Branch && c.Fn.RowAt(in.At).Line != 0) {
				return Poll{}, false
			}
			for _, next := range g.Successors(i) {
				ends[next] = !running[next]
			}
		}
		if len(within) > 0 {
			poll.Starts = append(poll.Starts, p.startAt(start, loads[start]))
		}
	}
	for _, i := range slices.Sorted(maps.Keys(ends)) {
		if ends[i] && goesOn[i] {
			poll.Ends = append(poll.Ends, positionAt(c, g.Insts[i]))
			poll.SharesEnds = poll.SharesEnds || slices.ContainsFunc(g.Predecessors(i), func(from int) bool { return !running[from] })
		}
	}
	poll.Unfinished = future.unstoredStates(poll.Stores)
	return poll, len(poll.Ends) > 0
}

// unstoredStates returns Panicked, and the states of the awaits that none of some stores can give.
func (future *Future) unstoredStates(stores []StateStore) []plan.Const {
	states := []plan.Const{Panicked}
	for _, state := range slices.Sorted(maps.Keys(future.awaits)) {
		if !slices.ContainsFunc(stores, func(s StateStore) bool { return mayEqual(s.State, state) }) {
			states = append(states, plan.Const(state))
		}
	}
	return states
}

func mayEqual(e plan.Expr, n uint64) bool {
	constant, isConstant := e.(plan.Const)
	return !isConstant || uint64(constant) == n
}

// instructions returns those of a copy, and of the calls that are inlined into it.
func (c Copy) instructions(g *disasm.Graph) map[int]bool {
	own := map[int]bool{}
	for _, r := range c.Scope.Ranges() {
		for i, _ := g.Index(r.Low); i < len(g.Insts) && g.Insts[i].At < r.High; i++ {
			own[i] = true
		}
	}
	return own
}

func positionAt(c Copy, in disasm.Inst) scope.Position {
	return scope.Position{Fn: c.Fn, At: in.At, Scope: c.Scope}
}

// isWork reports whether one of the copy's instructions is of a kind that the compiler does not move out of it.
func (p inlinedPollCode) isWork(i int) bool {
	in := p.g.Insts[i]
	if m, value, moves := p.g.Moved(in); moves {
		return p.Fn.ScopeAt(in.At) == p.Scope && (len(p.future.statesIn(m, value)) > 0 || m.Size == 1 && value == plan.Expr(plan.Const(Returned)))
	}
	return in.Flow == disasm.Call || in.Flow == disasm.Branch || in.Flow == disasm.Jump && in.Target == 0
}

// goesOn returns the instructions that may lead to something other than a panic.
func (p inlinedPollCode) goesOn() map[int]bool {
	var onward []int
	for i := range p.g.Insts {
		if leaves(p.Fn, p.g, i) {
			onward = append(onward, i)
		}
	}
	for _, loop := range p.g.Loops() {
		onward = append(onward, loop.Body...)
	}
	return reach(onward, p.g.Predecessors, func(i int) bool { return !neverReturns(p.Fn, p.g, i) })
}

// unresumedStores returns the instructions of other code that store Unresumed. They name the state as the copy itself does.
func (p inlinedPollCode) unresumedStores(loads map[int]bool) map[int]bool {
	operands, stores := map[disasm.MemoryOperand]bool{}, map[int]bool{}
	for i := range p.own {
		in := p.g.Insts[i]
		m, value, _ := p.g.Moved(in)
		if state, isConstant := value.(plan.Const); loads[i] || isConstant && m.Size == 1 && p.future.waitsIn(state) && p.awaitsAt(in) {
			operands[m] = true
		}
	}
	for i, in := range p.g.Insts {
		if m, value, moves := p.g.Moved(in); moves && operands[m] && value == plan.Expr(plan.Const(Unresumed)) && !p.own[i] {
			stores[i] = true
		}
	}
	return stores
}

func (p inlinedPollCode) awaitsAt(in disasm.Inst) bool {
	return p.Fn.ScopeAt(in.At) == p.Scope && p.future.awaitsAt(lineOf(p.Fn.RowAt(in.At)))
}

// startAt returns the start for an instruction that loads the state, or stores Unresumed. The stores of the arguments may lie
// on either side of the latter, so that start is at the end of its basic block.
func (p inlinedPollCode) startAt(i int, loads bool) PollStart {
	g := p.g
	state, _ := g.Accessed(g.Insts[i])
	offset := state.Offset - p.future.State.Bit/8
	start := PollStart{Position: positionAt(p.Copy, g.Insts[i]), Future: plan.Plus(plan.Reg(state.Base), offset)}
	if loads {
		return start
	}
	staysInBlock := func(i int) bool {
		run := g.Start(g.Insts[i].At)
		return g.Insts[i].Flow == disasm.Next && i+1 < len(g.Insts) && len(g.Predecessors(i+1)) == 1 && run.StepOver() && run.Keeps(state.Base)
	}
	first, last := i, i
	for first > 0 && staysInBlock(first-1) {
		first--
	}
	for staysInBlock(last) && (!p.own[last] || !p.isWork(last)) {
		last++
	}
	start.At, start.IsFirst = g.Insts[last].At, true
	for n, argument := range p.future.Arguments {
		low := offset + argument.Bit/8
		stored := slices.ContainsFunc(g.Insts[first:last], func(in disasm.Inst) bool {
			m, _, moves := g.Moved(in)
			return moves && m.Base == state.Base && m.Offset < low+argument.Type.Size && low < m.Offset+int64(m.Size)
		})
		if !stored && argument.Type.Size > 0 {
			start.Missing = append(start.Missing, n)
		}
	}
	return start
}

// stateStores returns the instructions by which a copy of a poll function may leave its future waiting, or panicked. It also
// reports whether those are all. An await has no store if it never waits, or if its store was merged with one of other code.
// That then has the line of the await, or none, and no branch of other code comes before it.
func (future *Future) stateStores(c Copy) (stores []StateStore, complete bool) {
	g, err := c.Fn.Graph()
	if err != nil || future.State.Type.Size != 1 || g.CPU != arch.AMD64 {
		return nil, len(future.awaits) == 0
	}
	inside := c.instructions(g)
	tails := reach(slices.Collect(maps.Keys(inside)), g.Successors, func(i int) bool { return inside[i] || len(g.Successors(i)) == 1 })
	var own, merged []plan.Expr
	for _, i := range slices.Sorted(maps.Keys(tails)) {
		in := g.Insts[i]
		m, value, _ := g.Moved(in)
		for _, b := range future.statesIn(m, value) {
			line := lineOf(c.Fn.RowAt(in.At))
			if c.Fn.ScopeAt(in.At) == c.Scope {
				address := plan.Plus(plan.Reg(m.Base), b.offset-future.State.Bit/8)
				stores, own = append(stores, StateStore{positionAt(c, in), address, b.state}), append(own, b.state)
			} else if !inside[i] && (line.Number == 0 || future.awaitsAt(line)) && m.Base != g.CPU.SP {
				merged = append(merged, b.state)
			}
		}
	}
	for state := range future.awaits {
		mayBe := func(e plan.Expr) bool { return mayEqual(e, state) }
		if !slices.Contains(own, plan.Expr(plan.Const(state))) && slices.ContainsFunc(merged, mayBe) {
			return stores, false
		}
	}
	return stores, true
}

// storedByte is a byte of a store, at an offset from the store's base register.
type storedByte struct {
	offset int64
	state  plan.Expr
}

// statesIn returns the bytes of a store that may be the state of a future that waits or has panicked. The compiler may
// merge the store of a constant state with those of the flags beside it.
func (future *Future) statesIn(m disasm.MemoryOperand, value plan.Expr) (bytes []storedByte) {
	const widestMerged = 4
	constant, isConstant := value.(plan.Const)
	if !isConstant && value != nil && m.Size == 1 {
		return []storedByte{{m.Offset, value}}
	}
	for n := 0; isConstant && m.Size <= widestMerged && n < m.Size; n++ {
		if state := constant >> (8 * n) & 0xff; state == Panicked || future.waitsIn(state) {
			bytes = append(bytes, storedByte{m.Offset + int64(n), state})
		}
	}
	return bytes
}

func (future *Future) waitsIn(state plan.Const) bool {
	_, waits := future.awaits[uint64(state)]
	return waits
}

// reach returns the instructions that can be reached from some others, by way of those that are open.
func reach(from []int, next func(int) []int, open func(int) bool) map[int]bool {
	seen := map[int]bool{}
	for work := slices.Clone(from); len(work) > 0; work = work[1:] {
		if i := work[0]; i != disasm.Outside && !seen[i] && open(i) {
			seen[i], work = true, append(work, next(i)...)
		}
	}
	return seen
}

// neverReturns reports whether instruction i calls a function that has no way back, as those that panic.
func neverReturns(fn *image.Func, g *disasm.Graph, i int) bool {
	in := g.Insts[i]
	if in.Flow != disasm.Call {
		return false
	}
	if imported, ok := fn.Image.Import(in); ok && imported.Symbol == "_Unwind_Resume" {
		return true
	}
	target := in.Target
	if slot := g.Mentions(in); target == 0 && slot != 0 {
		target = g.Pointer(slot)
	}
	callee := fn.Image.FuncAt(target)
	if callee == nil || callee.Entry != target {
		return false
	}
	code, err := callee.Graph()
	if err != nil {
		return false
	}
	for i := range code.Insts {
		if leaves(callee, code, i) {
			return false
		}
	}
	return true
}

// leaves reports whether instruction i is a return, or may be a tail call.
func leaves(fn *image.Func, g *disasm.Graph, i int) bool {
	in := g.Insts[i]
	jumps := in.Flow == disasm.Jump || in.Flow == disasm.Branch
	return in.Flow == disasm.Return || jumps && !fn.Contains(in.Target) && (in.Target != 0 || !g.HasTable(i))
}
