package compile

import (
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/test/fixture"
)

// What the programs do is tested on real uprobes, in package bpf. These are the properties that do not show there.

func compiled(t *testing.T, p *plan.Plan) (insns asm.Instructions, sleeps bool) {
	t.Helper()
	fixture.NeedRoot(t)
	stub, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: uint32(RowSize), MaxEntries: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer stub.Close()
	insns, sleeps, err = Program(Env{
		Tasks: Tasks{Namespace: Namespace{Level: 1}}, Scope: stub, Ring: stub, Flow: stub, Waits: true, Rows: stub, MaySleep: true,
		Map: func(MapSpec) (*ebpf.Map, error) { return stub, nil },
	}, arch.AMD64, []Variant{{Plans: []*plan.Plan{p}}})
	if err != nil {
		t.Fatal(err)
	}
	return insns, sleeps
}

var pointer = plan.Load{Addr: plan.Reg(5), Size: 8}

func TestOnlyProgramsThatReadMemorySleep(t *testing.T) {
	for from, want := range map[plan.Expr]bool{plan.Reg(5): false, plan.Saved{Frame: plan.Now{}}: false, pointer: true} {
		if _, sleeps := compiled(t, &plan.Plan{Emit: true, Captures: []plan.Capture{{From: from}}}); sleeps != want {
			t.Errorf("%#v: sleeps is %v", from, sleeps)
		}
	}
}

func TestTheStackStaysSmallAndDivisionUnsigned(t *testing.T) {
	p := &plan.Plan{Emit: true, Updates: []plan.Update{{Frame: pointer, Value: pointer}, {Frame: pointer}}}
	for op := range plan.NumOps {
		for kind := range plan.Stack + 1 {
			from := plan.Binary{Op: op, X: pointer, Y: plan.Saved{Frame: pointer}}
			p.Captures = append(p.Captures, plan.Capture{Kind: kind, From: from, Len: from, Max: 100})
		}
	}
	insns, _ := compiled(t, p)
	deepest := int64(0)
	for i, ins := range insns {
		if op := ins.OpCode.ALUOp(); op == asm.SDiv || op == asm.SMod {
			t.Errorf("%v needs Linux 6.6", ins)
		}
		if ins.OpCode == asm.Mov.Op(asm.RegSource) && ins.Src == asm.RFP {
			deepest = max(deepest, -insns[i+1].Constant)
		} else if ins.Dst == asm.RFP || ins.Src == asm.RFP {
			deepest = max(deepest, -int64(ins.Offset))
		}
	}
	if deepest != 32 {
		t.Errorf("the stack is %d bytes deep; want 32", deepest)
	}
}

func TestRepeatedReadsShareACell(t *testing.T) {
	member := plan.Load{Addr: plan.Plus(pointer, 8), Size: 4}
	viaSlot := plan.Load{Addr: plan.Saved{Frame: plan.Reg(7)}, Size: 8}
	m := newMemo(&plan.Plan{
		Guard:    pointer,
		Captures: []plan.Capture{{From: member}, {From: viaSlot}, {From: viaSlot}},
		Updates:  []plan.Update{{Frame: plan.Const(0)}, {Frame: viaSlot, Value: pointer}},
	})
	for _, test := range []struct {
		e       plan.Expr
		updates int
		want    bool
	}{{pointer, 0, true}, {pointer, 1, true}, {member, 0, false}, {viaSlot, 0, true}, {viaSlot, 1, false}} {
		m.updates = test.updates
		if _, shared := m.find(test.e); shared != test.want {
			t.Errorf("%#v after %d updates: shared is %v", test.e, test.updates, shared)
		}
	}
}
