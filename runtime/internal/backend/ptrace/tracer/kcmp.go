package tracer

import (
	"slices"

	"golang.org/x/sys/unix"
)

// compareSpaces orders the address spaces of two threads (kcmp(2)). ok is false where kcmp is forbidden.
func compareSpaces(tid, other int) (order int, ok bool) {
	const compareVM, less = 1, 1 // KCMP_VM
	result, _, errno := unix.RawSyscall6(unix.SYS_KCMP, uintptr(tid), uintptr(other), compareVM, 0, 0, 0)
	if result == less {
		return -1, true
	}
	return int(result), errno == 0
}

// SharesMemory reports whether two threads have one address space. It is false where kcmp is forbidden.
func SharesMemory(tid, other int) bool {
	order, ok := compareSpaces(tid, other)
	return ok && order == 0
}

// spaceIndex finds the known address space that a thread runs in.
type spaceIndex struct {
	compare func(tid, other int) (order int, ok bool)
	// sorted has one thread of each address space that belongs to a single process. A shared one is left out, because
	// an exec by one of its processes would go unnoticed.
	sorted []*thread
}

// find returns the address space that a thread shares with any of the known threads, or nil.
func (x *spaceIndex) find(tid int, threads map[int]*thread) *addressSpace {
	if _, ok := x.compare(tid, tid); !ok {
		return nil
	}
	for _, th := range threads {
		switch {
		case th.exiting || th.tid != th.pid && !th.vforking:
		case th.space.users > th.threadCount:
			if order, ok := x.compare(tid, th.tid); ok && order == 0 {
				return th.space
			}
		case !th.indexed:
			if i, found := x.search(th.tid); i >= 0 && !found {
				x.sorted, th.indexed = slices.Insert(x.sorted, i, th), true
			}
		}
	}
	if i, found := x.search(tid); found {
		return x.sorted[i].space
	}
	return nil
}

// search returns the position of a thread's address space in sorted, or -1 if the thread has gone. On the way it drops
// any entry whose thread may have left its address space, since that entry may be out of order.
func (x *spaceIndex) search(tid int) (place int, found bool) {
	low, high := 0, len(x.sorted)
	for low < high {
		middle := (low + high) / 2
		th := x.sorted[middle]
		order, compared := x.compare(tid, th.tid)
		if !compared {
			if _, ok := x.compare(tid, tid); !ok {
				return -1, false
			}
		}
		switch {
		case !compared || th.exiting || th.space.users > th.threadCount || th.space.hasEnded() || th.threadCount > 1 && isDead(th.tid):
			x.sorted, th.indexed = slices.Delete(x.sorted, middle, middle+1), false
			high--
		case order == 0:
			return middle, true
		case order < 0:
			high = middle
		default:
			low = middle + 1
		}
	}
	return low, false
}
