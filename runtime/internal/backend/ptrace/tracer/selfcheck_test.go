package tracer

import (
	"testing"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

func TestWhatASelfCheckRemoves(t *testing.T) {
	const begin, end, hashed, outside, returnAddress = 1, 2, 3, 4, 5
	th := fakeThread(t)
	tr, check := th.tracer, &SelfCheck{Begin: Hook{Offset: begin}, End: Hook{Offset: end}}
	tr.points = map[procfs.FileID]map[addr.Offset][]*Point{programFile: {hashed: {{SelfCheck: check}}, outside: {{}}}}
	tr.selfChecks = map[procfs.FileID]*SelfCheck{programFile: check}
	for _, c := range []struct {
		checking        bool
		offset          addr.Offset
		isHook, removed bool
	}{
		{false, begin, true, false},
		{false, end, false, false},
		{false, hashed, false, false},
		{true, begin, false, true},
		{true, end, true, false},
		{true, hashed, false, true},
		{true, outside, false, false},
		{true, returnAddress, false, true},
	} {
		th.space.checking[programFile] = c.checking
		b := &breakpoint{patch: patch{file: programFile, offset: c.offset}, isReturnAddress: c.offset == returnAddress}
		if isHook, removed := tr.isHook(th.space, b), tr.isBeingChecked(th.space, b); isHook != c.isHook || removed != c.removed {
			t.Errorf("%+v: it is a hook: %t, it is removed: %t", c, isHook, removed)
		}
	}
}
