package tracefs

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/internal/plan"
)

var own = probeable[runtime.GOARCH][0]

func tracepoint(name string, captures ...plan.Capture) plan.Point {
	return with(plan.Point{CPU: own, Source: plan.Tracepoint(name)}, captures...)
}

func syscallArg(n int64) plan.Expr { return load(plan.Payload{}, 16+8*n, 8) }

const renamer = `
#include <sys/prctl.h>
static void *in_thread(void *unused) { pwrite(-3, "c", 1, 0); return unused; }
int main(void) {
	pthread_t thread;
	prctl(PR_SET_NAME, "first");
	step();
	pwrite(-1, "a", 1, 0);
	prctl(PR_SET_NAME, "second");
	if (!fork()) return pwrite(-2, "b", 1, 0);
	wait(0);
	pthread_create(&thread, 0, in_thread, 0);
	pthread_join(thread, 0);
}`

func TestATracepointHasItsRecordAndTheThreadsName(t *testing.T) {
	path := compile(t, "gcc", renamer)
	traced, outsider := start(t, path), start(t, path)
	tr := open(t, false, traced)
	fd := plan.Extract{X: syscallArg(0), Bits: 32, Signed: true}
	tr.attach(tracepoint("syscalls:sys_enter_pwrite64", plan.Capture{From: fd}, cString(syscallArg(1), 8), plan.Capture{From: arg1}))
	outsider.finish()
	traced.finish()
	var got []string
	for _, h := range tr.Hits() {
		got = append(got, unix.ByteSliceToString(h.Comm[:])+" "+strings.Join(spell(tr.points[0].Plan, h.Data), " "))
	}
	equal(t, got, "first -1 unsupported unsupported", "second -2 unsupported unsupported", "second -3 unsupported unsupported")
}

func TestATracepointHasTheKernelsStackOrSaysThatItHasNot(t *testing.T) {
	traced := start(t, compile(t, "gcc", renamer))
	tr, callers := open(t, false, traced), plan.Capture{Kind: plan.Callers, Max: 256}
	tr.attach(tracepoint("raw_syscalls:sys_enter", callers), tracepoint("syscalls:sys_enter_pwrite64", callers))
	traced.finish()
	var counts [2]int
	for _, h := range tr.Hits() {
		stack, fault := plan.Record{Captures: 1, Data: h.Data}.Bytes(0)
		if counts[h.Point]++; h.Point == 0 && !plan.IsKernelAddress(word(stack)) || h.Point == 1 && fault != plan.Unsupported {
			t.Fatalf("point %d has the stack %x and the fault %d", h.Point, stack, fault)
		}
	}
	equal(t, []int{min(counts[0], 3), counts[1]}, 3, 3)
}

func TestAGuardBehindATracepointsPointerIsRefused(t *testing.T) {
	tr := open(t, false, start(t, compile(t, "gcc", renamer)))
	p := tracepoint("syscalls:sys_enter_pwrite64")
	p.Plan.Guard = load(syscallArg(1), 0, 1)
	if err := tr.try(p); err == nil || !strings.Contains(err.Error(), "--backend bpf") {
		t.Errorf("got %v", err)
	}
	p.Plan.Guard = syscallArg(1)
	tr.attach(p)
}
