package tracer

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/ptrace/step"
)

// A detour is a copy of an instruction, followed by a jump back. Detours lie in areas that the program is made to
// map, near their instructions so that operands stay in reach. The program does not see a thread in one: before a
// signal is delivered, the thread is taken to either end.

const (
	areaSize = 64 << 10
	// reach is how far from its instruction a detour may lie.
	reach = 1 << 29
)

type area struct {
	start uint64
	// origins are the addresses of the instructions, one for each step.MaxCode bytes.
	origins []uint64
	// made is the tracer's clock when it was mapped.
	made uint64
	// pinned says that a signal handler may return into it.
	pinned bool
}

func (s *space) areaAt(at uint64) *area {
	for _, a := range s.areas {
		if at-a.start < areaSize {
			return a
		}
	}
	return nil
}

// makeDetour copies the instruction at an address, and returns where to.
func (t *tracer) makeDetour(th *thread, in *step.Inst, at uint64) (uint64, error) {
	a, err := t.areaNear(th, at)
	if err != nil {
		return 0, err
	}
	to := a.start + uint64(len(a.origins))*step.MaxCode
	code, ok := in.Relocate(at, to)
	if !ok || !th.space.poke(to, code) {
		return 0, errors.New("its instruction cannot be copied")
	}
	a.origins = append(a.origins, at)
	return to, nil
}

func (t *tracer) areaNear(th *thread, at uint64) (*area, error) {
	for _, a := range th.space.areas {
		if len(a.origins) < areaSize/step.MaxCode && max(at, a.start)-min(at, a.start) < reach {
			return a, nil
		}
	}
	start, err := t.inject(th, func(c *calls) uint64 { return c.mmap },
		gapBelow(th.tid, at), areaSize, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS, math.MaxUint64, 0)
	if err != nil {
		return nil, fmt.Errorf("no memory can be mapped for a copy of its instruction: %w", err)
	}
	t.clock++
	a := &area{start: start, made: t.clock}
	th.space.areas = append(th.space.areas, a)
	return a, nil
}

// gapBelow returns the highest free place for an area below an address, or 0. Heaps grow on the other side.
func gapBelow(tid int, at uint64) (free uint64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", tid))
	var previous uint64
	for line := range strings.Lines(string(text)) {
		var start, end uint64
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil || start > at {
			break
		}
		if start-previous >= areaSize {
			free = start - areaSize
		}
		previous = end
	}
	return free
}

// finishDetour steps a thread out of its detour. It is false if the thread was killed.
func (t *tracer) finishDetour(th *thread) bool {
	const longest = 5               // instructions; only a repeated one, or one that faults, takes more steps
	defer th.blockSignals(faults)() // Each step raises SIGTRAP.
	th.unrepaired = th.trapHandler == ignored
	var r step.Regs
	for range longest {
		if !transfer(th, getRegs, &r) || th.space.areaAt(r[step.PC]) == nil {
			break
		}
		if !t.runUntil(th, unix.PTRACE_SINGLESTEP, func(s stop) bool { return s.event() == 0 && faults&bit(s.status.StopSignal()) != 0 }) {
			return false
		}
	}
	return true
}

// undoDetour makes the fault of a copy that of its instruction. A thread that is in a detour for another reason
// stays there.
func (th *thread) undoDetour(info *siginfo) {
	var r step.Regs
	transfer(th, getRegs, &r)
	a := th.space.areaAt(r[step.PC])
	if a == nil {
		return
	}
	offset := r[step.PC] - a.start
	if !info.isFault() || offset%step.MaxCode != 0 {
		a.pinned = true
		return
	}
	origin := a.origins[offset/step.MaxCode]
	if info.address == r[step.PC] {
		info.address = origin
	}
	r[step.PC] = origin
	transfer(th, setRegs, &r)
}

// blockSignals keeps signals pending until the function that it returns is called. The exceptions stay as they are,
// but SIGTRAP is unblocked if it is one.
func (th *thread) blockSignals(except uint64) (restore func()) {
	var mask uint64
	transfer(th, unix.PTRACE_GETSIGMASK, &mask)
	all := ^except | mask&^trapBit
	transfer(th, unix.PTRACE_SETSIGMASK, &all)
	return func() { transfer(th, unix.PTRACE_SETSIGMASK, &mask) }
}

// runUntil resumes one thread until a stop is the wanted one. It is false if the thread was killed.
func (t *tracer) runUntil(th *thread, op int, wanted func(stop) bool) bool {
	th.do(op, 0)
	return t.waitUntil(th, op, wanted)
}

// waitUntil is runUntil for a thread that has been resumed.
func (t *tracer) waitUntil(th *thread, op int, wanted func(stop) bool) bool {
	for paused := false; ; {
		s := stop{tid: th.tid}
		if _, err := unix.Wait4(th.tid, &s.status, unix.WALL, nil); err != nil {
			if isDead(th.tid) {
				return false
			}
			continue
		}
		switch {
		case !s.status.Stopped(), s.event() == unix.PTRACE_EVENT_EXIT, s.event() == unix.PTRACE_EVENT_EXEC:
			t.backlog = append(t.backlog, s)
			return false
		case wanted(s):
			if paused { // perhaps by job control, which must have its turn
				th.do(unix.PTRACE_INTERRUPT, 0)
			}
			return true
		case s.status.StopSignal() == unix.SIGSTOP && s.event() == 0:
			th.do(op, unix.SIGSTOP)
		default:
			paused = true
			th.do(op, 0)
		}
	}
}

// inject has a thread make a system call. The thread must be stopped at a breakpoint or by PTRACE_INTERRUPT.
func (t *tracer) inject(th *thread, number func(*calls) uint64, args ...uint64) (uint64, error) {
	var saved step.Regs
	if !transfer(th, getRegs, &saved) {
		return 0, unix.ESRCH
	}
	r, c := saved, callsOf(&saved)
	if r[step.PC] = th.findGate(); r[step.PC] == 0 {
		return 0, errors.New("the program has no system call instruction")
	}
	r[step.AX], r[step.Call] = number(c), math.MaxUint64
	for i, arg := range args {
		r[c.args[i]] = arg
	}
	defer th.blockSignals(bit(unix.SIGSYS))() // A seccomp filter may raise it.
	transfer(th, setRegs, &r)
	for range 2 { // its start and its end
		if !t.runUntil(th, unix.PTRACE_SYSCALL, func(s stop) bool { return s.status.StopSignal() == syscallStop }) {
			return 0, unix.ESRCH
		}
	}
	transfer(th, getRegs, &r)
	// A call that the thread was in is restarted only from a stop on the way to signals.
	th.do(unix.PTRACE_INTERRUPT, 0)
	if !t.runUntil(th, unix.PTRACE_CONT, func(s stop) bool { return s.event() == unix.PTRACE_EVENT_STOP }) {
		return 0, unix.ESRCH
	}
	transfer(th, setRegs, &saved)
	th.do(unix.PTRACE_INTERRUPT, 0) // That stop may have been one of job control too.
	if n := result(&r); n < 0 {
		return 0, unix.Errno(-n)
	}
	return r[step.AX], nil
}

// findGate returns the address of a system call instruction for a stopped thread, or 0.
func (th *thread) findGate() uint64 {
	var r step.Regs
	transfer(th, getRegs, &r)
	s, code := th.space, callsOf(&r).instruction
	if there := make([]byte, len(code)); s.mem != nil && (!th.Load(s.gate, there) || string(there) != code) {
		s.gate = th.findCode(code)
	}
	return s.gate
}

// findCode returns an address at which these bytes can be run, or 0. It begins with the highest mapping, which is
// the loader's or a library's.
func (th *thread) findCode(code string) uint64 {
	chunk := make([]byte, 64<<10)
	for i := len(th.space.regions) - 1; i >= 0; i-- {
		r := th.space.regions[i]
		for at := uint64(r.Start); r.Executable && at < uint64(r.End); at += uint64(len(chunk)) {
			n := th.read(at, chunk[:min(uint64(len(chunk)), uint64(r.End)-at)])
			if found := bytes.Index(chunk[:n], []byte(code)); found >= 0 {
				return at + uint64(found)
			}
		}
	}
	return 0
}
