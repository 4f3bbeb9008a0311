// Package perf reads the kernel's performance events; perf_event_open(2) describes them.
//
// A [Stream] owns a ring on each CPU and hands their [Record] values to one function, merged by time. It reports
// what the tasks of the whole machine do (forks, exits, execs and mappings), and the samples of each [Sampler] that
// is added to it. An [Event] is a bare descriptor, and [EachThread] helps to open one on all of a process.
package perf

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// AllTasks and AllCPUs stand for a thread and for a CPU in [Open]. The kernel refuses both at once.
const (
	AllTasks = -1
	AllCPUs  = -1
)

// Event is the descriptor of an open event.
type Event int

// Open opens an event on a thread and a CPU. Its error wraps the errno. The caller closes the event.
func Open(attr unix.PerfEventAttr, tid, cpu int) (Event, error) {
	attr.Size = uint32(unsafe.Sizeof(attr))
	fd, err := unix.PerfEventOpen(&attr, tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	return Event(fd), os.NewSyscallError("perf_event_open", err)
}

// Close closes the event. For the last event of a probe it blocks for tens of milliseconds.
func (e Event) Close() error { return unix.Close(int(e)) }

// id returns the number that marks the records of the event, and those of its inherited copies.
func (e Event) id() (uint64, error) {
	var id uint64
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(e), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id)))
	if errno != 0 {
		return 0, os.NewSyscallError("PERF_EVENT_IOC_ID", errno)
	}
	return id, nil
}

func (e Event) setFilter(filter string) error {
	text := append([]byte(filter), 0)
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(e), unix.PERF_EVENT_IOC_SET_FILTER, uintptr(unsafe.Pointer(&text[0])))
	if errno != 0 {
		return os.NewSyscallError("PERF_EVENT_IOC_SET_FILTER", errno)
	}
	return nil
}

// Inherit makes an event pass to every thread and process that its thread starts. Linux before 6.12 refuses such
// an event with EINVAL.
//
// A plain inherited uprobe event loses hits: at a switch between relatives the kernel swaps their events, so that
// a task's exit takes the breakpoint from another. It does not swap events whose samples carry their count.
func Inherit(attr *unix.PerfEventAttr) {
	attr.Bits |= unix.PerfBitInherit
	attr.Sample_type |= unix.PERF_SAMPLE_READ | unix.PERF_SAMPLE_TID
}

// CanInherit reports whether the kernel takes the events that [Inherit] makes.
func CanInherit() bool {
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Bits: unix.PerfBitDisabled}
	Inherit(&attr)
	event, err := Open(attr, 0, AllCPUs)
	return err == nil && event.Close() == nil
}

// EachThread calls open once for each thread of the processes that pids returns, and looks again until it finds no
// new one, since a thread may start another before its turn. Such a late thread may also have inherited what open
// gave its parent. Processes and threads that are gone, as ESRCH from open tells, are passed over.
func EachThread(pids func() []int, open func(tid int) error) error {
	return eachThread(pids, open, func([]int) error { return nil })
}

// eachThread calls settle after each look, with the threads that were new.
func eachThread(pids func() []int, open func(tid int) error, settle func(tids []int) error) error {
	// To be missed, a thread needs this many ancestors that each started the next before their own turn.
	const rounds = 8
	seen := map[int]bool{}
	for range rounds {
		var opened []int
		for _, pid := range pids() {
			tasks, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
			if err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, unix.ESRCH) {
				return err
			}
			for _, task := range tasks {
				tid, err := strconv.Atoi(task.Name())
				if err != nil || seen[tid] {
					continue
				}
				seen[tid], opened = true, append(opened, tid)
				if err := open(tid); err != nil && !errors.Is(err, unix.ESRCH) {
					return err
				}
			}
		}
		if len(opened) == 0 {
			break
		}
		if err := settle(opened); err != nil {
			return err
		}
	}
	return nil
}

func onlineCPUs() ([]int, error) {
	list, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		return nil, err
	}
	return parseCPUs(strings.TrimSpace(string(list)))
}

// parseCPUs reads a list such as "0-3,8".
func parseCPUs(list string) ([]int, error) {
	var cpus []int
	for span := range strings.SplitSeq(list, ",") {
		var first, last int
		switch n, _ := fmt.Sscanf(span, "%d-%d", &first, &last); n {
		case 0:
			return nil, fmt.Errorf("the kernel's list of CPUs, %q, cannot be read", list)
		case 1:
			last = first
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// Prepare has the kernel switch on its hooks for the events of single threads, which takes a grace period the first time in
// a second. It returns at once, so that the wait can pass during other work.
func Prepare() {
	go func() {
		if e, err := Open(unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY}, 0, AllCPUs); err == nil {
			e.Close()
		}
	}()
}
