package tracefs

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"probescript/internal/perf"
	"probescript/internal/plan"
)

func TestAReusedPidIsNotTraced(t *testing.T) {
	self := int32(os.Getpid())
	ps := processes{self: self, byPID: map[int32]*process{}}
	ps.follow(self)
	ps.note(&perf.Record{Kind: perf.Fork, Parent: self, PID: 7, TID: 7})
	if ps.traced(7) == nil || ps.traced(self) != nil {
		t.Error("the child must be traced, and the tracer not")
	}
	ps.note(&perf.Record{Kind: perf.Fork, Parent: 3, PID: 7, TID: 7})
	if ps.traced(7) != nil {
		t.Error("a stranger's child is traced")
	}
}

func TestAPidThatWasReusedDuringALossIsNotTraced(t *testing.T) {
	ps, pid := processes{byPID: map[int32]*process{}}, int32(os.Getpid())
	ps.follow(pid)
	ps.note(&perf.Record{Kind: perf.Lost, Time: 1}) // long before this process began
	if ps.traced(pid) != nil {
		t.Error("a stranger is traced")
	}
}

func TestChildrenAreFoundAfterALossAndDroppedAfterTheirLastRecord(t *testing.T) {
	cat := exec.Command("cat")
	in, _ := cat.StdinPipe()
	must(t, cat.Start())
	ps, pid := processes{byPID: map[int32]*process{}}, int32(cat.Process.Pid)
	ps.follow(int32(os.Getpid()))
	ps.note(&perf.Record{Kind: perf.Lost, Time: perf.Now()})
	ps.traced(pid).slotsOf(0, false)[plan.SlotKey{}], ps.slots = plan.SlotValue{}, 1

	alive := perf.Now()
	in.Close()
	must(t, cat.Wait())
	var known []bool
	for _, reached := range []func() uint64{perf.Now, func() uint64 { return alive }, perf.Now} {
		ps.sweep(reached())
		known = append(known, slices.Contains(ps.pids(), int(pid)))
	}
	equal(t, append(known, ps.slots > 0), true, true, false, false)
}
