package backendtest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

// Abilities are what the contract lets a back end lack.
type Abilities struct {
	// Everyone says that it can trace every process.
	Everyone bool
	// Slots says that it keeps slots and obeys guards.
	Slots bool
	// PageFaults says that it reads memory that is not paged in.
	PageFaults bool
	// AllSemaphores says that it raises those that are Ambiguous too.
	AllSemaphores bool
	// WidePointersOnly says that it cannot follow a 32-bit pointer that it has read from memory.
	WidePointersOnly bool
	// Refuses, if it is set, reports whether it gives Unsupported for one of plan.ExampleCaptures.
	Refuses func(plan.Capture) bool
}

// Loops reports whether a capture takes a loop. It is the Refuses of a back end that has none.
func Loops(c plan.Capture) bool { return c.Nesting() > 0 }

// suite is one test of Run, with a puppet of its own.
type suite struct {
	*testing.T
	open    Opener
	program *Program
	puppet  *Puppet
}

// Run runs the behaviours that a back end with these abilities must show, each as a subtest.
func Run(t *testing.T, open Opener, can Abilities) {
	built := Build(t, arch.AMD64)
	for _, test := range []struct {
		name    string
		applies bool
		run     func(suite)
	}{
		{"a hit says where and when", true, suite.header},
		{"every kind of capture and expression", true, func(s suite) { s.everyNode(can.Refuses) }},
		{"every kind of step", true, func(s suite) { s.everyStep(can.Refuses) }},
		{"strings and bad pointers", true, suite.strings},
		{"points run in order and detach singly", true, suite.order},
		{"many instructions", true, suite.many},
		{"a failed Attach places nothing", true, suite.allOrNone},
		{"semaphores", true, suite.semaphores},
		{"ambiguous semaphores", true, func(s suite) { s.ambiguous(can.AllSemaphores) }},
		{"a point at the return", true, suite.returns},
		{"i386", true, suite.i386},
		{"a string behind an i386 pointer", !can.WidePointersOnly, func(s suite) { s.narrow().strings() }},
		{"outsiders are not reported", true, suite.outsiders},
		{"threads, children and exec", true, suite.family},
		{"a nested PID namespace", true, suite.nested},
		{"fork storm", true, func(s suite) { s.storm("tick") }},
		{"fork storm in a library", true, func(s suite) { s.puppet.Do("library"); s.storm("shelved") }},
		{"nothing is left after Close", true, suite.closing},
		{"everyone", can.Everyone, suite.everyone},
		{"slots", can.Slots, suite.slots},
		{"shared slots and counts", can.Slots, suite.sharedSlots},
		{"threads that fault pages in", can.PageFaults, suite.crowd},
	} {
		if test.applies {
			t.Run(test.name, func(t *testing.T) {
				program := &Program{t, built.dir, built.CPU}
				test.run(suite{t, open, program, program.Start(0)})
			})
		}
	}
}

func (s suite) trace() *Trace { return Open(s, s.open, s.puppet) }

// first is a point that captures the first argument of a function.
func (s suite) first(function string) plan.Point {
	return s.program.At(function, Words(s.program.Arg(0)))
}

// text is a point that captures both arguments of tick.
func (s suite) text() plan.Point {
	p := Words(s.program.Arg(0))
	p.Captures = append(p.Captures, plan.Capture{Kind: plan.CString, From: s.program.Arg(1), Max: 100})
	return s.program.At("tick", p)
}

func (s suite) now() uint64 {
	var now unix.Timespec
	must(s, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	return uint64(now.Nano())
}

func (s suite) header() {
	var allowed, last unix.CPUSet
	must(s, unix.SchedGetaffinity(s.puppet.PID, &allowed))
	core := 1023
	for !allowed.IsSet(core) {
		core--
	}
	last.Set(core)
	must(s, unix.SchedSetaffinity(s.puppet.PID, &last))
	tr := s.trace()
	point := s.program.At("tick", Words(plan.Reg(s.program.CPU.PC)))
	id := tr.Place(point)[0]
	before := s.now()
	s.puppet.Do("tick", 1, 1)
	after := s.now()
	hit := tr.Want(uint64(point.Address))[0]
	if pid := int32(s.puppet.PID); hit.Point != id || hit.PID != pid || hit.TID != pid || hit.CPU != uint32(core) {
		s.Errorf("got %+v; want point %d in process %d on CPU %d", hit, id, pid, core)
	}
	if hit.Time < before || hit.Time > after || hit.Comm != [16]byte{'p', 'u', 'p', 'p', 'e', 't'} {
		s.Errorf("got %+v; want puppet, between %d and %d", hit, before, after)
	}
}

func (s suite) strings() {
	tr := s.trace()
	tr.Place(s.text())
	s.puppet.Do("tock")
	s.puppet.Do("tick", 1, 1)
	s.puppet.Do("address", 2, 0)
	s.puppet.Do("address", 3, 0x5000)
	var got []string
	for _, hit := range tr.Hits() {
		record := plan.Record{Captures: 2, Data: hit.Data}
		n, _ := record.Word(0)
		text, fault := record.Bytes(1)
		got = append(got, fmt.Sprintf("%d %q %d", n, text, fault))
	}
	want := fmt.Sprintf(`[1 "text" %d 2 "" %d 3 "" %d]`, plan.OK, plan.Null, plan.Unreadable)
	if fmt.Sprint(got) != want {
		s.Errorf("got %v; want %v", got, want)
	}
}

func (s suite) order() {
	tr := s.trace()
	at := func(n plan.Const) plan.Point { return s.program.At("tick", Words(n)) }
	ids := tr.Place(at(1), s.first("tock"), at(2), at(3))
	s.puppet.Do("tick", 1, 2)
	tr.Want(1, 2, 3, 1, 2, 3)
	must(s, tr.Detach(ids[2:3]))
	s.puppet.Do("tick", 1, 1)
	s.puppet.Do("tock", 7)
	tr.Want(1, 3, 7)
	must(s, tr.Detach([]backend.PointID{ids[0], ids[3]}))
	s.puppet.Do("tick", 1, 1)
	s.puppet.Do("tock", 8)
	tr.Want(8)
}

// Sled returns a point that captures its own address at each of count instructions, up to 100, that the command
// "replay" runs once and in order. It returns the addresses too.
func (p *Program) Sled(count int) (points []plan.Point, addresses []uint64) {
	point := p.At("sled", Words(plan.Reg(p.CPU.PC)))
	for len(points) < count {
		points, addresses = append(points, point), append(addresses, uint64(point.Address))
		point.MoveTo(&plan.Move{Address: point.Address + 1, Offset: point.UserCode().Offset + 1, Plan: point.Plan})
	}
	return points, addresses
}

func (s suite) many() {
	s.program.mapArena(s.puppet)
	tr := s.trace()
	points, addresses := s.program.Sled(40)
	ids := tr.Place(points...)
	s.puppet.Do("replay")
	for i, hit := range tr.Want(addresses...) {
		if hit.Point != ids[i] {
			s.Fatalf("hit %d is of point %d; want %d", i, hit.Point, ids[i])
		}
	}
	must(s, tr.Detach(ids[:30]))
	s.puppet.Do("replay")
	tr.Want(addresses[30:]...)
}

func (s suite) allOrNone() {
	tr := s.trace()
	bad := s.first("tock")
	bad.UserCode().Offset, bad.Address = bad.UserCode().Offset+1<<30, bad.Address+1<<30
	if err := tr.Attach(tr.Site(s.first("tick"), bad)); err == nil || !strings.Contains(err.Error(), bad.UserCode().File.Path) {
		s.Errorf("a point past the end of its file gave %v; want an error that names the file", err)
	}
	s.puppet.Do("tick", 1, 1)
	tr.Want()
}

func (s suite) semaphores() {
	tr := s.trace()
	point := s.first("tick")
	point.UserCode().Semaphore = s.program.Semaphore("semaphore")
	ids := tr.Place(point)
	if s.puppet.Do("semaphore") == 0 {
		s.Error("the semaphore is not raised")
	}
	must(s, tr.Detach(ids))
	if n := s.puppet.Do("semaphore"); n != 0 {
		s.Errorf("the semaphore is %d after Detach; want 0", n)
	}
}

func (s suite) ambiguous(raised bool) {
	point := s.first("tick")
	point.UserCode().Semaphore = s.program.Semaphore("semaphore")
	point.UserCode().Semaphore.Ambiguous = true
	s.trace().Place(point)
	if n := s.puppet.Do("semaphore"); (n != 0) != raised {
		s.Errorf("the semaphore is %d; want it raised: %t", n, raised)
	}
}

func (s suite) returns() {
	tr := s.trace()
	point := s.program.At("descend", Words(plan.Reg(s.program.CPU.Results[0])))
	point.AtReturn = true
	tr.Place(point)
	s.puppet.Do("descend", 4)
	tr.Want(1, 2, 3, 4)
}

// narrow returns the test with an i386 puppet.
func (s suite) narrow() suite {
	s.program = Build(s, arch.I386)
	s.puppet = s.program.Start(0)
	return s
}

func (s suite) i386() {
	s = s.narrow()
	tr := s.trace()
	tr.Place(s.first("tick"))
	s.puppet.Do("tick", 1, 3)
	tr.Want(1, 2, 3)
}

func (s suite) outsiders() {
	outsider := s.program.Start(0)
	tr := s.trace()
	tr.Place(s.first("tick"))
	outsider.Do("tick", 1, 1)
	outsider.Do("child", 2)
	s.puppet.Do("tick", 3, 3)
	must(s, tr.Follow(outsider.PID))
	must(s, tr.Follow(outsider.PID))
	outsider.Do("tick", 4, 4)
	tr.Want(3, 4)
}

func (s suite) family() {
	tr := s.trace()
	tr.Place(s.first("tick"))
	s.puppet.Do("thread", 1)
	child := s.puppet.Do("child", 2)
	s.puppet.Do("exec")
	s.puppet.Do("tick", 3, 3)
	hits, pid := tr.Want(1, 2, 3), int32(s.puppet.PID)
	if hits[0].PID != pid || hits[0].TID == pid || hits[1].PID != int32(child) || hits[2].PID != pid {
		s.Errorf("got %+v; want a thread of %d, its child %d, and itself", hits, pid, child)
	}
}

func (s suite) nested() {
	inside := s.program.Start(unix.CLONE_NEWPID)
	tr := Open(s, s.open, s.puppet, inside)
	tr.Place(s.first("tick"))
	inside.Do("tick", 1, 1)
	child := s.puppet.Do("child", 2, 1)
	hits := tr.Want(1, 2)
	for i, pid := range []int{inside.PID, child} {
		if hits[i].PID != int32(pid) || hits[i].TID != int32(pid) {
			s.Errorf("got %+v; want the ids %d", hits[i], pid)
		}
	}
}

func (s suite) storm(function string) {
	const children = 200
	tr := s.trace()
	tr.Place(s.first(function))
	if failed := s.puppet.Do("storm", children); failed != 0 {
		s.Errorf("%d children failed", failed)
	}
	hits, sum := tr.Hits(), uint64(0)
	for _, hit := range hits {
		sum += Word(s, hit)
	}
	if want := uint64(children*(children+1)/2 + 1000*children); len(hits) != 3*children || sum != want {
		s.Errorf("%d hits add up to %d; want %d and %d", len(hits), sum, 3*children, want)
	}
}

// held lists this process's descriptors and mappings of the kernel's tracing objects.
func (s suite) held() []string {
	regions, err := procfs.AllMaps(os.Getpid())
	must(s, err)
	var names []string
	for _, r := range regions {
		names = append(names, r.Name)
	}
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(s, err)
	for _, fd := range descriptors {
		name, _ := os.Readlink("/proc/self/fd/" + fd.Name()) // that of the listing is closed by now
		names = append(names, name)
	}
	var held []string
	for _, name := range names {
		if strings.Contains(name, "bpf") && strings.HasPrefix(name, "anon_inode:") ||
			name == "anon_inode:btf" || name == "anon_inode:[perf_event]" || strings.HasSuffix(name, "uprobe_events") {
			held = append(held, name)
		}
	}
	return held
}

func (s suite) closing() {
	before := s.held()
	s.puppet.Do("library")
	tr := s.trace()
	tr.Place(s.first("shelved"), s.text())
	if s.puppet.Do("traps") != 1 {
		s.Error("the puppet sees no breakpoint while it is traced")
	}
	must(s, tr.Close())
	if after := s.held(); len(after) > len(before) {
		s.Errorf("%v are held; before the trace, %v were", after, before)
	}
	if s.puppet.Do("traps") != 0 {
		s.Error("the breakpoint is still there")
	}
}

func (s suite) everyone() {
	tr := Open(s, s.open)
	tr.Place(s.first("tick"))
	s.puppet.Do("tick", 1, 1)
	s.program.Start(0).Do("tick", 2, 2)
	tr.Want(1, 2)
}

// slots has tick save 10n for frame n, and tock report and clear it.
func (s suite) slots() {
	other := s.program.Start(0)
	tr := Open(s, s.open, s.puppet, other)
	n := s.program.Arg(0)
	save := &plan.Plan{Updates: []plan.Update{{Slot: 3, Frame: n, Value: plan.Binary{Op: plan.Mul, X: n, Y: plan.Const(10)}}}}
	report := Words(plan.Saved{Slot: 3, Frame: n})
	report.Guard, report.Updates = report.Captures[0].From, []plan.Update{{Slot: 3, Frame: n}}
	tr.Place(s.program.At("tick", save), s.program.At("tock", report))
	tr.Place(s.program.At("tock", report)) // another site, whose slots stay empty
	s.puppet.Do("tick", 1, 2)
	other.Do("tock", 1)
	for _, frame := range []int{2, 3, 2, 1} {
		s.puppet.Do("tock", frame)
	}
	tr.Want(20, 10)
}

func (s suite) crowd() {
	const threads, each = 100, 20
	tr := s.trace()
	id := tr.Place(s.text())[0]
	s.puppet.Do("crowd", threads, each)
	seen := map[uint64]bool{}
	for _, hit := range tr.Hits() {
		record := plan.Record{Captures: 2, Data: hit.Data}
		n, _ := record.Word(0)
		if text, fault := record.Bytes(1); string(text) != fmt.Sprintf("cold %08d", n) || seen[n] {
			s.Fatalf("call %d has the text %q and the fault %d; seen before: %v", n, text, fault, seen[n])
		}
		seen[n] = true
	}
	if len(seen) != threads*each {
		s.Errorf("%d calls were seen and %d lost; want %d and 0", len(seen), tr.Lost(id), threads*each)
	}
}
