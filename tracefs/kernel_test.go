package tracefs

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
)

func TestDefineSpellsKprobes(t *testing.T) {
	global := field{"g", load(plan.Reg(arch.AMD64.PC), -100, 4), value.KindUint, 4}
	for want, c := range map[string]struct {
		place    plan.KernelCode
		atReturn bool
	}{
		"p:probe/e vfs_read+92 n=%si:u64 g=@vfs_read-8:u32":      {place: plan.KernelCode{Symbol: "vfs_read", InSymbol: 92}},
		"r2048:probe/e f.isra.0+0 n=%si:u64 g=@f.isra.0-100:u32": {plan.KernelCode{Symbol: "f.isra.0"}, true},
		"p:probe/e nf_nat:nf_in_range+83 n=%si:u64":              {place: plan.KernelCode{Module: "nf_nat", Symbol: "nf_in_range", InSymbol: 83}},
	} {
		p := pointWith(arch.AMD64, field{"n", si, value.KindUint, 8}, global)
		p.Source, p.AtReturn = c.place, c.atReturn
		if d, err := defineAt("probe", "e", p); err != nil || d.Line != want || len(d.Omitted) != strings.Count(want, "nf_nat") {
			t.Errorf("got %+v, %v; want %s", d, err, want)
		}
	}
}

func TestDefineRefusesTracepointsAndNamesThatAreCommands(t *testing.T) {
	for _, place := range []plan.Source{
		plan.Tracepoint("sched:sched_switch"), plan.KernelCode{Symbol: "f\n-:a/b"}, plan.KernelCode{Symbol: "f%return"}, plan.KernelCode{Symbol: "0x10"}, plan.KernelCode{Module: "/m", Symbol: "f"},
	} {
		p := pointWith(arch.AMD64)
		p.Source = place
		if d, err := defineAt("probe", "e", p); err == nil {
			t.Errorf("%q gives %q", place, d.Line)
		}
	}
}

func TestTracepointsAreFoundWithoutAMount(t *testing.T) {
	if _, inside := isolated(t); !inside {
		return
	}
	must(t, unix.Mount("none", "/sys/kernel/tracing", "tmpfs", 0, ""))
	events, err := Events()
	must(t, err)
	defer events.Close()
	id, err := events.ReadFile("sched/sched_switch/id")
	must(t, err)
	g := open(t)
	e, err := g.Tracepoint("sched:sched_switch")
	must(t, err)
	if fmt.Sprintln(e.ID) != string(id) || e.Fields["prev_comm"] != 8 {
		t.Errorf("got %+v; want the id %s", e, id)
	}
	for _, name := range []string{"sched:nowhere", "sched:../sched/sched_switch"} {
		if _, err := g.Tracepoint(name); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAKernelWithoutKprobesIsNamed(t *testing.T) {
	root, err := unix.Open(t.TempDir(), unix.O_PATH, 0)
	must(t, err)
	defer unix.Close(root)
	_, err = (&Group{root: root}).Add(Probe{Kernel: &KernelCode{Symbol: "f"}})
	if err == nil || !strings.Contains(err.Error(), "CONFIG_KPROBE_EVENTS") {
		t.Errorf("got %v", err)
	}
}
