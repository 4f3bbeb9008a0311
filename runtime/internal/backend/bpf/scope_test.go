package bpf

import (
	"os"
	"reflect"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend/backendtest"
	"probescript/runtime/internal/procfs"
)

// The next id can be chosen only where nothing else starts processes: in a PID namespace of the test's own.
func TestAnIDThatIsUsedAgain(t *testing.T) {
	if os.Getpid() != 1 {
		rerun(t, "^"+t.Name()+"$", &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID})
		return
	}
	const id = 20000
	program, puppet, first := start(t)
	outsider := program.Start(0)
	tr := backendtest.Open(t, Open, puppet)
	count := first("tick")
	calls := plan.Try{X: plan.Saved{Frame: plan.Const(0)}, Else: plan.Const(0)}
	count.Plan = backendtest.Words(plan.Combine(plan.Add, program.Arg(0), calls))
	count.Plan.Updates = []plan.Update{{Frame: plan.Const(0), Value: plan.Const(100)}}
	tr.Place(count)
	// A thread that this process started meanwhile would take the id, so some are made ready.
	var spare sync.WaitGroup
	for range 16 {
		spare.Go(func() { _ = unix.Nanosleep(&unix.Timespec{Nsec: 20e6}, nil) })
	}
	spare.Wait()
	for n, parent := range []*backendtest.Puppet{puppet, outsider, puppet} {
		must(t, os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(strconv.Itoa(id-1)), 0))
		if child := parent.Do("child", n); child != id {
			t.Fatalf("the child has the id %d; want %d", child, id)
		}
	}
	tr.Want(0, 2) // neither the outsider's child, nor the slot that the first child left
}

//go:noinline
func ownFunction() {}

func TestTheTracerIsNotTraced(t *testing.T) {
	_, puppet, first := start(t)
	regions, err := procfs.Maps(os.Getpid())
	must(t, err)
	own := plan.Point{Source: &plan.UserCode{File: plan.File{Path: "/proc/self/exe"}}, CPU: arch.AMD64, Plan: backendtest.Words(plan.Const(0))}
	for _, r := range regions {
		if at := addr.Runtime(reflect.ValueOf(ownFunction).Pointer()); r.Contains(at) {
			own.UserCode().Offset = r.OffsetOf(at)
		}
	}
	for _, follow := range [][]*backendtest.Puppet{nil, {puppet}} {
		tr := backendtest.Open(t, Open, follow...)
		must(t, tr.Follow(os.Getpid()))
		tr.Place(own, first("tick"))
		ownFunction()
		puppet.Do("tick", 1, 1)
		tr.Want(1)
		must(t, tr.Close())
	}
}
