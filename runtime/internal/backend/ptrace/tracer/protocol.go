package tracer

import (
	"bufio"
	"encoding/gob"
	"io"
	"sync"
	"syscall"
	"time"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
)

// Name is argv[0] of a tracer. Its descriptors from 3 up are the requests, the reports, and the receipts. A killed tracer
// leaves breakpoints behind, so pkill -f probescript must not match the name.
const Name = "ptrace-backend"

// Request is answered by one Report that is Done. The empty one does nothing else, and the end of the requests
// makes the tracer detach from every process and exit.
type Request struct {
	Follow int
	Attach []Point
	// Segments are those of the files of the points to attach.
	Segments map[procfs.FileID][]Segment
	Detach   []backend.PointID
	// Release ends so many holds, oldest first.
	Release int
}

// Point is what a tracer needs of a backend.Point.
type Point struct {
	ID, Site backend.PointID
	// File is as /proc/PID/maps shows it.
	File      procfs.FileID
	Address   addr.Link
	Offset    addr.Offset
	Semaphore plan.Semaphore
	AtReturn  bool
	Original  Original
	Plan      *plan.Plan
	SelfCheck *SelfCheck
}

// SelfCheck is a plan.SelfCheck.
type SelfCheck struct{ Begin, End Hook }

// Hook is an instruction at which the tracer has a breakpoint of its own.
type Hook struct {
	Offset   addr.Offset
	Original Original
}

// Segment is a part of a file that is loaded.
type Segment struct {
	Address addr.Link
	Offset  addr.Offset
	Size    uint64
}

// Original is the code of a file that a breakpoint replaces.
type Original struct {
	Set  step.Set
	Code string
	// Context is the step.Longest bytes from there, by which a copy of the code is known.
	Context string
}

// Report is one message from a tracer.
type Report struct {
	Hit     *backend.Hit
	Counted *Counted
	// Change is answered with a receipt of one byte. The process stays stopped until then, and if the byte is 1
	// the thread is held until a Release.
	Change  *backend.Change
	Inexact *Inexact
	// Placed comes before the first breakpoint at an instruction that no request has named.
	Placed  *Placed
	Warning string
	// Left is a process that has ended, or has no breakpoints and is no longer traced.
	Left int
	// Restored says that the tracer is leaving, and has taken out all its breakpoints.
	Restored bool
	// Lingers is the last report of a tracer that does not exit yet.
	Lingers bool
	// Done ends a request, which failed if Errno or Refusal is set.
	Done    bool
	Errno   syscall.Errno
	Refusal string
}

// Counted is an update of plan.SlotCounter.
type Counted struct{ Point backend.PointID }

// Placed is an instruction that may have a breakpoint.
type Placed struct {
	File procfs.FileID
	Hook
}

// Inexact says that a point may have missed hits.
type Inexact struct {
	Point backend.PointID
	Why   string
}

func init() {
	for _, e := range plan.Examples(0) {
		gob.Register(e)
	}
}

// flushDelay is how long a hit may stay in the buffer, so that several share one write.
const flushDelay = 2 * time.Millisecond

// reporter sends reports, and blocks while they are not read. It ignores errors: if the reader has gone, the
// requests have ended too.
type reporter struct {
	receipts io.Reader

	mu      sync.Mutex
	buffer  *bufio.Writer
	encoder *gob.Encoder
	due     bool
}

func newReporter(reports io.Writer, receipts io.Reader) *reporter {
	buffer := bufio.NewWriterSize(reports, 32<<10)
	return &reporter{receipts: receipts, buffer: buffer, encoder: gob.NewEncoder(buffer)}
}

func (r *reporter) send(report *Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.encoder.Encode(report)
	if report.Hit == nil && report.Counted == nil {
		_ = r.buffer.Flush()
	} else if !r.due {
		r.due = true
		time.AfterFunc(flushDelay, r.flush)
	}
}

func (r *reporter) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.due = false
	_ = r.buffer.Flush()
}

func (r *reporter) changed(c backend.Change) (hold bool) {
	r.send(&Report{Change: &c})
	var receipt [1]byte
	_, _ = r.receipts.Read(receipt[:])
	return receipt[0] == 1
}
