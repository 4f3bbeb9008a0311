package planner

import (
	"regexp"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// libcLeaves matches the functions of libc that call nothing which could unwind or switch the stack.
var libcLeaves = regexp.MustCompile(`^(__)?(mem(chr|cmp|cpy|mem|move|pcpy|rchr|set)|bcmp|st[pr]n?cpy|` +
	`str(n?(case)?cmp|n?cat|n?len|r?chr|c?spn|pbrk|str)|wcs(cmp|len))(_chk)?$`)

// calleeEffect is what the target of a tail call may do. Each value promises less than the one before.
type calleeEffect int

const (
	leaf          calleeEffect = iota
	unlocks                    // as harmless as a leaf, but may take long enough for its duration to matter
	alwaysReturns              // returns, but may inspect the stack, as an allocator's profiler does
	anything
)

var (
	unlockers = regexp.MustCompile(`^(pthread_((mutex|rwlock|spin)_unlock|cond_(signal|broadcast))|sem_post)$`)
	freers    = regexp.MustCompile(`^(free|_Zd[la]Pv\w*)$`)
)

// effectOf classifies an imported function by its symbol, which is "" for any other target.
//
// Heuristic: well-known tail callees. Compilers often end a function by jumping to memcpy, pthread_mutex_unlock or
// free. These are known to return, so a return that is reported at such a jump needs no caveat.
func effectOf(symbol string) calleeEffect {
	switch {
	case libcLeaves.MatchString(symbol):
		return leaf
	case unlockers.MatchString(symbol):
		return unlocks
	case freers.MatchString(symbol):
		return alwaysReturns
	}
	return anything
}

// isFrameless reports whether a function has no frame at an instruction, as at a tail call.
func (x *exits) isFrameless(fn *image.Func, at addr.Link) bool {
	rule, known := scope.CFARule(fn, at)
	return !known || rule.Expr == nil && rule.Reg == x.img.CPU.SP && rule.Offset == int64(x.img.CPU.ReturnAddressSize)
}

// follow adds the target of a jump out of fn to the callees, or records that it cannot be followed.
//
// Heuristic: tail calls. An optimizer turns a call in tail position into a jump, so the callee's ret ends both calls.
// The jump sets slotJumped, by which the callee's entry tells it from an ordinary call that happens to reuse the frame
// of an unwound one.
func (x *exits) follow(fn *image.Func, g *disasm.Graph, jump disasm.Inst) error {
	var callee *image.Func
	imported, isImport := x.img.Import(jump)
	if !isImport && jump.Target != 0 {
		callee = x.img.FuncAt(jump.Target)
	}
	known := slices.Contains(x.callees, callee)
	if callee == nil || !known && len(x.callees) == maxTailCallees {
		if x.effect = max(x.effect, effectOf(imported.Symbol)); jump.Flow != disasm.Jump {
			x.effect = max(x.effect, alwaysReturns)
		}
		x.unfollowed = append(x.unfollowed, sites.Anchor{Position: scope.Position{Fn: fn, At: jump.At}, Rank: rankReturn})
		if x.unknown == "" {
			x.unknown = "through a pointer"
			if imported.Symbol != "" {
				x.unknown = "to " + imported.Symbol
			}
		}
		return nil
	}
	if !known {
		x.callees, x.jumps[callee] = append(x.callees, callee), x.jumps[fn]+1
	}
	// Ask the callee whether there is a frame. After an inline return thunk, gcc's CFI for the jump is wrong.
	if jump.Target != callee.Entry || !x.isFrameless(callee, callee.Entry) {
		return nil
	}
	x.reentered = x.reentered || callee == x.Fn
	when, ok := g.Takes(jump, jump.Target)
	if !ok {
		return refuse("there is no way to tell whether the jump at %v is taken", jump.At)
	}
	return x.flagTailCall(jump.At, when)
}

// flagTailCall adds the silent point that sets slotJumped at a jump, under a condition.
func (x *exits) flagTailCall(at addr.Link, when plan.Expr) error {
	key := x.keyAtRet()
	set := plan.Update{When: plan.Both(when, x.inProgress(key)), Slot: slotJumped, Frame: key, Value: plan.Const(1)}
	return x.add(x.point(x.img, at, rankEdge, &plan.Plan{Updates: []plan.Update{set}}))
}

// guardCallees keeps an ordinary call of a callee from being taken for the rest of an unwound call. It also keeps an
// indirect jump to a callee from being taken for an ordinary call.
func (x *exits) guardCallees() error {
	key := x.keyAtRet()
	for _, callee := range x.callees[1:] {
		forget := []plan.Update{{Slot: slotJumped, Frame: key}}
		if !x.allAfterCalls {
			forget = append(x.forget(plan.Not(isSet(slotJumped, key)), key), forget...)
		}
		if x.isFrameless(callee, callee.Entry) {
			if err := x.add(x.point(x.img, callee.Entry, rankSave, &plan.Plan{Updates: forget})); err != nil {
				return err
			}
		}
	}
	if x.Fn.IsGo() || x.effect == leaf || x.endsAtJumps {
		return nil
	}
	watched := x.callees
	if x.allAfterCalls {
		watched = watched[:1]
	}
	watched = slices.DeleteFunc(slices.Clone(watched), func(fn *image.Func) bool { return !x.img.IsAddressTaken(fn) })
	for _, at := range x.unfollowed {
		if err := x.flagIndirectTailCall(at.At, watched[:min(len(watched), maxCompared)]); err != nil {
			return err
		}
	}
	return nil
}

// flagIndirectTailCall makes an indirect jump set slotJumped when it goes to one of the watched functions.
func (x *exits) flagIndirectTailCall(at addr.Link, watched []*image.Func) error {
	jump, _ := x.img.Text.Decode(at) // it came from a graph
	if _, isImport := x.img.Import(jump); isImport || jump.Target != 0 || len(watched) == 0 || x.img.Text.Unprobeable(jump) != "" {
		return nil
	}
	arrives := plan.Expr(plan.Const(0))
	for _, fn := range watched {
		when, ok := x.img.Text.Takes(jump, fn.Entry)
		if !ok {
			return nil
		}
		arrives = plan.Combine(plan.Or, arrives, when)
	}
	x.reentered = x.reentered || watched[0] == x.Fn
	return x.flagTailCall(at, arrives)
}
