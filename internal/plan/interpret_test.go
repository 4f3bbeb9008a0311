package plan

import (
	"maps"
	"math"
	"testing"

	"probescript/internal/arch"
)

// thread has its memory from base up, and register 0 points there.
type thread struct{ memory string }

const base = 0x7000

func (thread) Now() uint64 { return 99 }

func (thread) Reg(r arch.Reg) (uint64, Fault) {
	if r != 0 {
		return 0, Unsupported
	}
	return base, OK
}

func (t thread) Read(at uint64, p []byte) (int, Fault) {
	n := 0
	if at-base < uint64(len(t.memory)) {
		n = copy(p, t.memory[at-base:])
	}
	if n < len(p) {
		return n, Unreadable
	}
	return n, OK
}

func (t thread) Stack(p []byte) int { return copy(p, t.memory) }

func minus(n int64) Const { return Const(-n) }

func TestEval(t *testing.T) {
	m := thread{"\x01\x02\x03\x04\x05\x06\x07\x88"}
	slots := Slots{{1, 5}: {Word: 50}, {2, 5}: {Fault: Null}}
	for _, test := range []struct {
		e     Expr
		want  Const
		fault Fault
	}{
		{Now{}, 99, OK},
		{Reg(1), 0, Unsupported},
		{Load{Reg(0), 2}, 0x0201, OK},
		{Load{Reg(0), 8}, 0x8807060504030201, OK},
		{Load{Const(base + 7), 1}, 0x88, OK},
		{Load{Const(base + 7), 2}, 0, Unreadable},
		{Load{Const(NullPage - 1), 8}, 0, Null},
		{Load{Const(NullPage), 8}, 0, Unreadable},
		{Binary{Sub, Const(1), Const(3)}, minus(2), OK},
		{Binary{DivS, minus(7), Const(2)}, minus(3), OK},
		{Binary{ModS, minus(7), Const(2)}, minus(1), OK},
		{Binary{DivS, Const(1 << 63), minus(1)}, 1 << 63, OK},
		{Binary{DivU, minus(1), Const(2)}, math.MaxInt64, OK},
		{Binary{ModU, Const(1), Const(0)}, 0, Undefined},
		{Binary{Shl, Const(1), Const(65)}, 2, OK},
		{Binary{ShrS, minus(8), Const(1)}, minus(4), OK},
		{Binary{ShrU, minus(8), Const(61)}, 7, OK},
		{Binary{LtS, minus(1), Const(0)}, 1, OK},
		{Binary{LtU, minus(1), Const(0)}, 0, OK},
		{Binary{LeS, Const(2), Const(2)}, 1, OK},
		{Binary{Add, Fail(Unset), Fail(Null)}, 0, Unset},
		{Extract{Const(0xf0), 4, 4, true}, minus(1), OK},
		{Extract{Const(0x1f0), 4, 4, false}, 15, OK},
		{Extract{minus(2), 0, 64, false}, minus(2), OK},
		{Select{Const(2), Const(3), Fail(Null)}, 3, OK},
		{Select{Const(0), Fail(Null), Const(4)}, 4, OK},
		{Select{Fail(Unset), Const(3), Const(4)}, 0, Unset},
		{NonNull{Const(0)}, 0, Null},
		{NonNull{Const(1)}, 1, OK},
		{Try{Const(0), Const(2)}, 0, OK},
		{Try{Fail(Null), Fail(Unset)}, 0, Unset},
		{Saved{1, Const(5)}, 50, OK},
		{Saved{2, Const(5)}, 0, Null},
		{Saved{1, Const(6)}, 0, Unset},
	} {
		if got, fault := Eval(test.e, m, slots); Const(got) != test.want || fault != test.fault {
			t.Errorf("%#v is %#x with the fault %d; want %#x and %d", test.e, got, fault, test.want, test.fault)
		}
	}
}

func TestCapturesOfBytes(t *testing.T) {
	m := thread{"abc\x00def"}
	for _, test := range []struct {
		c     Capture
		want  string
		fault Fault
	}{
		{Capture{Kind: CString, From: Reg(0), Max: 100}, "abc", OK},
		{Capture{Kind: CString, From: Reg(0), Max: 3}, "abc", OK},
		{Capture{Kind: CString, From: Reg(0), Max: 2}, "ab", Truncated},
		{Capture{Kind: CString, From: Const(base + 4), Max: 2}, "de", Truncated},
		{Capture{Kind: CString, From: Const(base + 4), Max: 3}, "", Unreadable},
		{Capture{Kind: CString, From: Const(0), Max: 3}, "", Null},
		{Capture{Kind: Bytes, From: Reg(0), Len: Const(5), Max: 5}, "abc\x00d", OK},
		{Capture{Kind: Bytes, From: Reg(0), Len: minus(1), Max: 2}, "ab", Truncated},
		{Capture{Kind: Bytes, From: Reg(0), Len: Const(8), Max: 8}, "", Unreadable},
		{Capture{Kind: Bytes, From: Const(0), Len: Const(0), Max: 8}, "", OK},
		{Capture{Kind: Bytes, From: Fail(Unset), Len: Fail(Null), Max: 8}, "", Unset},
		{Capture{Kind: Stack, Max: 100}, m.memory, OK},
	} {
		data, _ := (&Plan{Emit: true, Captures: []Capture{test.c}}).Run(m, nil, nil)
		if got, fault := (Record{Captures: 1, Data: data}).Bytes(0); string(got) != test.want || fault != test.fault {
			t.Errorf("%#v is %q with the fault %d; want %q and %d", test.c, got, fault, test.want, test.fault)
		}
	}
}

func TestACaptureNeedsRoomForItsMax(t *testing.T) {
	p := &Plan{Emit: true, Captures: make([]Capture, 3)}
	room := MaxRecord - p.HeapStart()
	for i, limit := range []int{room, room - 2, room - 3} {
		p.Captures[i] = Capture{Kind: CString, From: Reg(0), Max: limit}
	}
	data, _ := p.Run(thread{"abc\x00"}, nil, nil)
	for i, want := range []string{"abc", "", "abc"} {
		if got, fault := (Record{Captures: 3, Data: data}).Bytes(i); string(got) != want || (fault == Truncated) != (want == "") {
			t.Errorf("capture %d is %q with the fault %d; want %q", i, got, fault, want)
		}
	}
}

func TestGuardsAndUpdates(t *testing.T) {
	frame := Const(5)
	for guard, want := range map[Expr]bool{nil: true, Const(2): true, Const(0): false, Fail(Null): false} {
		slots := Slots{{0, 5}: {Word: 1}, {1, 5}: {Word: 2}}
		p := &Plan{Emit: true, Guard: guard, Captures: []Capture{{From: Saved{0, frame}}}, Updates: []Update{
			{Slot: 0, Frame: frame, Value: Const(7)},
			{Slot: 1, Frame: frame},
			{Slot: 2, Frame: frame, Value: Saved{0, frame}},
			{Slot: 3, Frame: frame, Value: Saved{1, frame}},
			{Slot: 4, Frame: Fail(Null), Value: frame},
			{When: Const(0), Slot: 0, Frame: frame},
			{When: Fail(Null), Slot: 0, Frame: frame},
		}}
		data, emitted := p.Run(thread{}, slots, nil)
		if emitted != want || emitted && data[0] != 1 || !emitted && len(data) > 0 {
			t.Errorf("the guard %#v gave %v and %v; want %v, and the slot as it was", guard, emitted, data, want)
		}
		if want := (Slots{{0, 5}: {Word: 7}, {2, 5}: {Word: 7}, {3, 5}: {Fault: Unset}}); !maps.Equal(slots, want) {
			t.Errorf("the guard %#v left the slots %v; want %v", guard, slots, want)
		}
	}
	if _, emitted := (&Plan{}).Run(thread{}, nil, nil); emitted {
		t.Error("a plan without Emit made a record")
	}
}
