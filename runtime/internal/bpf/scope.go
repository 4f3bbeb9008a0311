package bpf

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"probescript/runtime/internal/bpf/compile"
)

// scope is the set of traced processes. The kernel adds their children to it.
type scope struct {
	bits *shared[atomic.Uint32]
	fork link.Link
}

func newScope(tasks compile.Tasks) (*scope, error) {
	bits, err := newShared[atomic.Uint32]("ps_scope", compile.ScopeSize/4)
	if err != nil {
		return nil, err
	}
	program, err := load(ebpf.ProgramSpec{Name: "ps_fork", Type: ebpf.RawTracepoint, Instructions: compile.Fork(tasks, bits.array)})
	if err != nil {
		return nil, errors.Join(err, bits.close())
	}
	defer program.Close()
	fork, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: "sched_process_fork", Program: program})
	if err != nil {
		return nil, errors.Join(err, bits.close())
	}
	return &scope{bits, fork}, nil
}

// add puts a process in the set. If it has just ended that is harmless: the fork that takes its id decides anew.
func (s *scope) add(pid int) error {
	if pid <= 0 || pid/32 >= len(s.bits.items) {
		return fmt.Errorf("following process %d: %w", pid, unix.ESRCH)
	}
	s.bits.items[pid/32].Or(1 << (pid % 32))
	return nil
}

func (s *scope) close() error { return errors.Join(s.fork.Close(), s.bits.close()) }
