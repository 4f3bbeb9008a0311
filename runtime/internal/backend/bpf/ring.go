package bpf

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"probescript/internal/perf"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf/compile"
)

const (
	ringSize, bulkyRingSize = 8 << 20, 64 << 20
	// pollEvery is how long a record may wait. To wake the reader for each would cost more than the rest of the hit.
	pollEvery = 10 * time.Millisecond
	// releaseEvery is how much is read before the writers get it back. All of them read that word at each hit.
	releaseEvery = 64 << 10
	// ration is how much programs send, while an unwind table is made, before they wait.
	ration = 1 << 20
	// maxEntry is the most that one record takes of the ring.
	maxEntry = unix.BPF_RINGBUF_HDR_SZ + compile.HeaderSize + plan.MaxRecord
)

// ring reads a BPF ring buffer in place, as Documentation/bpf/ringbuf.rst lays it out.
//
// The ringbuf.Reader of cilium/ebpf does not suit a busy ring. It copies each record, stores the consumer's position after
// each, which every writer reads at every hit, and spins on a record whose writer may be waiting for this CPU. Nor can a
// second goroutine drain it, as sync does. RemapWatcher, whose records are rare, uses it.
type ring struct {
	buffer *ebpf.Map
	size   uint64 // a power of two
	flow   *shared[compile.Flow]
	// behind reports that the consumer wants the program to wait. It is nil if the program never does.
	behind func() bool
	// consumer starts with the position read up to. Producer starts with the position reserved up to, and from its
	// second page has the data, and then the start of the data again, so that no record wraps.
	consumer, producer []byte
	// wakeups is the buffer in Go's poller, which is edge-triggered: it reports a wake-up, not a ring that has data.
	wakeups *os.File
	reader  sync.WaitGroup

	// findFile is nil unless programs may unwind stacks. tables is set once one does, and takes their notices.
	findFile backend.FileFinder
	tables   atomic.Pointer[unwindTables]
	// rationed is 0, or the position past which programs are to wait.
	rationed atomic.Uint64

	draining sync.Mutex
	stacks   []backend.KeptStack
	hit      backend.Hit
	deliver  func(*backend.Hit)
}

// newRing starts the goroutine that calls Deliver.
func newRing(config backend.Config) (*ring, error) {
	least := ringSize
	if config.Bulky {
		least = bulkyRingSize
		if k, _ := describeKernel(); config.Lossless && !config.InKernel && k.loops && k.allocator {
			least /= 2 // few stacks are copied, and each thread can wait
		}
	}
	r := &ring{size: uint64(config.RingSize(least, 1)), deliver: config.Deliver}
	if config.Lossless {
		r.behind = config.Full
	}
	poller, err := r.open()
	if err != nil {
		return nil, errors.Join(err, r.close())
	}
	r.reader.Go(func() { r.read(poller) })
	return r, nil
}

func (r *ring) open() (poller syscall.RawConn, err error) {
	if r.flow, err = newShared[compile.Flow]("ps_flow", 1); err != nil {
		return nil, err
	}
	if r.buffer, err = ebpf.NewMap(&ebpf.MapSpec{Name: "ps_ring", Type: ebpf.RingBuf, MaxEntries: uint32(r.size)}); err != nil {
		return nil, err
	}
	fd, page := r.buffer.FD(), os.Getpagesize()
	if r.consumer, err = unix.Mmap(fd, 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return nil, err
	}
	if r.producer, err = unix.Mmap(fd, int64(page), page+int(r.size)+maxEntry, unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return nil, err
	}
	if err = unix.SetNonblock(fd, true); err != nil {
		return nil, err
	}
	if fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return nil, err
	}
	r.wakeups = os.NewFile(uintptr(fd), "BPF ring buffer")
	if err = r.wakeups.SetReadDeadline(time.Time{}); err != nil {
		return nil, err
	}
	return r.wakeups.SyscallConn()
}

// read drains the ring at each wake-up and each pollEvery, until wakeups is closed.
func (r *ring) read(poller syscall.RawConn) {
	drain := func(uintptr) (done bool) {
		r.drain(position(r.producer).Load())
		r.flow.items[0].Asleep.Store(1)
		return false
	}
	for r.wakeups.SetReadDeadline(time.Now().Add(pollEvery)) == nil {
		_ = poller.Read(drain) // it ends only by the deadline or by Close
	}
}

// sync delivers every record that is reserved by now.
func (r *ring) sync() {
	for end := position(r.producer).Load(); !r.drain(end); {
		time.Sleep(50 * time.Microsecond) // its writer is between reserving and committing, and may need this CPU
	}
}

// drain delivers the records before end. It reports false if it stopped at one that is still being written.
func (r *ring) drain(end uint64) bool {
	r.draining.Lock()
	defer r.draining.Unlock()
	data, at := r.producer[os.Getpagesize():], position(r.consumer).Load()
	for at < end {
		entry := data[at&(r.size-1):]
		size := (*atomic.Uint32)(unsafe.Pointer(&entry[0])).Load()
		if size&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			break
		}
		entry = entry[unix.BPF_RINGBUF_HDR_SZ:][:size:size]
		h := (*compile.Header)(unsafe.Pointer(&entry[0]))
		if data := entry[compile.HeaderSize:]; h.Point >= compile.AsksForTable {
			r.tables.Load().take(h, data)
		} else if h.Point&compile.KeepsStack != 0 {
			r.keepStack(h, data)
		} else {
			r.hit = backend.Hit{Point: backend.PointID(h.Point), PID: h.PID, TID: h.TID, CPU: h.CPU, Time: h.Time, Comm: h.Comm, Data: data}
			r.deliver(&r.hit)
		}
		next := at + uint64(unix.BPF_RINGBUF_HDR_SZ+size+7)&^7
		if next/releaseEvery != at/releaseEvery {
			r.release(next)
		}
		at = next
	}
	r.release(at)
	return at >= end
}

// release gives the writers the room before a position, and tells them whether to wait.
func (r *ring) release(read uint64) {
	position(r.consumer).Store(read)
	switch crowded := &r.flow.items[0].Crowded; {
	case r.behind == nil:
	case position(r.producer).Load()-read >= r.size/2 || r.behind() || r.rationed.Load() != 0 && read > r.rationed.Load():
		crowded.Store(perf.Now())
	case crowded.Load() != 0:
		crowded.Store(0)
	}
}

// rationing calls build, which makes an unwind table. Meanwhile stacks are copied, so programs that can wait do so after a few.
func (r *ring) rationing(build func()) {
	r.rationed.Store(position(r.producer).Load() + ration)
	build()
	r.rationed.Store(0)
	r.drain(position(r.producer).Load())
}

func position(page []byte) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&page[0])) }

// close stops the reader, and frees as much of the ring as was made.
func (r *ring) close() (err error) {
	if tables := r.tables.Load(); tables != nil {
		err = tables.close()
	}
	if r.wakeups != nil {
		err = errors.Join(err, r.wakeups.Close())
		r.reader.Wait()
	}
	for _, memory := range [][]byte{r.consumer, r.producer} {
		if memory != nil {
			err = errors.Join(err, unix.Munmap(memory))
		}
	}
	if r.flow != nil {
		err = errors.Join(err, r.flow.close())
	}
	return errors.Join(err, r.buffer.Close())
}
