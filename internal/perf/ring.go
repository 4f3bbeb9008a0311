package perf

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// maxFrame bounds a record: its header has 16 bits for the size.
	maxFrame = 1 << 16
	// maxSideBand bounds one that is no sample, with the report of a loss that may come before it.
	maxSideBand = unix.PathMax + 256
)

// gap says that the kernel may have dropped records, from when it had written past a position until a time.
type gap struct{ past, until uint64 }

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
	// gaps are those that pos has yet to pass.
	gaps []gap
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

// release gives what was read back to the kernel, and notes a gap if that may have run out of room until now.
func (r *ring) release() {
	largest := uint64(maxSideBand)
	if r.samples {
		largest = maxFrame
	}
	atomic.StoreUint64(&r.control.Data_tail, r.pos)
	if limit := r.tail + uint64(len(r.data)) - largest; atomic.LoadUint64(&r.control.Data_head) > limit {
		r.gaps = append(r.gaps, gap{limit, Now()})
	}
	r.tail = r.pos
}

// passGap returns the end of a gap that began with the record before pos, or 0.
func (r *ring) passGap() (until uint64) {
	if r.pos-r.tail >= uint64(len(r.data)/8) { // the kernel need not wait for the end of a long backlog
		r.release()
	}
	for ; len(r.gaps) > 0 && r.gaps[0].past < r.pos; r.gaps = r.gaps[1:] {
		until = r.gaps[0].until
	}
	return until
}

func (r *ring) close() error { return errors.Join(unix.Munmap(r.mapped), r.owner.Close()) }
