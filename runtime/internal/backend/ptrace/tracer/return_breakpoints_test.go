package tracer

import (
	"slices"
	"testing"

	"probescript/runtime/internal/backend/ptrace/step"
)

func TestWhichCallsHaveReturned(t *testing.T) {
	const here, elsewhere = inProgram, inLibc
	f, g := &Point{ID: 1}, &Point{ID: 2}
	// In each row a thread is at the address here with the stack pointer 0x1008, as after a return that popped 0x1000.
	for _, c := range []struct {
		name    string
		pending []pendingReturn
		want    []*Point
		left    int
	}{
		{"a plain return", []pendingReturn{{f, here, 0x1000}}, []*Point{f}, 0},
		{"a return that pops its arguments", []pendingReturn{{f, here, 0xff0}}, []*Point{f}, 0},
		{"a call from elsewhere", []pendingReturn{{f, elsewhere, 0x1000}}, nil, 1},
		{"the inner call of a recursion", []pendingReturn{{f, here, 0x1020}, {f, here, 0x1000}}, []*Point{f}, 1},
		{"a jump here inside a call", []pendingReturn{{f, here, 0x1020}}, nil, 1},
		{"a tail call", []pendingReturn{{f, here, 0x1000}, {g, here, 0x1000}}, []*Point{g, f}, 0},
		{"an inner call that longjmp has left", []pendingReturn{{f, here, 0x1000}, {g, here, 0xfe0}}, []*Point{f}, 0},
		{"a call on another stack", []pendingReturn{{f, here, 0x1000}, {g, here, 0x9000}}, []*Point{f}, 1},
	} {
		th := &thread{pendingReturns: c.pending}
		r := step.Regs{Set: step.AMD64}
		r.SetPC(here)
		r.Word[step.SP] = 0x1008
		if got := th.returned(&r); !slices.Equal(got, c.want) || len(th.pendingReturns) != c.left {
			t.Errorf("%s: %d have returned, and %d are left", c.name, len(got), len(th.pendingReturns))
		}
	}
}
