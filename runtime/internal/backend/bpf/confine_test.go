package bpf

import (
	"os"
	"strings"
	"testing"

	"github.com/cilium/ebpf/features"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/backendtest"
	"probescript/test/fixture"
)

func needConfining(t *testing.T) {
	version, err := features.LinuxVersionCode()
	must(t, err)
	if version < 6<<16|12<<8 {
		fixture.Lacks(t, "needs Linux 6.12")
	}
}

func TestOutsidersDoNotTrapInALibrary(t *testing.T) {
	needConfining(t)
	program, puppet, first := start(t)
	outsider, late := program.Start(0), program.Start(0)
	for _, p := range []*backendtest.Puppet{puppet, outsider, late} {
		p.Do("library")
	}
	tr := backendtest.Open(t, Open, puppet)
	ids := tr.Place(first("shelved"))
	must(t, tr.Follow(late.PID))
	if len(tr.Explained()) > 0 {
		t.Fatal(tr.Explained())
	}
	puppet.Do("thread", 1)
	puppet.Do("child", 2)
	outsider.Do("tick", 0, 0)
	late.Do("exec")
	late.Do("library")
	late.Do("tick", 3, 3)
	puppet.Do("tick", 4, 4)
	tr.Want(1, 2, 3, 4)
	if outsider.Do("traps") != 0 || puppet.Do("traps") != 1 {
		t.Error("want the breakpoint in the traced process, and not in the outsider")
	}
	must(t, tr.Detach(ids))
	if puppet.Do("traps") != 0 {
		t.Error("the breakpoint outlasts Detach")
	}
}

func TestAChildFromBeforeTheAttachIsHeld(t *testing.T) {
	needConfining(t)
	_, puppet, first := start(t)
	tr := backendtest.Open(t, Open, puppet)
	puppet.Do("library")
	puppet.Do("succeed")
	tr.Place(first("shelved"))
	puppet.Do("tick", 1, 1)
	if hit := tr.Want(1)[0]; int(hit.PID) == puppet.PID || len(tr.Explained()) > 0 {
		t.Errorf("got %+v, and %q; want a child's hit, and no excuse", hit, tr.Explained())
	}
}

func TestOneEventServesManyInstructionsThatDiffer(t *testing.T) {
	needConfining(t)
	const instructions = 100
	program, puppet, _ := start(t)
	program.PrepareReplay(puppet)
	outsider := program.Start(0)
	outsider.Do("library")
	for _, open := range []backendtest.Opener{Open, unconfined} {
		tr := backendtest.Open(t, open, puppet)
		points, want := program.Sled(instructions)
		for i := range points {
			want[i] = uint64(i - i%2) // two of each variant
			long := plan.Expr(plan.Const(want[i]))
			for range 30 { // so that the code has several chunks
				long = plan.Binary{Op: plan.Xor, X: long, Y: plan.Const(1)}
			}
			points[i].Plan = backendtest.Words(long)
		}
		tr.Place(append(points, program.At("shelved", points[0].Plan))...)
		puppet.Do("replay")
		tr.Want(want...)
		if c := tr.Backend.(*tracer).confiner; c != nil && (len(c.live) != 2 || outsider.Do("traps") != 0 || len(tr.Explained()) > 0) {
			t.Errorf("there are %d events, the outsider has %d traps, and the trace says %q", len(c.live), outsider.Do("traps"), tr.Explained())
		}
		must(t, tr.Close())
	}
}

// unconfined opens the back end as for a user who has no tracefs.
func unconfined(config backend.Config) (backend.Backend, error) {
	b, err := Open(config)
	if err == nil {
		b.(*tracer).unconfined = os.ErrPermission
	}
	return b, err
}

func TestPastTheDescriptorsOutsidersTrapOrThePointIsRefused(t *testing.T) {
	needConfining(t)
	program, puppet, first := start(t)
	outsider := program.Start(0)
	puppet.Do("library")
	outsider.Do("library")
	for _, mustConfine := range []bool{true, false} {
		tr := backendtest.Open(t, Open, program.Start(0))
		site := tr.Site(first("shelved"))
		site[0].MustConfine = mustConfine
		must(t, tr.Attach(site))
		tr.Backend.(*tracer).confiner.room = 0
		if err := tr.Follow(puppet.PID); mustConfine {
			if err == nil || outsider.Do("traps") != 0 {
				t.Errorf("got %v; want an error, and no trap in the outsider", err)
			}
			continue
		}
		outsider.Do("tick", 1, 1)
		puppet.Do("tick", 2, 2)
		tr.Want(2)
		if said := tr.Explained(); outsider.Do("traps") != 1 || len(said) == 0 || !strings.Contains(said[0], "descriptors") {
			t.Errorf("the trace says %q; want an outsider that traps for lack of descriptors", said)
		}
	}
}
