package perf

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxFrame bounds a record: its header has 16 bits for the size.
const maxFrame = 1 << 16

// ring is the buffer of one CPU. Positions count bytes since it was made.
type ring struct {
	owner   Event
	samples bool // it takes samples, and no other records
	mapped  []byte
	control *unix.PerfEventMmapPage
	data    []byte
	// The kernel may write below tail+len(data). The records from pos to head are still to be read.
	tail, pos, head uint64
	// next is the record at pos, or nil. One that wraps around is put together in joined.
	next, joined frame
}

// openRing opens a ring of size bytes, a power of two, or less if so much memory may not be locked. It takes the
// records that bits asks for, and wakes its reader at once if eager, and otherwise when it is an eighth full.
func openRing(cpu, size int, bits uint64, eager bool) (*ring, error) {
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY,
		Sample_type: identity, Clockid: unix.CLOCK_MONOTONIC, Wakeup: uint32(size / 8),
		Bits: bits | unix.PerfBitWatermark | unix.PerfBitSampleIDAll | unix.PerfBitUseClockID,
	}
	if eager {
		attr.Wakeup = 1
	}
	owner, err := Open(attr, AllTasks, cpu)
	if err != nil {
		return nil, err
	}
	page := os.Getpagesize()
	mapped, err := unix.Mmap(int(owner), 0, page+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		owner.Close()
		if size > 2*maxFrame && (errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOMEM)) {
			return openRing(cpu, size/2, bits, eager)
		}
		return nil, os.NewSyscallError("mmap of a perf ring", err)
	}
	control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapped[0]))
	return &ring{owner: owner, samples: bits == 0, mapped: mapped, control: control, data: mapped[page:]}, nil
}

// refresh takes in what the kernel has written so far.
func (r *ring) refresh() {
	r.head = atomic.LoadUint64(&r.control.Data_head)
	r.peek()
}

func (r *ring) advance() {
	r.pos += uint64(len(r.next))
	r.peek()
}

func (r *ring) peek() {
	if r.next = nil; r.pos == r.head {
		return
	}
	rest := r.data[r.pos&uint64(len(r.data)-1):]
	// Records are aligned to 8 bytes, so a header never wraps.
	if size := int(host.Uint16(rest[6:])); size <= len(rest) {
		r.next = rest[:size]
	} else {
		r.joined = append(append(r.joined[:0], rest...), r.data[:size-len(rest)]...)
		r.next = r.joined
	}
}

// crowded reports whether a record at this position might not have fitted.
func (r *ring) crowded(at uint64) bool { return at-r.tail+maxFrame > uint64(len(r.data)) }

// release gives what was read back to the kernel, and reports whether it may have run out of room until now.
func (r *ring) release() bool {
	atomic.StoreUint64(&r.control.Data_tail, r.pos)
	crowded := r.crowded(atomic.LoadUint64(&r.control.Data_head))
	r.tail = r.pos
	return crowded
}

func (r *ring) close() error { return errors.Join(unix.Munmap(r.mapped), r.owner.Close()) }
