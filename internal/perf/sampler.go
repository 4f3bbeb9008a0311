package perf

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Tracepoint says which hits a sampler records.
type Tracepoint struct {
	// ID is the event's id in tracefs.
	ID uint64
	// Filter is a condition on its fields, such as "point == 3", or empty.
	Filter string
	// Stack is how many bytes of the user stack to copy. The kernel stops at a page that is not in memory.
	Stack int
	// InKernel says that it is no uprobe, so that any kernel can pass it on to new threads.
	InKernel bool
	// Held says the same of a uprobe, since another event keeps its breakpoint in all processes.
	Held bool
	// Callers asks for the kernel's stack.
	Callers bool
	// Tag is the caller's.
	Tag any
}

// Sampler records every hit of a tracepoint on one CPU.
type Sampler struct {
	Tracepoint
	// Inherited says that it was opened on a thread, so that its hits are of that or of its descendants.
	Inherited bool

	stream *Stream
	event  Event
	id     uint64
	// counts is the size of the counters in each sample.
	counts int
	// countsLost says that the kernel counts this event's lost records (Linux 6.0). Otherwise lost sums the
	// losses that were reported with its records, which may be those of any sampler on its CPU.
	countsLost bool
	lost       uint64
}

// Sample records the hits on a CPU of all tasks, or of one thread and those that [Inherit] from it.
// Its error wraps the errno. The stream must have a SampleRing.
func (s *Stream) Sample(tp Tracepoint, tid, cpu int) (*Sampler, error) {
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_TRACEPOINT, Config: tp.ID, Sample: 1,
		Sample_type: identity | unix.PERF_SAMPLE_RAW, Read_format: unix.PERF_FORMAT_LOST,
		Bits: unix.PerfBitSampleIDAll | unix.PerfBitUseClockID, Clockid: unix.CLOCK_MONOTONIC,
	}
	sampler := &Sampler{Tracepoint: tp, Inherited: tid != AllTasks, stream: s, countsLost: true}
	if tp.Stack > 0 {
		attr.Sample_type |= unix.PERF_SAMPLE_STACK_USER
		attr.Sample_stack_user = uint32(tp.Stack+7) &^ 7
	}
	if tp.Callers {
		attr.Sample_type |= unix.PERF_SAMPLE_CALLCHAIN
		attr.Bits |= unix.PerfBitExcludeCallchainUser
	}
	if tp.InKernel {
		// Some tracepoints count more than 1 for a hit. Without a period in the sample, each unit would make one.
		attr.Sample_type |= unix.PERF_SAMPLE_PERIOD
		sampler.counts = 8
	}
	plain := tp.InKernel || tp.Held
	if tid != AllTasks && plain {
		attr.Bits |= unix.PerfBitInherit
	} else if tid != AllTasks {
		Inherit(&attr)
		sampler.counts = 16 // the count, and that of lost records
	}
	var err error
	sampler.event, err = Open(attr, tid, cpu)
	if errors.Is(err, unix.EINVAL) && (tid == AllTasks || plain) {
		attr.Read_format, sampler.countsLost = 0, false
		sampler.event, err = Open(attr, tid, cpu)
	}
	if err != nil {
		return nil, err
	}
	if err := sampler.start(s.sampleRings[cpu]); err != nil {
		Close([]*Sampler{sampler})
		return nil, err
	}
	return sampler, nil
}

// start connects the event, which records nothing until it has a ring.
func (s *Sampler) start(to *ring) (err error) {
	if s.id, err = s.event.id(); err != nil {
		return err
	}
	if s.Filter != "" {
		if err := s.event.setFilter(s.Filter); err != nil {
			return err
		}
	}
	s.stream.mu.Lock()
	s.stream.samplers[s.id] = s
	s.stream.mu.Unlock()
	err = unix.IoctlSetInt(int(s.event), unix.PERF_EVENT_IOC_SET_OUTPUT, int(to.owner))
	return os.NewSyscallError("PERF_EVENT_IOC_SET_OUTPUT", err)
}

// split takes apart what follows the identity in a sample.
func (s *Sampler) split(b []byte, r *Record) {
	b = b[s.counts:]
	if s.Callers {
		end := 8 + 8*host.Uint64(b)
		r.Callers, b = b[8:end], b[end:]
		if len(r.Callers) > 0 && int64(host.Uint64(r.Callers)) == unix.PERF_CONTEXT_KERNEL {
			r.Callers = r.Callers[8:]
		}
	}
	end := 4 + host.Uint32(b)
	r.Raw, b = b[4:end], b[end:]
	if s.Stack == 0 {
		return
	}
	if room := host.Uint64(b); room > 0 {
		r.Stack = b[8:][:host.Uint64(b[8+room:])]
	}
}

// Lost counts the hits that found the ring full. It outlasts [Close].
func (s *Sampler) Lost() uint64 {
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	var counts [16]byte
	if s.countsLost && s.event >= 0 {
		if n, _ := unix.Read(int(s.event), counts[:]); n == len(counts) {
			s.lost = host.Uint64(counts[8:])
		}
	}
	return s.lost
}

// Samplers counts those that are open.
func (s *Stream) Samplers() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.samplers)
}

// Spent returns the samplers that no thread has any more.
func Spent(samplers []*Sampler) (spent []*Sampler) {
	for _, s := range samplers {
		event := []unix.PollFd{{Fd: int32(s.event)}}
		if n, _ := unix.Poll(event, 0); n > 0 && event[0].Revents == unix.POLLHUP {
			spent = append(spent, s)
		}
	}
	return spent
}

// Close stops samplers of one stream, waits for their records to be handled, and closes them.
func Close(samplers []*Sampler) {
	if len(samplers) == 0 {
		return
	}
	for _, s := range samplers {
		_ = unix.IoctlSetInt(int(s.event), unix.PERF_EVENT_IOC_DISABLE, 0) // closing stops it in any case
		s.Lost()
	}
	stream := samplers[0].stream
	events := make([]Event, len(samplers))
	stream.Between(func() {
		for i, s := range samplers {
			delete(stream.samplers, s.id)
			events[i], s.event = s.event, -1
		}
	})
	for _, e := range events {
		e.Close()
	}
}
