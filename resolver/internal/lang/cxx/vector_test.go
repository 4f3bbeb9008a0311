package cxx_test

import (
	"testing"

	"probescript/internal/plan"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/loc"
)

func TestAVectorThatIsDamagedOrMoves(t *testing.T) {
	longs := ct.Ptr(ct.Long)
	impl := class("impl", ct.Field("_M_start", longs), ct.Field("_M_finish", longs), ct.Field("_M_end_of_storage", longs))
	vector, heap := class("std::vector<long, A>", ct.Field("_M_impl", impl)), ct.Words(7, 8, 9)
	ct.Run(t, []ct.Case{
		{Name: "sound", Type: vector, Object: ct.Words(ct.Heap, ct.Heap+16, ct.Heap+16), Heap: heap, Want: "{7, 8}"},
		{Name: "past its storage", Type: vector, Object: ct.Words(ct.Heap, ct.Heap+16, ct.Heap+8), Heap: heap, Want: "<unreadable>"},
		{Name: "after its storage", Type: vector, Object: ct.Words(ct.Heap+8, ct.Heap+16, ct.Heap), Heap: heap, Want: "<unreadable>"},
	})
	// Before one of the reads, another thread moves the elements and overwrites their old place.
	const old, moved = ct.Heap + 24, ct.Heap + 32
	seen := map[string]bool{}
	for from := range 20 {
		got, err := ct.Case{Type: vector, Loc: loc.Memory(plan.Const(ct.Heap)), HeapAt: func(read int) string {
			if read < from {
				return ct.Words(old, old+8, old+8, 7, 0)
			}
			return ct.Words(moved, moved+8, moved+8, 666, 7)
		}}.Value()
		if seen[got] = true; err != nil || got != "{7}" && got != "<unreadable>" {
			t.Errorf("it is %s, if it moves before read %d: %v", got, from, err)
		}
	}
	if len(seen) != 2 {
		t.Errorf("it was only %v", seen)
	}
}
