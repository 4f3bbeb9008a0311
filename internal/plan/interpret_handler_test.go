package plan

import (
	"math"
	"reflect"
	"testing"
)

// handled is a thread on which handlers run.
type handled struct {
	thread
	state *HandlerState
}

func (handled) Fact(f Fact) uint64     { return 100 + uint64(f) }
func (h handled) State() *HandlerState { return h.state }

func TestAHandlerTalliesOrSends(t *testing.T) {
	const eight, seven, huge = "\x08\x00\x00\x00\x00\x00\x00\x00", "\x07\x00\x00\x00\x00\x00\x00\x00", "\x08\x00\x00\x00\x00\x00\x00\x80"
	const hugeWord = 1<<63 | 8
	p, state := &Plan{Emit: true, Handler: ExampleHandler(0, FactTID)}, &HandlerState{Room: 2}
	for i, hit := range []struct {
		memory string
		sent   bool
	}{
		{eight, false}, {seven, true}, {huge, false}, {huge, false}, {eight, false},
		{"\x08", true},             // a fault outside a Take
		{"\x18" + eight[1:], true}, // no room for a third key
	} {
		if _, sent := p.Run(handled{thread{hit.memory}, state}, nil, nil); sent != hit.sent {
			t.Errorf("hit %d: sent is %v", i, sent)
		}
	}
	tally := Tallies(p.Handler)[0]
	want := []Total{
		{tally, Tallied{Key: []uint64{101, 0, 8, 8}, Count: 2, First: 99, Sums: []Summed{{16, 0, 8, 8}}}},
		{tally, Tallied{Key: []uint64{101, 0, 8, hugeWord}, Count: 2, First: 99, Sums: []Summed{{16, 1, hugeWord, hugeWord}}}},
	}
	if !reflect.DeepEqual(state.Totals, want) {
		t.Errorf("got %+v; want %+v", state.Totals, want)
	}
}

func TestTakeKeepsItsFault(t *testing.T) {
	for _, c := range []struct {
		take Capture
		want []uint64
	}{
		{Capture{From: Const(math.MaxUint64)}, []uint64{0, math.MaxUint64, 0}},
		{Capture{From: Load{Const(0), 8}}, []uint64{uint64(Null), 0, 0}},
		{Capture{Kind: CString, From: Reg(0), Max: 7}, []uint64{0, 2, 'a' | 'b'<<8}},
		{Capture{Kind: CString, From: Reg(0), Max: 1}, []uint64{uint64(Truncated), 1, 'a'}},
		{Capture{Kind: Bytes, From: Reg(0), Len: Const(7), Max: 7}, []uint64{uint64(Unreadable), 0, 0}},
	} {
		state := &HandlerState{}
		p := &Plan{Emit: true, Handler: &Take{c.take, 0, &Tally{Key: []Expr{Var(0), Var(1), Var(2)}}}}
		if _, sent := p.Run(handled{thread{"ab\x00c"}, state}, nil, nil); sent || !reflect.DeepEqual(state.Totals[0].Key, c.want) {
			t.Errorf("%+v gives %+v; want %v", c.take, state.Totals, c.want)
		}
	}
}

func TestAFinalSendRecallsTheHandler(t *testing.T) {
	p, state := &Plan{Emit: true, Handler: &Test{Load{Reg(0), 1}, &Send{Final: true}, &Tally{}}}, &HandlerState{}
	var sent []bool
	for _, memory := range []string{"\x00", "\x01", "\x00"} {
		_, made := p.Run(handled{thread{memory}, state}, nil, nil)
		sent = append(sent, made)
	}
	if !reflect.DeepEqual(sent, []bool{false, true, true}) {
		t.Errorf("sent %v", sent)
	}
}
