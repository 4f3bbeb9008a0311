package bpf

import (
	"strings"
	"testing"

	"github.com/cilium/ebpf/features"

	"probescript/internal/fixture"
	"probescript/runtime/internal/backendtest"
)

func needSparing(t *testing.T) {
	version, err := features.LinuxVersionCode()
	must(t, err)
	if version < 6<<16|12<<8 {
		fixture.Lacks(t, "needs Linux 6.12")
	}
}

func TestOutsidersDoNotTrapInALibrary(t *testing.T) {
	needSparing(t)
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
	needSparing(t)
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

func TestOutsidersTrapPastTheLimits(t *testing.T) {
	needSparing(t)
	program, puppet, first := start(t)
	outsider := program.Start(0)
	puppet.Do("library")
	outsider.Do("library")
	check := func(tr *backendtest.Trace, cause string) {
		t.Helper()
		outsider.Do("tick", 1, 1)
		puppet.Do("tick", 2, 2)
		tr.Want(2)
		if said := tr.Explained(); outsider.Do("traps") != 1 || len(said) == 0 || !strings.Contains(said[0], cause) {
			t.Errorf("the trace says %q; want an outsider that traps because of %q", said, cause)
		}
		must(t, tr.Close())
	}

	tr := backendtest.Open(t, Open, puppet)
	points, _ := program.Sled(maxSpared)
	for i := range points {
		points[i].Library = true
	}
	tr.Place(append(points, first("shelved"))...)
	check(tr, "instructions")

	tr = backendtest.Open(t, Open, program.Start(0))
	tr.Place(first("shelved"))
	for p := range tr.Backend.(*tracer).sparer.live {
		p.holds = maxHolds
	}
	must(t, tr.Follow(puppet.PID))
	check(tr, "threads")
}
