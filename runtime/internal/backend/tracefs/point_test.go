package tracefs

import (
	"strings"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// pair returns an entry that saves its argument, and an exit that emits what was saved and its own argument.
func pair(t *testing.T, program string) (enter, leave plan.Point) {
	saved := plan.Saved{Frame: plan.Const(0)}
	enter, leave = symbol(t, program, "enter"), with(symbol(t, program, "leave"), words(saved, arg1)...)
	enter.Plan = &plan.Plan{Updates: []plan.Update{{Frame: plan.Const(0), Value: arg1}}}
	return enter, leave
}

const pairSource = "PROBED void enter(long n) {}\nPROBED void leave(long n) {}\n"

func TestSlotsBelongToOneProgramOfOneProcess(t *testing.T) {
	program := compile(t, "gcc", pairSource+`
		int main(int argc, char **argv) {
			if (argc > 1) return leave(4), 0;
			step();
			enter(1); leave(1);
			if (!fork()) return leave(2), enter(9), 0;
			wait(0);
			leave(3);
			execl(argv[0], argv[0], "again", NULL);
		}`)
	c := start(t, program)
	tr := open(t, false, c)
	tr.attach(pair(t, program))
	c.finish()
	equal(t, tr.lines(), "1 1", "unset 2", "1 3", "unset 4")
}

func TestLostRecordsAreCountedAndLeaveNoStaleSlot(t *testing.T) {
	// The first CPU's ring overflows, so that the last entry is lost. Its exit is on another CPU, if there is one.
	program := compile(t, "gcc", pairSource+`
		PROBED void flood(void) {}
		static void move(int nth) {
			static cpu_set_t all;
			cpu_set_t one = {0};
			if (!CPU_COUNT(&all)) sched_getaffinity(0, sizeof all, &all);
			for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) if (CPU_ISSET(cpu, &all) && !nth--) CPU_SET(cpu, &one);
			sched_setaffinity(0, sizeof one, &one);
		}
		int main(void) {
			move(0);
			step();
			enter(1); leave(1);
			for (int i = 0; i < 2000; i++) flood();
			for (int i = 0; i < 2000; i++) enter(1);
			enter(2);
			move(1);
			leave(2);
			step();
			flood(); // the first record after a gap is in doubt, however late
			leave(2); enter(3); leave(3);
		}`)
	c := start(t, program)
	tr := open(t, false, c)
	tr.attach(pair(t, program))
	tr.attach(with(symbol(t, program, "flood"), plan.Capture{Kind: plan.Stack, Max: 16 << 10}))
	tr.Delivery.Lock()
	c.step()
	tr.Delivery.Unlock()
	var flooded uint64
	var exits []string
	collect := func() {
		for _, h := range tr.Hits() {
			if h.Point == 2 {
				flooded++
			} else {
				exits = append(exits, strings.Join(spell(tr.points[1].Plan, h.Data), " "))
			}
		}
	}
	collect()
	tr.Hits() // a second round, after which the ring is known to have room
	c.finish()
	collect()
	if lost := tr.Lost(2); lost == 0 || lost+flooded != 2001 {
		t.Errorf("%d delivered and %d lost, of 2001", flooded, lost)
	}
	equal(t, exits, "1 1", "unset 2", "3 3")
	equal(t, []uint64{tr.Lost(0), tr.Lost(1)}, 0, 1)
}

func TestPointsAtOneInstructionRunInOrderUnderTheirGuards(t *testing.T) {
	program := compile(t, "gcc", `
		PROBED void f(int *p) {}
		int main(void) { int no = 0, yes = 1; step(); f(&no); f(&yes); f(0); }`)
	f := symbol(t, program, "f")
	guarded := with(f, words(plan.Const(2))...)
	guarded.Plan.Guard = load(arg1, 0, 4)
	c := start(t, program)
	tr := open(t, false, c)
	tr.attach(with(f, words(plan.Const(1))...), guarded, with(f, words(plan.Const(3))...))
	c.finish()
	equal(t, tr.lines(), "1", "3", "1", "2", "3", "1", "3")
}

func TestADecisionThatCannotBeFetchedIsRefused(t *testing.T) {
	f := symbol(t, compile(t, "gcc", "int main(void) {}"), "main")
	xmm0, _ := arch.AMD64.Named("xmm0")
	indexed := plan.Load{Addr: plan.Binary{Op: plan.Add, X: arg1, Y: arg2}, Size: 4}
	tr := open(t, false)
	for name, p := range map[string]*plan.Plan{
		"guard":    {Emit: true, Guard: indexed},
		"register": {Emit: true, Guard: plan.Reg(xmm0.Reg)},
		"frame":    {Updates: []plan.Update{{Frame: indexed}}},
		"slot":     {Emit: true, Guard: plan.Saved{Frame: arg1}, Updates: []plan.Update{{Frame: arg1, Value: indexed}}},
	} {
		f.Plan = p
		if err := tr.try(f); err == nil || !strings.Contains(err.Error(), "--backend bpf") {
			t.Errorf("%s: %v", name, err)
		}
	}
	f.Plan = &plan.Plan{Updates: []plan.Update{{Frame: arg1, Value: indexed}}}
	tr.attach(f)
}
