// Package backend is the contract between a trace and the back ends, which run its plans.
//
// A back end is one package below this one. It exports a [Driver], which states its capabilities and costs and opens a
// [Backend]. Package backendtest holds it to the contract.
package backend

import (
	"errors"

	"probescript/internal/bound"
	"probescript/internal/plan"
)

// PointID names an attached point. A trace counts them up from 0 and never uses one twice.
type PointID uint32

// MaxPoints bounds the PointIDs of one trace.
const MaxPoints = 1 << 18

// EveryPoint stands for all the points of a trace, in Config.Inexact.
const EveryPoint PointID = MaxPoints

// Point is a point that a trace attaches.
type Point struct {
	plan.Point
	ID PointID
	// Site is the ID of the first point of its site. Points with the same Site share their slots.
	Site PointID
	// Probe is the same for the points that are detached together, and whose handlers are recalled together.
	Probe PointID
	// MustConfine says that Attach is to fail rather than let an untraced process have the point's breakpoint.
	MustConfine bool
}

// Hit is one record, with where and when it was made. Ids are those of the tracer's PID namespace.
type Hit struct {
	Point    PointID
	PID, TID int32
	CPU      uint32
	// Time is on the clock of perf.Now. It may lie a little before that of an earlier hit.
	Time uint64
	// Comm is the thread's name, padded with NULs.
	Comm [16]byte
	// Data is the record, laid out as plan.Record says.
	Data []byte
}

// Config is what a back end is opened with.
type Config struct {
	// Everyone traces every process but the tracer's own. Otherwise only those given to Follow are traced.
	Everyone bool
	// Bulky says that records may hold copies of the stack, or come from threads that cannot wait, so
	// that the kernel's buffers should be larger.
	Bulky bool
	// InKernel says that some of the first probes are in the kernel.
	InKernel bool
	// Buffer is the memory that the user allows for waiting events, or zero. See RingSize.
	Buffer int64
	// Lossless says that the traced threads had better wait than lose a hit: for the kernel's buffers, and while Full.
	Lossless bool
	// Full reports, on any goroutine, that the consumer is behind, so that the program should wait.
	Full func() bool
	// Deliver takes each hit, one call at a time and in causal order. It does not block, and copies what it keeps.
	Deliver func(*Hit)
	// Explain takes a sentence about how points were attached, such as that other processes trap there too.
	Explain func(string)
	// Refused, if set, is told during Attach of each point that cannot be placed. Attach then leaves that
	// out and goes on.
	Refused func(PointID, error)
	// Inexact, if set, is told on any goroutine that a point may have missed hits, or given false ones, that Lost does
	// not count.
	Inexact func(PointID, bound.Bound)

	// The rest is for a back end that stops the program, and runs on any goroutine.

	// Changed is told of a process while that is stopped.
	Changed func(Change)
	// Hold, if set, is asked after Changed whether the thread that has mapped code is to stay stopped. Only a Holder asks.
	Hold func(pid int) bool
	// Warn takes a sentence that the user should see.
	Warn func(string)
}

// Change says that a process was forked, began a new program, or else has mapped or unmapped code.
type Change struct {
	PID int
	// Parent is set for a fork.
	Parent int
	Exec   bool
}

// RingSize returns the size of each of so many buffers in the kernel, given the least that will do, a power of two.
// They fill while busy threads keep the reader off the CPUs, and no queue behind it helps then. So together they take
// up to an eighth of Buffer, and no more than 512 MiB.
func (c Config) RingSize(least, rings int) int {
	size := least
	for 2*int64(size)*int64(rings) <= min(c.Buffer/8, 512<<20) {
		size *= 2
	}
	return size
}

// ErrUnavailable is wrapped by the error of a back end that this kernel or this user cannot open.
var ErrUnavailable = errors.New("not available")

// Backend runs plans in other processes. One goroutine at a time may call it.
type Backend interface {
	// Follow traces a running process from now on: all its threads, and every process that it or they start later.
	// Its existing children need calls of their own. To follow a process twice does no harm.
	Follow(pid int) error
	// Attach places all the points or none. Those at one instruction run in the order given. A semaphore is raised
	// unless it is Ambiguous; see Capabilities.AllSemaphores.
	Attach(points []Point) error
	// Detach removes the points, and no others. Their hits may still be delivered until the next Sync returns.
	Detach(ids []PointID) error
	// Sync returns once every hit that was complete before the call has been delivered.
	Sync() error
	// Lost counts the records of a point that were made, or due, and never delivered. It outlasts Detach.
	// At a point that Begins calls, it counts only the calls whose loss their returns will not show.
	Lost(id PointID) uint64
	// Close removes all that the back end added to the kernel. Deliver is not called after it returns.
	Close() error
}

// Confiner is a Backend whose breakpoints are the kernel's, and so by nature in every process that maps the file.
type Confiner interface {
	// Confines reports whether this kernel and this user can keep them to the traced processes.
	Confines() bool
}

// Holder is a Backend that can keep a thread stopped after it has mapped code, until the probes for that are placed.
type Holder interface {
	// Release lets so many threads go on: those for which Config.Hold has been true the longest.
	Release(count int) error
}

// Tallier is a Backend that runs the handlers of plans.
type Tallier interface {
	// Collect takes out the tallies of all the hits that were complete before the call. They outlast Detach.
	Collect(each func(Tallied)) error
	// Recall makes records of all later hits of the points with this Point.Probe, as a final plan.Send does.
	Recall(probe PointID)
	// RecallStore recalls the plan.Store, of which the points have at most one. It returns the entries, in the order in which they
	// were made if the store is ordered, and the latest time of a plan.Hold.
	RecallStore() (entries []plan.Entry, latest uint64, err error)
	// KeptStacks takes out the records that a plan.KeepStack has made before the call.
	KeptStacks() []KeptStack
}

// KeptStack is the record for the number of a stack. Its hit has no CPU and no Comm.
type KeptStack struct {
	Number int
	Hit
}

// Tallied is some hits of a point. There may be several for one key.
type Tallied struct {
	Point PointID
	// Tally is an index into plan.Tallies of its handler.
	Tally int
	// Chain is set if the key has a plan.StackKey. The trace makes the Stack of it.
	Chain *plan.Chain
	plan.Tallied
}
