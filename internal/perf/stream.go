package perf

import (
	"container/heap"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// A CPU's ring for forks and mappings has between these sizes, and within them all have taskRingsSize together.
	minTaskRing, maxTaskRing, taskRingsSize = 512 << 10, 2 << 20, 32 << 20
	// pollMillis is the longest that a record waits in a ring that is far from full.
	pollMillis = 20
)

// Config is what a stream is opened with.
type Config struct {
	// Mappings asks for Mmap records, and for all records to be handled as soon as they are made.
	Mappings bool
	// SampleRing is the size in bytes of each CPU's ring for samples, a power of two from 128 KiB up; or 0, if
	// there will be no samplers. Samples have rings of their own, so that they never crowd out a Fork.
	SampleRing int
	// Handle takes each record, one call at a time. If one thing led to another, their records come in that order.
	// It must not keep the record, nor call the stream or its samplers.
	Handle func(*Record)
	// Warn, if it is set, is told of a panic over a record, which is then passed over. It has the same limits.
	Warn func(string)
}

// Stream reports the forks, exits and execs of all tasks, and the samples of its samplers. It needs CAP_PERFMON.
// CPUs that come online later are not heard. Its methods may be called from any goroutine.
type Stream struct {
	handle      func(*Record)
	warn        func(string)
	cpus        []int
	sampleRings map[int]*ring // by CPU
	stop        int           // an eventfd
	stopped     sync.WaitGroup

	mu       sync.Mutex
	rings    []*ring
	samplers map[uint64]*Sampler
	inGap    bool // records are AfterGap, up to and with the first that is later than gapUntil
	gapUntil uint64
	due      byTime
	record   Record
}

// NewStream starts a stream, whose goroutine calls Handle until Close.
func NewStream(cfg Config) (*Stream, error) {
	cpus, err := onlineCPUs()
	if err != nil {
		return nil, err
	}
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	s := &Stream{
		handle: cfg.Handle, warn: cfg.Warn, cpus: cpus, stop: stop, sampleRings: map[int]*ring{}, samplers: map[uint64]*Sampler{},
	}
	if err := s.openRings(cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.stopped.Go(s.run)
	return s, nil
}

func (s *Stream) openRings(cfg Config) error {
	bits := uint64(unix.PerfBitTask | unix.PerfBitComm | unix.PerfBitCommExec)
	if cfg.Mappings {
		bits |= unix.PerfBitMmap | unix.PerfBitMmap2
	}
	size := minTaskRing
	for size < maxTaskRing && 2*size*len(s.cpus) <= taskRingsSize {
		size *= 2
	}
	for _, cpu := range s.cpus {
		r, err := openRing(cpu, size, bits, cfg.Mappings)
		if err != nil {
			return err
		}
		s.rings = append(s.rings, r)
		if cfg.SampleRing == 0 {
			continue
		}
		if r, err = openRing(cpu, cfg.SampleRing, 0, false); err != nil {
			return err
		}
		s.rings, s.sampleRings[cpu] = append(s.rings, r), r
	}
	return nil
}

// CPUs lists the CPUs that the stream hears. The caller must not change the list.
func (s *Stream) CPUs() []int { return s.cpus }

func (s *Stream) run() {
	fds := []unix.PollFd{{Fd: int32(s.stop), Events: unix.POLLIN}}
	for _, r := range s.rings {
		fds = append(fds, unix.PollFd{Fd: int32(r.owner), Events: unix.POLLIN})
	}
	for fds[0].Revents == 0 {
		_, _ = unix.Poll(fds, pollMillis) // after EINTR, an early look does no harm
		s.Sync()
	}
}

// Sync returns once every record that was complete before the call has been handled, or has been reported as Lost.
func (s *Stream) Sync() { s.Between(func() {}) }

// Between does as Sync, and then calls f before any later record is handled. So f may touch what Handle does.
func (s *Stream) Between(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drain()
	f()
}

// drain handles the records stamped before now. What led to such a record was written before it was stamped, and
// so is in the rings when they are looked at. That is not so for a later one, which waits for the next round.
func (s *Stream) drain() {
	horizon := Now()
	isDue := func(r *ring) bool { return r.next != nil && r.next.time() <= horizon }
	for _, r := range s.rings {
		if r.refresh(); isDue(r) {
			s.due = append(s.due, r)
		}
	}
	heap.Init(&s.due)
	for len(s.due) > 0 {
		r := s.due[0]
		at := r.next.time()
		s.pass(r.next)
		r.advance()
		if until := r.passGap(); until != 0 {
			s.lose(r, at, until)
		}
		if isDue(r) {
			heap.Fix(&s.due, 0)
		} else {
			heap.Pop(&s.due)
		}
	}
	for _, r := range s.rings {
		r.release()
	}
}

// pass hands on a record.
func (s *Stream) pass(f frame) {
	if s.warn != nil {
		defer s.survive()
	}
	r := &s.record
	if f.decode(r, s.samplers); r.Kind != 0 {
		r.AfterGap, s.inGap = s.inGap, s.inGap && r.Time <= s.gapUntil
		s.handle(r)
	}
}

// lose takes a gap in a ring. Lost samples are counted by their samplers.
func (s *Stream) lose(in *ring, from, until uint64) {
	if s.warn != nil {
		defer s.survive()
	}
	s.inGap, s.gapUntil = true, max(s.gapUntil, until)
	if !in.samples {
		s.record = Record{Kind: Lost, Time: from, Until: until, AfterGap: true}
		s.handle(&s.record)
	}
}

// survive keeps a panic from ending the process, which has probes to remove.
func (s *Stream) survive() {
	if cause := recover(); cause != nil {
		s.warn(fmt.Sprintf("internal error: %v; events may be missing; please report it", cause))
	}
}

// Close stops the stream, once. Handle is not called after it returns. Samplers must be closed before it.
func (s *Stream) Close() error {
	_, err := unix.Write(s.stop, host.AppendUint64(nil, 1))
	s.stopped.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.rings {
		err = errors.Join(err, r.close())
	}
	s.rings = nil
	return errors.Join(err, unix.Close(s.stop))
}

// byTime is a heap of rings, by the time of their next record.
type byTime []*ring

func (h byTime) Len() int           { return len(h) }
func (h byTime) Less(i, j int) bool { return h[i].next.time() < h[j].next.time() }
func (h byTime) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byTime) Push(r any)        { *h = append(*h, r.(*ring)) }

func (h *byTime) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
