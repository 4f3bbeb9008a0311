package bpf

import (
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend/backendtest"
	"probescript/test/fixture"
)

func TestRandomPlansAgreeWithTheInterpreter(t *testing.T) {
	fixture.NeedRoot(t)
	for _, target := range []*arch.CPU{arch.AMD64, arch.I386} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			backendtest.NewBench(t, Open, target).Agree(t)
		})
	}
}

func TestEveryOperationAtItsEdges(t *testing.T) {
	fixture.NeedRoot(t)
	edges := []plan.Const{0, 1, 7, 64, 1 << 32, 1<<63 - 1, 1 << 63, 1<<64 - 7, 1<<64 - 1}
	// The verifier cannot fold a value that passes through a slot.
	store, plans := &plan.Plan{}, []*plan.Plan{}
	for i, edge := range edges {
		store.Updates = append(store.Updates, plan.Update{Frame: plan.Const(i), Value: edge})
	}
	for op := range plan.NumOps {
		var all []plan.Expr
		for i := range len(edges) * len(edges) {
			x, y := plan.Saved{Frame: plan.Const(i / len(edges))}, plan.Saved{Frame: plan.Const(i % len(edges))}
			all = append(all, plan.Binary{Op: op, X: x, Y: y})
		}
		plans = append(plans, backendtest.Words(all...))
	}
	backendtest.NewBench(t, Open, arch.AMD64).Compare(t, 1, append(plans, store)...)
}

func TestCopiesThatEndNearUnmappedMemory(t *testing.T) {
	fixture.NeedRoot(t)
	p := &plan.Plan{Emit: true}
	for room := range 10 {
		for limit := range 12 {
			from := plan.Const(backendtest.Hole - room)
			p.Captures = append(p.Captures,
				plan.Capture{Kind: plan.CString, From: from, Max: limit},
				plan.Capture{Kind: plan.Bytes, From: from, Len: plan.Const(limit), Max: 8})
		}
	}
	bench := backendtest.NewBench(t, Open, arch.AMD64)
	for seed := range uint64(3) {
		bench.Compare(t, seed, p)
	}
}

func TestEachUpdateSeesTheOneBefore(t *testing.T) {
	fixture.NeedRoot(t)
	frame := plan.Reg(arch.AMD64.PC)
	count := plan.Try{X: plan.Saved{Frame: frame}, Else: plan.Const(0)}
	p := backendtest.Words(count, count)
	for range 3 {
		p.Updates = append(p.Updates, plan.Update{Frame: frame, Value: plan.Plus(count, 1)})
	}
	backendtest.NewBench(t, Open, arch.AMD64).Compare(t, 1, p)
}

// word reads the nth word of the arena's first pages.
func word(n int) plan.Expr {
	return plan.Load{Addr: plan.Const(backendtest.Arena + 8*(n%1024)), Size: 8}
}

// tree joins the leaves from first up to last.
func tree(first, last int, leaf func(int) plan.Expr, join func(x, y plan.Expr) plan.Expr) plan.Expr {
	if last-first == 1 {
		return leaf(first)
	}
	middle := (first + last) / 2
	return join(tree(first, middle, leaf, join), tree(middle, last, leaf, join))
}

func TestPlansAtTheLimits(t *testing.T) {
	fixture.NeedRoot(t)
	op := func(op plan.Op) func(x, y plan.Expr) plan.Expr {
		return func(x, y plan.Expr) plan.Expr { return plan.Binary{Op: op, X: x, Y: y} }
	}
	register := func(n int) plan.Expr { return plan.Reg(n % 16) }
	const ownSlots = int(plan.SlotChosen) + 1
	saved := func(n int) plan.Expr { return plan.Saved{Slot: plan.Slot(n % ownSlots), Frame: register(n / ownSlots)} }
	try := func(x, y plan.Expr) plan.Expr { return plan.Try{X: x, Else: y} }

	deep := register(0)
	for i := range plan.MaxDepth - 1 {
		deep = plan.Binary{Op: plan.Sub, X: register(i), Y: deep}
	}
	texts, updates := &plan.Plan{Emit: true}, backendtest.Words(saved(0), saved(ownSlots-1))
	for i := range plan.MaxCaptures {
		from := plan.Const(backendtest.Arena + 8*i)
		texts.Captures = append(texts.Captures, plan.Capture{Kind: plan.CString, From: from, Max: 32 << 10})
	}
	for i := range plan.MaxNodes/2 - 2 {
		updates.Updates = append(updates.Updates, plan.Update{Slot: plan.Slot(i % ownSlots), Frame: plan.Reg(0), Value: register(i)})
	}
	whole := &plan.Plan{Emit: true, Captures: []plan.Capture{{Kind: plan.Bytes, From: plan.Const(backendtest.Hole + 4096)}}}
	whole.Captures[0].Max, whole.Captures[0].Len = plan.MaxRecord-whole.HeapStart(), plan.Const(plan.MaxRecord)

	bench := backendtest.NewBench(t, Open, arch.AMD64)
	for name, p := range map[string]*plan.Plan{
		"depth":     backendtest.Words(deep),
		"loads":     backendtest.Words(tree(0, plan.MaxNodes/3, word, op(plan.Add))),
		"divisions": backendtest.Words(tree(0, plan.MaxNodes/2, register, op(plan.ModS))),
		"slots":     backendtest.Words(tree(0, plan.MaxNodes/3, saved, try)),
		"far fault": backendtest.Words(op(plan.Add)(plan.Load{Addr: register(0), Size: 1}, tree(0, 1000, word, op(plan.Xor)))),
		"strings":   texts,
		"updates":   updates,
		"record":    whole,
	} {
		t.Run(name, func(t *testing.T) { bench.Compare(t, 1, p) })
	}
}
