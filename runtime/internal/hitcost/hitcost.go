// Package hitcost measures what a hit costs on this machine. That differs tenfold between bare metal and some virtual
// machines, so no constant will do. It probes a copy of this program (subject.go), which times its own calls.
package hitcost

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

// Kind is a kind of pass through a point.
type Kind uint8

// The kinds.
const (
	// Emulated and Stepped are at an instruction that the kernel emulates, and at one that it single-steps.
	Emulated Kind = iota
	Stepped
	// Return is the kernel's return probe, and InKernel a tracepoint, which also stands for a kprobe.
	Return
	InKernel
	// Byte is one of those in a record, on top of the pass that made it.
	Byte
	Kinds
)

// Costs are the nanoseconds that each kind adds to a thread's time. One that the back end does not have costs 0.
type Costs [Kinds]float64

// copied is how much of the stack is copied to find the cost of a Byte.
const copied = 16 << 10

// Measure opens a back end of its own, and takes some tens of milliseconds.
func Measure(open func(backend.Config) (backend.Backend, error)) (costs Costs, err error) {
	b, err := open(backend.Config{
		Deliver: func(*backend.Hit) {}, Explain: func(string) {}, Warn: func(string) {}, Refused: func(backend.PointID, error) {},
		Full: func() bool { return false }, Changed: func(backend.Change) {},
	})
	if err != nil {
		return costs, err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	subject := &exec.Cmd{Path: "/proc/self/exe", Args: []string{subjectName}, Dir: "/"}
	orders, errIn := subject.StdinPipe()
	answers, errOut := subject.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return costs, err
	}
	if err := subject.Start(); err != nil {
		return costs, err
	}
	defer func() { err = errors.Join(err, orders.Close(), subject.Wait()) }()

	var bare, probed timings
	if err := binary.Read(answers, binary.NativeEndian, &bare); err != nil {
		return costs, fmt.Errorf("timing calls: %w", err)
	}
	inFile, inKernel := points()
	if err := b.Follow(subject.Process.Pid); err != nil {
		return costs, err
	}
	if err := b.Attach(inFile); err != nil {
		return costs, err
	}
	if _, usesUprobes := b.(backend.Confiner); usesUprobes {
		_ = b.Attach(inKernel) // this user may have no tracepoints, and then has no probe there to judge
	}
	if _, err := orders.Write([]byte{0}); err != nil {
		return costs, err
	}
	if err := binary.Read(answers, binary.NativeEndian, &probed); err != nil {
		return costs, fmt.Errorf("timing calls: %w", err)
	}
	if err := b.Sync(); err != nil {
		return costs, err
	}
	for kind := range costs {
		costs[kind] = float64(max(probed[kind]-bare[kind], 0)) / batchSize
	}
	costs[Return], costs[Byte] = max(costs[Return]-costs[Emulated], 0), max(costs[Byte]-costs[Emulated], 0)/copied
	return costs, nil
}

// timings are those of a batch of calls, by the Kind of their probe.
type timings [Kinds]time.Duration

// points returns a probe of each kind, on the calls of that kind. The subject runs the same file as this process.
func points() (inFile, inKernel []backend.Point) {
	own := map[string]*arch.CPU{"amd64": arch.AMD64, "arm64": arch.ARM64}[runtime.GOARCH]
	regions, _ := procfs.Maps(os.Getpid())
	record := &plan.Plan{Emit: true}
	for kind, entry := range entries() {
		id := backend.PointID(kind)
		p := backend.Point{ID: id, Site: id, Point: plan.Point{CPU: own, Plan: record, AtReturn: Kind(kind) == Return}}
		if Kind(kind) == InKernel {
			p.Source = plan.Tracepoint("syscalls:sys_enter_getppid")
			inKernel = append(inKernel, p)
			continue
		}
		if Kind(kind) == Byte {
			p.Plan = &plan.Plan{Emit: true, Captures: []plan.Capture{{Kind: plan.Stack, Max: copied}}}
		}
		if i := slices.IndexFunc(regions, func(r procfs.Region) bool { return r.Contains(entry) }); i >= 0 {
			p.Source = &plan.UserCode{File: plan.File{Path: fmt.Sprintf("/proc/%d/exe", os.Getpid())}, Offset: regions[i].OffsetOf(entry)}
			p.Address = addr.Link(entry)
			inFile = append(inFile, p)
		}
	}
	return inFile, inKernel
}
