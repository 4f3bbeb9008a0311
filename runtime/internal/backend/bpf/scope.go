package bpf

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"os"
	"slices"
	"sync/atomic"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/bpf/compile"
)

// forkWatchers is the number of copies of the fork program. A kernel with preemptible tracepoints skips a program on a
// CPU where another task was preempted inside it (__bpf_trace_run in kernel/trace/bpf_trace.c). To miss a fork, that
// must befall every copy at once.
const forkWatchers = 3

// scope is the set of traced processes. The kernel adds their children to it.
type scope struct {
	bits     *shared[atomic.Uint32]
	watchers []link.Link
}

func newScope(tasks compile.Tasks) (*scope, error) {
	set, err := newShared[atomic.Uint32]("ps_scope", compile.ScopeSize/4)
	if err != nil {
		return nil, err
	}
	s := &scope{bits: set}
	for range forkWatchers {
		if err := s.watch(tasks); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	return s, nil
}

func (s *scope) watch(tasks compile.Tasks) error {
	watcher, err := hookRaw("sched_process_fork", "ps_fork", compile.Fork(tasks, s.bits.array))
	if err == nil {
		s.watchers = append(s.watchers, watcher)
	}
	return err
}

// add puts a process in the set. If it has just ended that is harmless: the fork that takes its id decides anew.
func (s *scope) add(pid int) error {
	if pid <= 0 || pid/32 >= len(s.bits.items) {
		return fmt.Errorf("following process %d: %w", pid, unix.ESRCH)
	}
	s.bits.items[pid/32].Or(1 << (pid % 32))
	return nil
}

// processes yields those of the set that exist. The bit of one that has ended stays set, and a thread may have its id.
func (s *scope) processes() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range s.bits.items {
			for word := s.bits.items[i].Load(); word != 0; word &= word - 1 {
				pid := 32*i + bits.TrailingZeros32(word)
				if pid != os.Getpid() && !errors.Is(unix.Tgkill(pid, pid, 0), unix.ESRCH) && !yield(pid) {
					return
				}
			}
		}
	}
}

// close takes the newest watcher first. To change a tracepoint's first callback costs a grace period.
func (s *scope) close() (err error) {
	for _, watcher := range slices.Backward(s.watchers) {
		err = errors.Join(err, watcher.Close())
	}
	return errors.Join(err, s.bits.close())
}
