package tracer

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// How long a call waits, and for how much, may be a setting of its socket or terminal. The tracer reads that through a
// copy of the descriptor. Where pidfd_getfd is forbidden, as in most containers, the thread is made to read it, in place
// of the next restart of its call.

// question asks for an option of a socket, or if that is 0 for the mode of a terminal.
type question struct{ fd, option uint64 }

// inquiry is what a thread has been asked during one call.
type inquiry struct {
	// open is the question that it has yet to answer, or nil.
	open    *question
	answers map[question][]byte
}

// answerSize is room for a struct termios or timeval, and a length after it.
const answerSize = 64

// call returns the one that puts the answer at an address.
func (q question) call(at uint64) (sysName, [6]uint64) {
	if q.option == 0 {
		return sysIoctl, [6]uint64{q.fd, unix.TCGETS, at}
	}
	return sysGetsockopt, [6]uint64{q.fd, unix.SOL_SOCKET, q.option, at, at + answerSize - 4}
}

// scratch is where a thread puts an answer.
func (c *call) scratch() uint64 { return (c.sp - redZone - answerSize) &^ 15 }

// borrow returns a copy of one of the program's descriptors, which the caller must close.
func (th *thread) borrow(theirs uint64) (int, error) {
	process, err := unix.PidfdOpen(th.pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, int(int32(theirs)), 0)
}

// ask returns a thread's answer, or nil. The question is then open, unless the thread cannot answer it.
func (th *thread) ask(q question) []byte {
	c := &th.call
	answer, asked := c.answers[q]
	if name, args := q.call(c.scratch()); !asked && th.allows(c.abi, name, c.next, args[:]...) {
		c.open = &q
	}
	return answer
}

// answer has a thread answer the open question in place of the call that it is starting. The thread is then at the end
// of that call, which has no result yet. It reports false if the thread was killed.
func (t *tracer) answer(th *thread) bool {
	c, q := &th.call, *th.call.open
	if c.open = nil; c.answers == nil {
		c.answers = map[question][]byte{}
	}
	var saved step.Regs
	th.getRegs(&saved)
	r, at := saved, c.scratch()
	if !th.editMemory(at, append(make([]byte, answerSize-4), words(4, answerSize-4)...)) {
		at = 0
	}
	name, args := q.call(at)
	for i, place := range c.abi.args {
		r.Word[place] = args[i]
	}
	th.setRegs(&r)
	host.forceCall(th, c.abi.numbers[name])
	value, alive := t.finishCall(th)
	answer := make([]byte, answerSize)
	if value != 0 || !th.Load(at, answer) {
		answer = nil
	}
	c.answers[q] = answer
	th.undoEdits(c)
	return alive && th.setRegs(&saved)
}

// restoreFirstArgument is for a paused thread that has answered. An arm64 kernel may have rewound its call with the first
// argument of the question (update_syscall_orig_x0_after_ptrace in arch/arm64/kernel/ptrace.c).
func (th *thread) restoreFirstArgument() {
	var r step.Regs
	if c := &th.call; host.forgets && c.restarting && c.answers != nil && th.getRegs(&r) && r.PC() == c.next-uint64(len(r.Set.Trap())) {
		r.Word[c.abi.args[0]] = c.args[0]
		th.setRegs(&r)
	}
}

// rawMode returns the mode of a terminal, or nil if it is canonical or not known.
func (th *thread) rawMode(theirs uint64) *unix.Termios {
	mode := new(unix.Termios)
	fd, err := th.borrow(theirs)
	if err == nil {
		defer unix.Close(fd)
		mode, err = unix.IoctlGetTermios(fd, unix.TCGETS)
	} else {
		_, err = binary.Decode(th.ask(question{fd: theirs}), binary.LittleEndian, mode)
	}
	if err != nil || mode.Lflag&unix.ICANON != 0 {
		return nil
	}
	return mode
}

// lowWaterMark returns the SO_RCVLOWAT of a socket, or 0.
func (th *thread) lowWaterMark(theirs uint64) uint64 {
	fd, err := th.borrow(theirs)
	if err != nil {
		return uint64(uint32(integerOf(th.ask(question{theirs, unix.SO_RCVLOWAT}))))
	}
	defer unix.Close(fd)
	mark, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT)
	return uint64(max(mark, 0))
}

// socketTimeout returns the SO_RCVTIMEO or SO_SNDTIMEO of a socket, or 0.
func (th *thread) socketTimeout(theirs uint64, option int) time.Duration {
	if fd, err := th.borrow(theirs); err == nil {
		defer unix.Close(fd)
		if value, err := unix.GetsockoptTimeval(fd, unix.SOL_SOCKET, option); err == nil {
			return time.Duration(value.Nano())
		}
	} else if p, size := th.ask(question{theirs, uint64(option)}), th.call.abi.wordSize; p != nil {
		return time.Duration(integerOf(p[:size]))*time.Second + time.Duration(integerOf(p[size:2*size]))*time.Microsecond
	}
	return 0
}
