package tracer

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// How long a call waits, and for how much data, may depend on a setting of its socket or terminal. The tracer reads
// that setting through a duplicate of the descriptor. Where pidfd_getfd is forbidden, as in most containers, the thread
// itself is made to query it, in place of the next restart of its call.

// settingQuery asks for an option of a socket or, if option is 0, for the termios of a terminal.
type settingQuery struct{ fd, option uint64 }

// queries holds the settings that a thread has been made to query during one call.
type queries struct {
	// pendingQuery is the query that the thread has yet to run, or nil.
	pendingQuery *settingQuery
	answers      map[settingQuery][]byte
}

// answerSize is room for a struct termios or timeval, and a length after it.
const answerSize = 64

// call returns the system call that stores the answer at an address.
func (q settingQuery) call(at uint64) (sysName, [6]uint64) {
	if q.option == 0 {
		return sysIoctl, [6]uint64{q.fd, unix.TCGETS, at}
	}
	return sysGetsockopt, [6]uint64{q.fd, unix.SOL_SOCKET, q.option, at, at + answerSize - 4}
}

// scratch returns the address on the thread's stack at which an answer is stored.
func (c *call) scratch() uint64 { return (c.sp - redZone - answerSize) &^ 15 }

// dupFD returns a duplicate of one of the program's descriptors, which the caller must close.
func (th *thread) dupFD(theirs uint64) (int, error) {
	process, err := unix.PidfdOpen(th.pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, int(int32(theirs)), 0)
}

// query returns the answer to a query that the thread has already run. Otherwise it returns nil and, if seccomp allows
// the query, leaves it pending.
func (th *thread) query(q settingQuery) []byte {
	c := &th.call
	answer, asked := c.answers[q]
	if name, args := q.call(c.scratch()); !asked && th.allows(c.abi, name, c.next, args[:]...) {
		c.pendingQuery = &q
	}
	return answer
}

// runQuery makes a thread run the pending query in place of the call that it is entering. The thread is then at the
// exit of that call, whose result the caller must set. It reports false if the thread was killed.
func (t *tracer) runQuery(th *thread) bool {
	c, q := &th.call, *th.call.pendingQuery
	c.pendingQuery = nil
	if c.answers == nil {
		c.answers = map[settingQuery][]byte{}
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
	host.setCallNumber(th, c.abi.numbers[name])
	value, alive := t.finishCall(th)
	answer := make([]byte, answerSize)
	if value != 0 || !th.Load(at, answer) {
		answer = nil
	}
	c.answers[q] = answer
	th.undoEdits(c)
	return alive && th.setRegs(&saved)
}

// restoreFirstArgument repairs a thread that has run a query. An arm64 kernel may have rewound the thread's call with
// the first argument of the query (update_syscall_orig_x0_after_ptrace in arch/arm64/kernel/ptrace.c).
func (th *thread) restoreFirstArgument() {
	var r step.Regs
	if c := &th.call; host.rewindsEarly && c.restarting && c.answers != nil && th.getRegs(&r) && r.PC() == c.next-uint64(len(r.Set.Trap())) {
		r.Word[c.abi.args[0]] = c.args[0]
		th.setRegs(&r)
	}
}

// rawMode returns the termios of a terminal, or nil if it is in canonical mode or not known.
func (th *thread) rawMode(theirs uint64) *unix.Termios {
	mode := new(unix.Termios)
	fd, err := th.dupFD(theirs)
	if err == nil {
		defer unix.Close(fd)
		mode, err = unix.IoctlGetTermios(fd, unix.TCGETS)
	} else {
		_, err = binary.Decode(th.query(settingQuery{fd: theirs}), binary.LittleEndian, mode)
	}
	if err != nil || mode.Lflag&unix.ICANON != 0 {
		return nil
	}
	return mode
}

// lowWaterMark returns the SO_RCVLOWAT of a socket, or 0.
func (th *thread) lowWaterMark(theirs uint64) uint64 {
	fd, err := th.dupFD(theirs)
	if err != nil {
		return uint64(uint32(integerOf(th.query(settingQuery{theirs, unix.SO_RCVLOWAT}))))
	}
	defer unix.Close(fd)
	mark, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT)
	return uint64(max(mark, 0))
}

// socketTimeout returns the SO_RCVTIMEO or SO_SNDTIMEO of a socket, or 0.
func (th *thread) socketTimeout(theirs uint64, option int) time.Duration {
	if fd, err := th.dupFD(theirs); err == nil {
		defer unix.Close(fd)
		if value, err := unix.GetsockoptTimeval(fd, unix.SOL_SOCKET, option); err == nil {
			return time.Duration(value.Nano())
		}
	} else if p, size := th.query(settingQuery{theirs, uint64(option)}), th.call.abi.wordSize; p != nil {
		return time.Duration(integerOf(p[:size]))*time.Second + time.Duration(integerOf(p[size:2*size]))*time.Microsecond
	}
	return 0
}
