package backend

import (
	"slices"
	"strings"
	"time"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// Driver describes a back end. A trace decides by what this says, and never by the name.
type Driver struct {
	// Name is what --backend takes.
	Name string
	// Facility is the kernel's interface that it is built on: "bpf", "tracefs" or "ptrace". By that, doctor knows its obstacles.
	Facility string
	// Open starts the back end. If this kernel or this user cannot have it, the error wraps ErrUnavailable.
	Open func(Config) (Backend, error)
	Capabilities
	Costs

	// Prepare, if it is set, does ahead of time some of what the first Open would. Any goroutine may call it.
	Prepare func()
	// CheckCommand, if it is set, refuses a program that the back end could not start without changing what it does.
	CheckCommand func(path string) error
	// CheckProcess, if it is set, refuses a running process that it could not follow without harm to an untraced one.
	CheckProcess func(pid int, isTraced func(pid int) bool) error
	// IsTracer, if it is set, reports whether a process is the one by which the back end ptraces, for any trace.
	IsTracer func(pid int) bool
}

// Capabilities are what a back end can do, as far as that is known before it is opened. An open one may also be a
// [Confiner], a [Tallier] or a [Holder].
type Capabilities struct {
	// Attaches reports whether it takes the points of a source. It is given no others.
	Attaches func(plan.Source) bool
	// Uprobes says that its breakpoints are the kernel's. They belong to a file rather than to a process, the kernel emulates
	// or single-steps the instruction, and a point that is AtReturn replaces the return address.
	Uprobes bool
	// Stops says that it runs plans with plan.Plan.Stops.
	Stops bool
	// Blocks says that it stops the program while Config.Full holds, and so never loses a hit.
	Blocks bool
	// ReportsChanges says that it tells Config.Changed of every fork, exec and mapping, so that no process can slip away.
	ReportsChanges bool
	// AllSemaphores says that it also raises the semaphores that are Ambiguous.
	AllSemaphores bool
	// Ptraces says that Follow attaches with ptrace, so that whoever holds a new command with ptrace must detach first.
	Ptraces bool
}

// Costs are what a back end asks of the user and of the traced program.
type Costs struct {
	// Hit is the order of the time that one hit takes. Package hitcost measures it where the figure matters.
	Hit time.Duration
	// Needs names the privileges that it takes, as in "root", or is empty.
	Needs string
	// Drawback, if it is set, is why the user is warned when auto takes the back end. It follows the word "which".
	Drawback string
}

// Misses returns why the back end would never see a CPU's code run, or "".
func (c Capabilities) Misses(cpu *arch.CPU) string {
	if c.Uprobes && cpu == arch.ARM {
		return "this kernel accepts a uprobe in 32-bit ARM code and never fires it"
	}
	return ""
}

// Drivers are some back ends, in the order of preference.
type Drivers []*Driver

// Where returns those that pass a test.
func (all Drivers) Where(test func(*Driver) bool) Drivers {
	return slices.DeleteFunc(slices.Clone(all), func(d *Driver) bool { return !test(d) })
}

// WithoutUprobes returns those to suggest where a uprobe cannot go.
func (all Drivers) WithoutUprobes() Drivers {
	return all.Where(func(d *Driver) bool { return !d.Uprobes })
}

// Names returns their names.
func (all Drivers) Names() (names []string) {
	for _, d := range all {
		names = append(names, d.Name)
	}
	return names
}

// String names them as alternatives, as in "bpf or tracefs".
func (all Drivers) String() string { return strings.Join(all.Names(), " or ") }
