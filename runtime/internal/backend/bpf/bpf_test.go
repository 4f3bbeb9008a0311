package bpf

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/backendtest"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/test/fixture"
)

var must = fixture.Must

// start runs a puppet, and returns a point for each of its functions that captures the first argument.
func start(t *testing.T) (*backendtest.Program, *backendtest.Puppet, func(string) plan.Point) {
	fixture.NeedRoot(t)
	program := backendtest.Build(t, arch.AMD64)
	return program, program.Start(0), func(function string) plan.Point {
		return program.At(function, backendtest.Words(program.Arg(0)))
	}
}

// older opens the back end as on Linux 5.15.
func older(config backend.Config) (backend.Backend, error) {
	k, err := findKernel()
	if err != nil {
		return nil, err
	}
	k.multi, k.sleepable, k.allocator, k.loops, k.uprobes = false, false, false, false, nil
	return open(config, k)
}

func TestBehaviour(t *testing.T) {
	fixture.NeedRoot(t)
	backendtest.Run(t, Open, backendtest.Abilities{Everyone: true, Slots: true, PageFaults: true})
}

func TestBehaviourWithPerfEventLinks(t *testing.T) {
	fixture.NeedRoot(t)
	backendtest.Run(t, older, backendtest.Abilities{Everyone: true, Slots: true, Refuses: backendtest.Loops})
}

// rerun runs some of these tests in a new process.
func rerun(t *testing.T, pattern string, attr *syscall.SysProcAttr) {
	fixture.NeedRoot(t)
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run", pattern)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "CI=1"), attr
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestFromInsideAPIDNamespace(t *testing.T) {
	rerun(t, "^TestBehaviour$/says|outsiders|children|nested|storm|everyone|slots", &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID})
}

func TestNoPermission(t *testing.T) {
	errs := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with the goroutine, and its lack of capabilities with it
		var none [2]unix.CapUserData
		err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
		if err == nil {
			_, err = Open(backend.Config{})
		}
		errs <- err
	}()
	if err := <-errs; !errors.Is(err, backend.ErrUnavailable) || !strings.Contains(err.Error(), "run as root") {
		t.Errorf("got %v; want ErrUnavailable, with the remedy", err)
	}
}

func TestLostIsExact(t *testing.T) {
	const calls = 3000
	program, puppet, first := start(t)
	tr := backendtest.Open(t, Open, puppet)
	large := &plan.Plan{Emit: true, Captures: []plan.Capture{
		{Kind: plan.Bytes, From: plan.Const(program.At("_init", nil).Address - 4096), Len: plan.Const(8000), Max: 8000},
	}}
	begins := program.At("tick", large)
	begins.Role = plan.Begins
	ids := tr.Place(program.At("tick", large), first("tick"), first("tock"), begins)
	tr.Delivery.Lock()
	puppet.Do("tick", 1, calls)
	tr.Delivery.Unlock()
	delivered := map[backend.PointID]uint64{}
	for _, hit := range tr.Hits() {
		delivered[hit.Point]++
	}
	check := func() {
		for i, want := range []uint64{calls, calls, 0} {
			if id := ids[i]; delivered[id]+tr.Lost(id) != want || tr.Lost(ids[0]) == 0 {
				t.Errorf("point %d: %d were delivered and %d lost, of %d", id, delivered[id], tr.Lost(id), want)
			}
		}
	}
	check()
	if lost := tr.Lost(ids[3]); lost != 0 || delivered[ids[3]] == calls {
		t.Errorf("%d entries were delivered and %d lost; their returns should count those", delivered[ids[3]], lost)
	}
	must(t, tr.Detach(ids))
	check()
}

func TestAHitWithoutScratchIsLost(t *testing.T) {
	_, puppet, first := start(t)
	tr := backendtest.Open(t, Open, puppet)
	begins := first("tick") // its return will not know of a call that it has missed
	begins.Role = plan.Begins
	ids := tr.Place(first("tick"), begins)
	must(t, tr.Detach(ids[:1]))
	takeAll := func(taken byte) {
		for spec, pool := range tr.Backend.(*tracer).maps {
			buffer := make([]byte, spec.ValueSize)
			buffer[0] = taken
			for i := range spec.MaxEntries {
				must(t, pool.Put(i, buffer))
			}
		}
	}
	takeAll(1)
	puppet.Do("tick", 1, 3)
	takeAll(0)
	puppet.Do("tick", 4, 4)
	tr.Want(4)
	if tr.Lost(ids[0]) != 0 || tr.Lost(ids[1]) != 3 {
		t.Errorf("lost %d and %d; want 0 and 3", tr.Lost(ids[0]), tr.Lost(ids[1]))
	}
}

func TestHitsArriveUnaskedAcrossTheRingsEnd(t *testing.T) {
	const hits = 3 * ringSize / 56 / 2
	_, puppet, first := start(t)
	next, done := uint64(1), make(chan bool)
	tr := backendtest.Open(t, func(config backend.Config) (backend.Backend, error) {
		config.Deliver = func(hit *backend.Hit) {
			if n, _ := (plan.Record{Captures: 1, Data: hit.Data}).Word(0); n != next {
				t.Errorf("hit %d came in place of %d", n, next)
				next = n
			}
			if next++; next > hits {
				close(done)
			}
		}
		return Open(config)
	}, puppet)
	id := tr.Place(first("tick"))[0]
	for from := 1; from <= hits; from += 10000 {
		must(t, tr.Sync())
		puppet.Do("tick", from, min(from+9999, hits))
	}
	if lost := tr.Lost(id); lost > 0 {
		t.Fatalf("%d were lost", lost)
	}
	<-done
}

func TestSlotsArePreallocatedWithoutTheAllocator(t *testing.T) {
	fixture.NeedRoot(t)
	slots, err := backendtest.Open(t, older).Backend.(*tracer).sharedMap(compile.Slots)
	must(t, err)
	if slots.Flags()&unix.BPF_F_NO_PREALLOC != 0 || slots.MaxEntries() != maxPreallocated {
		t.Errorf("the map has the flags %#x and %d entries", slots.Flags(), slots.MaxEntries())
	}
}

func TestTheAllocatorIsFound(t *testing.T) {
	types, err := btf.LoadKernelSpec()
	if err != nil {
		t.Skip(err)
	}
	var k kernel
	must(t, k.readBTF())
	if _, err := types.AnyTypeByName("bpf_mem_cache"); k.allocator != (err == nil) {
		t.Errorf("allocator is %v, and the search for its cache gave %v", k.allocator, err)
	}
}

// One process fills the map of slots, which counts what it cannot hold. Once that process has exited and been swept
// out, a deep recursion in another keeps all its frames.
func TestSlotsAreCountedAndSwept(t *testing.T) {
	const depth, perHit, extra = 200000, 64, 10
	const room = 1 << 18 // to fill the real map takes most of a minute
	defer func(before compile.MapSpec) { compile.Slots = before }(compile.Slots)
	compile.Slots.MaxEntries = room
	program, puppet, _ := start(t)
	litterer := program.Start(0)
	tr := backendtest.Open(t, Open, puppet, litterer)
	n, litter := program.Arg(0), &plan.Plan{}
	for slot := range plan.Slot(perHit) {
		litter.Updates = append(litter.Updates, plan.Update{Slot: slot, Frame: n, Value: n})
	}
	littering := tr.Place(program.At("tick", litter))
	litterer.Do("tick", 0, (room+compile.SlotLines)/perHit+extra)
	if lost := tr.Lost(littering[0]); lost < extra*perHit {
		t.Errorf("%d slots did not fit, and %d were counted", extra*perHit, lost)
	}
	must(t, syscall.Kill(litterer.PID, syscall.SIGKILL))
	_, err := syscall.Wait4(litterer.PID, nil, 0, nil)
	must(t, err)
	sweep(tr.Backend.(*tracer).maps[compile.Slots])

	enter := &plan.Plan{Updates: []plan.Update{{Frame: n, Value: n}}}
	leave := backendtest.Words(n)
	// It reports the frames that are forgotten, and the last.
	kept := plan.Try{X: plan.Saved{Frame: n}, Else: plan.Const(depth)}
	leave.Guard, leave.Updates = plan.Combine(plan.Eq, kept, plan.Const(depth)), []plan.Update{{Frame: n}}
	ids := tr.Place(program.At("descend", enter), program.At("tock", leave))
	puppet.Do("descend", depth)
	tr.Want(depth)
	if lost := tr.Lost(ids[0]); lost > 0 {
		t.Errorf("%d stores failed", lost)
	}
}

func TestRefusals(t *testing.T) {
	program, puppet, first := start(t)
	for _, open := range []backendtest.Opener{Open, older} {
		tr := backendtest.Open(t, open)
		refused := func(cause string, culprit plan.Point, others ...plan.Point) {
			t.Helper()
			err := tr.Attach(tr.Site(append(others, culprit)...))
			for _, want := range []string{culprit.UserCode().File.Path, culprit.UserCode().Offset.String(), cause} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v; want an error with %q", err, want)
				}
			}
		}
		marker, clash := first("tick"), first("tick")
		marker.UserCode().Semaphore, clash.UserCode().Semaphore = program.Semaphore("semaphore"), program.Semaphore("other_semaphore")
		refused("two semaphores", clash, marker)
		tr.Place(marker)
		refused("semaphore", clash)
		puppet.Do("tick", 1, 1)
		tr.Want(1)

		idle := backendtest.Build(t, arch.AMD64) // no process maps it
		sled, _ := idle.Sled(fewInstructions + 1)
		if !tr.Backend.(*tracer).kernel.multi {
			sled = sled[:1]
		}
		refused("cannot probe that instruction", idle.At("unprobeable", sled[0].Plan), sled...)
		must(t, tr.Close())
	}
}
