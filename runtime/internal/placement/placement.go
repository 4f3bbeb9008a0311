// Package placement decides where the points of new probes go, given the back end, the running kernel and the points that
// are already live. It only reads the machine's state, and attaches nothing.
//
// The resolver offers alternatives that it has proved sound for one site alone. A [Policy] sees all the sites, and takes
// those that keep the order of events: the back end's return probe in place of ret instructions (return_probe.go), and
// an instruction that the kernel emulates in place of one that it single-steps (order.go). It also refuses the uprobes that
// would harm the program on this kernel (unsafe_uprobe.go), or that meet another tracer's breakpoint (breakpoint_conflict.go).
package placement

import (
	"cmp"
	"slices"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend"
)

// Policy is what the decisions for one batch of probes depend on.
type Policy struct {
	// Driver is the back end in use, and Drivers are all, for the advice in messages.
	Driver  *backend.Driver
	Drivers backend.Drivers
	Kernel  Kernel
	// Scoped says that only some processes are traced. Confines reports whether only those get breakpoints, and Traced
	// returns them, or else all.
	Scoped   bool
	Confines func() bool
	Traced   func() []int
	// RunsOnly reports whether every command so far is the program at a path.
	RunsOnly      func(path string) bool
	Explain, Warn func(string)
}

// Point is a point of a probe, which may have been moved.
type Point struct {
	backend.Point
	// Name is the probe's.
	Name string
	// Own is the Address that the resolver gave it.
	Own addr.Link
}

// Error is the cause for which the probe of a point is refused as a whole.
type Error struct {
	Point backend.PointID
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }

// Arrangement is the outcome of Arrange.
type Arrangement struct {
	// Order has the points to attach. Those at one instruction are to fire in that order.
	Order []*Point
	// Refused has the others, each with its cause.
	Refused map[backend.PointID]error
	// Contested are the points that may miss hits, since a debugger seems to have a breakpoint there.
	Contested []*Point
}

// Arrange moves fresh points to their final instructions, given those that are live. Its errors are [*Error].
func (p *Policy) Arrange(fresh, live []*Point) (a Arrangement, err error) {
	a.Order, a.Refused = slices.Clone(fresh), map[backend.PointID]error{}
	if !p.Driver.Uprobes {
		moveBack(a.Order)
		slices.SortStableFunc(a.Order, inSourceOrder)
		return a, nil
	}
	if err := p.confineReturnProbes(a.Order); err != nil {
		return a, err
	}
	slices.SortStableFunc(a.Order, inSourceOrder)
	p.moveToCheaper(a.Order, live)
	if a.Contested, err = p.findConflicts(a.Order); err != nil {
		return a, err
	}
	slices.SortStableFunc(a.Order, func(a, b *Point) int { return cmp.Compare(turn(a), turn(b)) })
	a.Order = p.refuseUnsafe(a.Order, a.Refused)
	return a, nil
}
