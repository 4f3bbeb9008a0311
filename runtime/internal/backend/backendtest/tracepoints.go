package backendtest

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/internal/arch"
	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/tracefs"
)

// RunTracepoints runs the behaviours of a back end that has tracepoints, each as a subtest.
func RunTracepoints(t *testing.T, open Opener) {
	built := Build(t, arch.AMD64)
	for name, run := range map[string]func(suite){
		"fields, in order and in scope": suite.tracepointFields,
		"user and kernel memory":        suite.tracepointMemory,
		"the kernel's stack":            suite.tracepointCallers,
		"other tracers":                 suite.tracepointNeighbours,
		"one that is not there":         suite.tracepointMissing,
	} {
		t.Run(name, func(t *testing.T) {
			program := &Program{t, built.dir, built.CPU}
			run(suite{t, open, program, program.Start(0)})
		})
	}
}

// Tracepoint returns a point at a tracepoint.
func Tracepoint(name string, what *plan.Plan) plan.Point {
	return plan.Point{Source: plan.Tracepoint(name), CPU: arch.AMD64, Plan: what}
}

func inPayload(offset int) plan.Expr {
	return plan.Binary{Op: plan.Add, X: plan.Payload{}, Y: plan.Const(offset)}
}

// SyscallArg is the nth argument, from 0, in the record of a syscalls:sys_enter_* tracepoint.
func SyscallArg(n int) plan.Expr { return plan.Load{Addr: inPayload(16 + 8*n), Size: 8} }

// The puppet's "seek A B" is lseek(A, B, SEEK_SET).
const seek = "syscalls:sys_enter_lseek"

// formatNumber returns the number that a pattern's group matches in a tracepoint's format.
func (s suite) formatNumber(name, pattern string) int {
	events, err := tracefs.Events()
	must(s, err)
	defer events.Close()
	format, err := events.ReadFile(strings.Replace(name, ":", "/", 1) + "/format")
	must(s, err)
	n, err := strconv.Atoi(string(regexp.MustCompile(pattern).FindSubmatch(format)[1]))
	must(s, err)
	return n
}

func (s suite) tracepointFields() {
	tr, outsider := s.trace(), s.program.Start(0)
	ids := tr.Place(Tracepoint(seek, Words(SyscallArg(1))), Tracepoint(seek, Words(SyscallArg(0))))
	s.puppet.Do("seek", 70, 71)
	outsider.Do("seek", 80, 81)
	if hit := tr.Want(71, 70)[0]; int(hit.PID) != s.puppet.PID || unix.ByteSliceToString(hit.Comm[:]) != "puppet" {
		s.Errorf("the hit is %+v; want one of the puppet, %d", hit, s.puppet.PID)
	}
	must(s, tr.Detach(ids[:1]))
	s.puppet.Do("seek", 72, 73)
	tr.Want(72)
}

func (s suite) tracepointMemory() {
	const rename = "task:task_rename"
	text := func(from plan.Expr) *plan.Plan {
		return &plan.Plan{Emit: true, Captures: []plan.Capture{{Kind: plan.CString, From: from, Max: 15}}}
	}
	tr := s.trace()
	tr.Place(Tracepoint("syscalls:sys_enter_prctl", text(SyscallArg(1))))
	tr.Place(Tracepoint(rename, text(inPayload(s.formatNumber(rename, `newcomm.*offset:(\d+)`)))))
	s.puppet.Do("rename", 12)
	hits := tr.Hits()
	for _, hit := range hits {
		if got, fault := (plan.Record{Captures: 1, Data: hit.Data}).Bytes(0); fault != plan.OK || !bytes.Equal(got, []byte("name 12")) {
			s.Errorf("point %d read %q with fault %d; want name 12", hit.Point, got, fault)
		}
	}
	if len(hits) != 2 {
		s.Errorf("%d hits; want 2", len(hits))
	}
}

func (s suite) tracepointCallers() {
	tr := s.trace()
	tr.Place(Tracepoint(seek, &plan.Plan{Emit: true, Captures: []plan.Capture{{Kind: plan.Callers, Max: 16}, {Kind: plan.Callers, Max: 1016}}}))
	s.puppet.Do("seek", 70, 71)
	hits := tr.Hits()
	if len(hits) != 1 {
		s.Fatalf("%d hits; want 1", len(hits))
	}
	record := plan.Record{Captures: 2, Data: hits[0].Data}
	top, _ := record.Bytes(0)
	all, fault := record.Bytes(1)
	if fault != plan.OK || len(top) != 16 || !bytes.HasPrefix(all, top) {
		s.Fatalf("the stack is %x with fault %d, and its top two frames are %x", all, fault, top)
	}
	for ; len(all) > 0; all = all[8:] {
		if at := binary.LittleEndian.Uint64(all); !plan.IsKernelAddress(at) {
			s.Errorf("%#x is not in the kernel", at)
		}
	}
}

// tracepointNeighbours has two traces of different processes, and a perf event on a third.
func (s suite) tracepointNeighbours() {
	second, third := s.program.Start(0), s.program.Start(0)
	ours, theirs := s.trace(), Open(s, s.open, second)
	ours.Place(Tracepoint(seek, Words(SyscallArg(0))))
	theirs.Place(Tracepoint(seek, Words(SyscallArg(1))))
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: uint64(s.formatNumber(seek, `ID: (\d+)`))}
	counter, err := perf.Open(attr, third.PID, perf.AllCPUs)
	must(s, err)
	defer counter.Close()
	s.puppet.Do("seek", 70, 71)
	second.Do("seek", 80, 81)
	third.Do("seek", 90, 91)
	ours.Want(70)
	theirs.Want(81)
	var count [8]byte
	_, err = unix.Read(int(counter), count[:])
	must(s, err)
	if n := binary.NativeEndian.Uint64(count[:]); n != 1 {
		s.Errorf("the perf event counted %d hits; want 1", n)
	}
	must(s, ours.Close())
	second.Do("seek", 82, 83)
	theirs.Want(83)
}

func (s suite) tracepointMissing() {
	tr := s.trace()
	err := tr.Attach(tr.Site(Tracepoint(seek, Words(SyscallArg(0))), Tracepoint("sched:nowhere", Words())))
	if err == nil || !strings.Contains(err.Error(), "sched:nowhere") {
		s.Errorf("got %v; want a refusal of sched:nowhere", err)
	}
	s.puppet.Do("seek", 70, 71)
	tr.Want()
}
